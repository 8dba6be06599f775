# SPDX-License-Identifier: LGPL-2.1-or-later
# For "promtool test rules". Each alert has a series that fires it, and one that must not.
rule_files: [../../prometheus/alerts.yml]
evaluation_interval: 1m
tests:
  - name: daemons that are down, but not for a restart
    interval: 1m
    input_series:
      - {series: 'up{job="perfkeep",instance="bad"}', values: 0x20}
      - {series: 'up{job="perfkeep",instance="restarted"}', values: 1x12 0 0 1x6}
      - {series: 'up{job="other",instance="bad"}', values: 0x20}
      - {series: 'perfkeep_recorder_up{instance="bad"}', values: 0x20}
      - {series: 'perfkeep_recorder_up{instance="restarted"}', values: 1x12 0 0 1x6}
    alert_rule_test:
      - alertname: PerfkeepExporterDown
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: warning, job: perfkeep, instance: bad}
            exp_annotations: {summary: perfkeep-exportd on bad does not answer}
      - alertname: PerfkeepRecorderDown
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: perfkeepd on bad is stopped or stuck}

  - name: sessions
    interval: 1m
    input_series:
      - {series: 'perfkeep_session_failing{session="bad"}', values: 1x70}
      - {series: 'perfkeep_session_failing{session="good"}', values: 0x70}
      - {series: 'perfkeep_samples_total{session="bad"}', values: 0+0x70}
      - {series: 'perfkeep_lost_samples_total{session="bad"}', values: 0+600x70}
      - {series: 'perfkeep_samples_total{session="good"}', values: 0+6000x70}
      - {series: 'perfkeep_lost_samples_total{session="good"}', values: 0+6x70}
      - {series: 'perfkeep_samples_total{session="idle"}', values: 0x70}
      - {series: 'perfkeep_lost_samples_total{session="idle"}', values: 0x70}
      - {series: 'perfkeep_whole_stacks_total{session="bad"}', values: 0+4500x70}
      - {series: 'perfkeep_cut_stacks_total{session="bad"}', values: 0+1500x70}
      - {series: 'perfkeep_whole_stacks_total{session="good"}', values: 0+60000x70}
      - {series: 'perfkeep_cut_stacks_total{session="good"}', values: 0+600x70}
      - {series: 'perfkeep_whole_stacks_total{session="idle"}', values: 0+1x70}
      - {series: 'perfkeep_cut_stacks_total{session="idle"}', values: 0+1x70}
    alert_rule_test:
      - alertname: PerfkeepSessionFailing
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, session: bad}
            exp_annotations: {summary: Session bad stores nothing; see perfkeep status}
      - alertname: PerfkeepLosingSamples
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, session: bad}
            exp_annotations: {summary: Session bad loses 100% of its samples}
      - alertname: PerfkeepStacksCut
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: info, session: bad}
            exp_annotations: {summary: 25% of the stacks of session bad are cut}

  - name: the host's resources
    interval: 1m
    input_series:
      - {series: 'perfkeep_recorder_over_cpu_budget{instance="bad"}', values: 1x20}
      - {series: 'perfkeep_recorder_over_cpu_budget{instance="burst"}', values: 0x15 1x5}
      - {series: 'perfkeep_store_removed_segments_total{instance="bad",limit="min-free"}', values: 0x15 3x5}
      - {series: 'perfkeep_store_removed_segments_total{instance="good",limit="max-size"}', values: 0+1x20}
    alert_rule_test:
      - alertname: PerfkeepOverCpuBudget
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: perfkeepd on bad cannot keep to its CPU budget}
      - alertname: PerfkeepDiskShort
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, limit: min-free}
            exp_annotations: {summary: bad gives up history because its disk is nearly full}

  - name: destinations, whose old losses do not count
    interval: 1m
    input_series:
      - {series: 'perfkeep_export_backlog_seconds{destination="bad"}', values: 0+60x30}
      - {series: 'perfkeep_export_backlog_seconds{destination="good"}', values: 0x15 0+60x15}
      - {series: 'perfkeep_export_refused_requests_total{destination="bad"}', values: 0x30}
      - {series: 'perfkeep_export_expired_segments_total{destination="bad"}', values: 0x20 2x10}
      - {series: 'perfkeep_export_damaged_segments_total{destination="bad"}', values: 0x30}
      - {series: 'perfkeep_export_refused_requests_total{destination="good"}', values: 5x30}
      - {series: 'perfkeep_export_expired_segments_total{destination="good"}', values: 5x30}
      - {series: 'perfkeep_export_damaged_segments_total{destination="good"}', values: 5x30}
    alert_rule_test:
      - alertname: PerfkeepExportBehind
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, destination: bad}
            exp_annotations: {summary: Destination bad is 30m 0s behind}
      - alertname: PerfkeepExportLosingData
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, destination: bad}
            exp_annotations: {summary: "Data for bad was refused, damaged or removed unsent"}
