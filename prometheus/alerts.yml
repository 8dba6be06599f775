# SPDX-License-Identifier: LGPL-2.1-or-later
# Example alerts for the /metrics of perfkeep-exportd, scraped as the job "perfkeep".
groups:
  - name: perfkeep
    rules:
      - alert: PerfkeepExporterDown
        expr: up{job="perfkeep"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "perfkeep-exportd on {{ $labels.instance }} does not answer"

      - alert: PerfkeepRecorderDown
        expr: perfkeep_recorder_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "perfkeepd on {{ $labels.instance }} is stopped or stuck"

      - alert: PerfkeepSessionFailing
        expr: perfkeep_session_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Session {{ $labels.session }} stores nothing; see perfkeep status"

      - alert: PerfkeepLosingSamples
        expr: |
          rate(perfkeep_lost_samples_total[10m])
            / (rate(perfkeep_samples_total[10m]) + rate(perfkeep_lost_samples_total[10m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Session {{ $labels.session }} loses {{ $value | humanizePercentage }} of its samples"

      # An idle host has too few stacks to judge by.
      - alert: PerfkeepStacksCut
        expr: |
          rate(perfkeep_cut_stacks_total[30m])
            / (rate(perfkeep_whole_stacks_total[30m]) + rate(perfkeep_cut_stacks_total[30m])) > 0.1
          and rate(perfkeep_cut_stacks_total[30m]) > 1
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the stacks of session {{ $labels.session }} are cut"

      - alert: PerfkeepOverCpuBudget
        expr: perfkeep_recorder_over_cpu_budget == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "perfkeepd on {{ $labels.instance }} cannot keep to its CPU budget"

      - alert: PerfkeepDiskShort
        expr: increase(perfkeep_store_removed_segments_total{limit="min-free"}[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} gives up history because its disk is nearly full"

      # Pyroscope takes nothing older than an hour, so there is half an hour left to act.
      - alert: PerfkeepExportBehind
        expr: perfkeep_export_backlog_seconds > 20 * 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Destination {{ $labels.destination }} is {{ $value | humanizeDuration }} behind"

      - alert: PerfkeepExportLosingData
        expr: |
          increase(perfkeep_export_refused_requests_total[30m])
            + increase(perfkeep_export_expired_segments_total[30m])
            + increase(perfkeep_export_damaged_segments_total[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Data for {{ $labels.destination }} was refused, damaged or removed unsent"
