# SPDX-License-Identifier: LGPL-2.1-or-later
"""Counting beside sampling, against perf stat and against known numbers."""

import csv
import io
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import pytest
from harness.cgroups import cgroup, inside
from harness.daemon import Daemon
from harness.machines import two_sockets, with_files, with_tracefs
from harness.perf import Perf
from harness.programs import PATIENCE_S, PERFKEEP, background, compile_workload, run, wait_for

pytestmark = pytest.mark.root


@pytest.fixture(scope="module")
def known_events(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return compile_workload("known_events", tmp_path_factory.mktemp("bin") / "known")


def rows(*options: object) -> Any:
    return json.loads(run(PERFKEEP, "counters", "--json", *options).stdout)


def totals(*options: object) -> dict[str, Any]:
    return {row["name"]: row for row in rows("--total", "--by", "host", *options)}


def parse_stat(text: str) -> dict[str, tuple[float, int]]:
    """Each event's count, and the nanoseconds for which it ran."""
    table = [line.split(";") for line in text.splitlines() if ";" in line]
    return {row[2]: (float(row[0]), int(row[3])) for row in table}


def test_one_run_counts_the_same_as_with_perf_stat(
    daemon: Daemon, tmp_path: Path, known_events: Path
) -> None:
    events = "msr/tsc/,task-clock,page-faults,minor-faults:u"
    control, ack = tmp_path / "control", tmp_path / "ack"
    for fifo in control, ack:
        os.mkfifo(fifo)
    gated = ["sh", "-c", f"read go; {known_events} faults 200000; exit"]
    with background(*gated, stdin=subprocess.PIPE) as workload:
        wait_for(lambda: "pipe" in Path(f"/proc/{workload.pid}/wchan").read_text(), "the gate")
        stat = ["perf", "stat", "-x;", "-e", events, "-p", workload.pid, "-o", tmp_path / "stat"]
        with background(*stat, "-D", "-1", f"--control=fifo:{control},{ack}") as perf:
            with ack.open() as answers:
                control.write_text("enable\n")
                assert answers.readline() == "ack\n"
            daemon("start", "both", "-p", workload.pid, "--count", events, "--interval", "50ms")
            workload.communicate("\n", PATIENCE_S)
            perf.send_signal(signal.SIGINT)
            perf.wait(PATIENCE_S)
    daemon("stop", "both", status=None)  # it may have ended with its process

    theirs, ours = parse_stat((tmp_path / "stat").read_text()), totals(*daemon.segments("both"))
    assert len(theirs) == 4 and theirs["page-faults"][0] > 200000
    for name, (count, _) in theirs.items():
        assert ours[name]["value"] == pytest.approx(count, rel=0.01), name


def test_the_whole_host_counts_at_the_rate_of_perf_stat(tmp_path: Path) -> None:
    stat = run("perf", "stat", "-x;", "-a", "-e", "msr/tsc/", "sleep", "0.3").stderr
    count, running_ns = parse_stat(stat)["msr/tsc/"]
    run(PERFKEEP, "record", "-o", tmp_path / "out", "--count", "msr/tsc/", "--duration", "300ms")
    each_cpu = rows("--total", "--by", "cpu", tmp_path / "out")
    assert len(each_cpu) == os.sysconf("SC_NPROCESSORS_ONLN")
    for row in each_cpu:
        assert row["per_second"] == pytest.approx(count / running_ns * 1e9, rel=0.01)


def test_perf_shows_the_same_counts_beside_the_samples(tmp_path: Path, known_events: Path) -> None:
    out, tracepoint = tmp_path / "out", "syscalls:sys_enter_lseek"
    counted = ["--count", f"{{{tracepoint},faults}}", "--count", tracepoint, "--interval", "10ms"]
    sampled = ["-e", "minor-faults", "-c", "1"]
    run(
        *with_tracefs(),
        PERFKEEP,
        "record",
        "-o",
        out,
        *sampled,
        *counted,
        known_events,
        "seeks",
        200000,
        1e6,
    )
    shown = re.findall(
        r"(\d+) +(\S+): *$", Perf()("script", "-G", "-F", "period,event", "-i", out), re.M
    )
    series = [row["value"] for row in rows("--event", "syscalls:*", out)]
    assert [int(period) for period, name in shown if name == tracepoint] == series
    assert len(series) > 1 and sum(series) == 200000
    assert any(name == "minor-faults" for _, name in shown)


def test_counts_go_on_across_rotation_and_stop_for_a_pause(
    daemon: Daemon, known_events: Path
) -> None:
    script = f"while read go; do {known_events} faults 10000; echo done; done"
    with background("sh", "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as workload:
        assert workload.stdin and workload.stdout
        daemon("start", "steps", "-p", workload.pid, "--count", "faults", "--interval", "1h")
        assert daemon.status("steps")["counters"] == ["faults"]
        for step in "rotate", "pause", "resume", "stop":
            print(file=workload.stdin, flush=True)
            assert workload.stdout.readline() == "done\n"
            daemon(step, "steps")
    series = json.loads(daemon("counters", "--json", "--session", "steps").stdout)
    assert [round(row["value"] / 10000) for row in series] == [2, 1]


def test_a_cgroup_is_counted_alone(tmp_path: Path, known_events: Path) -> None:
    with cgroup() as directory:
        script = f'{known_events} faults 20000; exec "$@"'
        command = ["sh", "-c", script, "sh", *inside(directory), known_events, "faults", 5000]
        options = ["-G", directory.name, "--count", "faults"]
        run(PERFKEEP, "record", "-o", tmp_path / "out", *options, *command)
    assert 5000 <= totals(tmp_path / "out")["faults"]["value"] < 6000


def test_metrics_are_worked_out_for_each_socket(tmp_path: Path) -> None:
    options = ["--metric", "memory_bandwidth", "--interval", "50ms", "sleep", "0.2"]
    run(
        *two_sockets(tmp_path / "machine"),
        PERFKEEP,
        "record",
        "-o",
        tmp_path / "out",
        *options,
    )

    series = rows(tmp_path / "out")
    metrics = [row for row in series if row["kind"] == "metric"]
    assert [row["socket"] for row in metrics[:2]] == [0, 1] and metrics[0]["unit"] == "MB/s"
    for metric, reads, writes in zip(metrics, series[0::3], series[1::3], strict=True):
        assert reads["name"] == f"uncore_dmc_{metric['socket']}/read_txns/"
        moved_mb = 64 * (reads["value"] + writes["value"]) / 1e6
        assert metric["value"] == pytest.approx(moved_mb / metric["seconds"], rel=1e-3)
    each_socket = rows("--total", "--event", "memory_*", tmp_path / "out")
    whole = totals(tmp_path / "out")["memory_bandwidth"]["value"]
    assert whole == pytest.approx(sum(row["value"] for row in each_socket), rel=0.05)


def test_a_site_s_metric_in_each_format(tmp_path: Path, known_events: Path) -> None:
    table = [
        {
            "MetricName": '=share,"x"',
            "MetricGroup": "site",
            "ScaleUnit": "100%",
            "MetricExpr": r"minor\-faults / (faults + faults)",
        },
        {"MetricName": "undefined", "MetricGroup": "site", "MetricExpr": "faults / dummy"},
    ]
    machine = with_files(tmp_path / "machine", {"/etc/perfkeep/events.d/a.json": json.dumps(table)})
    out = tmp_path / "out"
    run(*machine, PERFKEEP, "record", "-o", out, "--metric", "site", known_events, "faults", 10000)

    found = totals(out)
    assert found['=share,"x"']["value"] == pytest.approx(50, rel=0.01)
    assert found["undefined"]["value"] is None and found["dummy"]["value"] == 0
    sheet = csv.DictReader(io.StringIO(run(PERFKEEP, "counters", "--csv", "--total", out).stdout))
    cells = {row["name"]: row["value"] for row in sheet}
    assert float(cells['\'=share,"x"']) == found['=share,"x"']["value"] and cells["undefined"] == ""
    assert re.search(r" all +- +100\.0%  undefined$", run(PERFKEEP, "counters", out).stdout, re.M)
    assert "matches" in run(PERFKEEP, "counters", "--event", "other", out, status=1).stderr


def test_whoever_may_see_only_user_code_counts_that(known_events: Path) -> None:
    paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    with tempfile.TemporaryDirectory() as home:
        os.chmod(home, 0o777)
        program, workload = shutil.copy(PERFKEEP, home), shutil.copy(known_events, home)
        nobody = [
            "setpriv",
            "--reuid=65534",
            "--regid=65534",
            "--clear-groups",
            "env",
            f"HOME={home}",
        ]
        record = [
            program,
            "record",
            "-o",
            f"{home}/out",
            "--count",
            "faults",
            workload,
            "faults",
            999,
        ]
        result = run(*nobody, *record, status=None)
        if paranoid > 2 and result.returncode:
            assert "perf_event_paranoid" in result.stderr
        else:
            assert totals(f"{home}/out")["faults:u" if paranoid > 1 else "faults"]["value"] >= 999


def test_an_extract_keeps_the_counts(tmp_path: Path) -> None:
    whole, part = tmp_path / "whole", tmp_path / "part"
    run(
        PERFKEEP, "record", "-o", whole, "--count", "task-clock", "--interval", "20ms", "sleep", 0.1
    )
    run(PERFKEEP, "extract", "-o", part, whole)
    assert rows(part) == rows(whole)


def test_an_event_is_chosen_without_its_unit(tmp_path: Path) -> None:
    out = tmp_path / "out"
    run(PERFKEEP, "record", "-o", out, "--count", "msr/tsc/,cs", "true")
    for pattern in ("tsc", "TS*", "msr/tsc/"):
        assert list(totals("--event", pattern, out)) == ["msr/tsc/"]
    assert run(PERFKEEP, "counters", "--event", "ts", out, status=None).returncode == 1


def test_a_file_without_counts_says_how_to_get_them(tmp_path: Path) -> None:
    run(PERFKEEP, "record", "-o", tmp_path / "out", "true")
    assert "--count" in run(PERFKEEP, "counters", tmp_path / "out", status=1).stderr
