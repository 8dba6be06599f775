# SPDX-License-Identifier: LGPL-2.1-or-later
"""How long each command and each way of recording takes, on little and on much."""

import json
import os
import re
import shutil
import statistics
import time
from pathlib import Path
from typing import Iterator, Sequence

from bench import loads, recorders
from bench.figures import Figure, Row
from bench.rows_queries import MINUTES_IN_A_WEEK, measure, moved
from harness.cgroups import cgroup, inside
from harness.daemon import Daemon, running_daemon
from harness.machines import with_tracefs
from harness.made_up import NOON, NS, at, segment_path, wall_ns
from harness.programs import PERFKEEP, PIPES, background, compile_workload, run, wait_for

RECORDERS: list[list[object]] = [[PERFKEEP, "record", "-q"], ["perf", "record", "-q", "-z"]]
SLEEP = ["--", "sleep", 0.3]
SAMPLES_A_MINUTE = 99 * 60  # of one busy CPU
N_RECORDED = 4
IDLE_S = 12  # long enough for a pass of retention


def cpu_ms(*argv: object) -> float:
    """The median of three runs, with all that the command starts."""

    def once() -> float:
        with background(*argv) as process:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = status
        assert status == 0, argv
        return float(usage.ru_utime + usage.ru_stime) * 1e3

    return statistics.median(once() for _ in range(3))


def modes(directory: Path) -> Iterator[Figure]:
    """CPU, from start to exit, of recording a busy process for 0.3 s at 999 Hz in each way"""
    load = compile_workload("call_paths", directory / "load", "-fno-omit-frame-pointer")
    with cgroup() as group, background(*inside(group), load, 1e6) as busy:
        clock, fp = "-e cpu-clock -F 999", "--call-graph fp"
        process = f"{clock} -p {busy.pid}"
        # Each way's options, and perf's where they differ.
        ways: dict[str, tuple[str, ...]] = {
            "a command": (f"{clock} {fp}",),
            "-a": (f"{clock} {fp} -a",),
            "-C": (f"{clock} {fp} -C 0",),
            "-G": (f"{clock} {fp} -G {group.name}", f"{clock} {fp} -a -G {group.name}"),
            "-p": (f"{process} {fp}",),
            "--call-graph dwarf": (f"{process} --call-graph dwarf",),
            "--call-graph none": (f"{process} --call-graph none", process),
            "-z 0": (f"{process} {fp} --compression-level=0",),
            "-z 3": (f"{process} {fp} --compression-level=3",),
            "--io aio": (f"{process} {fp} --io aio", f"{process} {fp} --aio"),
            "--overwrite": (f"{process} {fp} --overwrite",),
            "two events": (f"{process} {fp} -e page-faults",),
            "a tracepoint": (f"{fp} -a -e sched:sched_switch",),
        }
        for name, options in ways.items():
            ours, perfs = (
                cpu_ms(*with_tracefs(), *tool, *words.split(), "-o", directory / "out", *SLEEP)
                for tool, words in zip(RECORDERS, (options[0], options[-1]))
            )
            yield Figure(f"{name}: ms", ours, perfs)
        for options_only_ours in ("--count page-faults", "--unit none", "--off-cpu"):
            argv = [*clock.split(), "-a", *options_only_ours.split(), "-o", directory / "out"]
            used_ms = cpu_ms(*with_tracefs(), *RECORDERS[0], *argv, *SLEEP)
            yield Figure(f"{options_only_ours.split()[0]}: ms", used_ms)

    threads = compile_workload("many_threads", directory / "threads")
    with background(threads, 20000, **PIPES) as crowd:
        assert crowd.stdout and crowd.stdout.readline()
        argv = [*clock.split(), *fp.split(), "-o", directory / "out"]
        ours, perfs = (cpu_ms(*tool, *argv, "-a", *SLEEP) for tool in RECORDERS)
        yield Figure("-a with 20,000 threads: ms", ours, perfs)
        # perf would need a "ulimit -n" of more than all threads times all CPUs.
        ours = cpu_ms(*RECORDERS[0], *argv, "-p", crowd.pid, *SLEEP)
        yield Figure("-p with 20,000 threads: ms", ours)


def record_minutes(daemon: Daemon) -> list[bytes]:
    """Segments of gcc and python3 with a minute's worth of samples each, taken faster."""
    script = f"while :; do {loads.everyday_script()}; done"
    with cgroup() as group, background(*inside(group), "sh", "-c", script):
        options = ["-F", 1999, "--call-graph", "dwarf", "--count", "page-faults", "-G", group.name]
        daemon("start", "default", *options)
        for count in range(1, N_RECORDED + 1):
            goal = count * SAMPLES_A_MINUTE
            wait_for(lambda: int(daemon.status("default")["samples"]) >= goal, "the samples")
            daemon("rotate" if count < N_RECORDED else "stop", "default")
    return [file.read_bytes() for file in daemon.segments("default")]


def fill_week(store: Path, segments: Sequence[bytes], end_s: int) -> None:
    """Those segments over and over, each sealed as a minute of its own. Times are after NOON."""
    shutil.rmtree(store / "sessions/default")
    (store / "sessions/default").mkdir()
    for minute in range(MINUTES_IN_A_WEEK):
        start_s = end_s - 60 * (MINUTES_IN_A_WEEK - minute)
        data, file = segments[minute % len(segments)], segment_path(
            store, "default", minute + 1, start_s
        )
        data = re.sub(
            rb'("end_ns": ?)\d{19}', rb"\g<1>%d" % wall_ns(start_s + 60), moved(data, start_s)
        )
        file.write_bytes(data)
        file.chmod(0o440)
        os.utime(file, ns=(wall_ns(start_s + 60),) * 2)
    os.sync()


def seconds(daemon: Daemon, *argv: object) -> float:
    start = time.monotonic()
    daemon(*argv)
    return time.monotonic() - start


def time_control(daemon: Daemon) -> Iterator[Figure]:
    for command in ("start", "status", "rotate", "pause", "resume", "snapshot", "stop"):
        yield Figure(f"{command}: ms", 1e3 * seconds(daemon, command, "other"))
    for command in ("reload", "doctor", "events", "segments"):
        yield Figure(f"{command}: ms", 1e3 * seconds(daemon, command))


def time_queries(
    directory: Path, span: str, selection: list[object], middle: str
) -> Iterator[Figure]:
    out = ["-o", directory / "out"]
    queries: dict[str, list[object]] = {
        "top": ["top"],
        "top --by process": ["top", "--by", "process"],
        "flamegraph": ["flamegraph", *out],
        "diff": ["diff", "--at", middle],
        "pprof": ["convert", "--to", "pprof", *out],
        "folded": ["convert", "--to", "folded"],
        "extract": ["extract", *out],
        "bundle": ["bundle", *out],
        "counters": ["counters"],
    }
    for name, argv in queries.items():
        yield Figure(f"{span}: {name}: s", measure(PERFKEEP, *argv, *selection, turns=1).seconds)


def week(directory: Path) -> Iterator[Figure]:
    """the daemon and each command, on a week of real one-minute segments of one busy CPU"""
    config = "[daemon]\ncpu-budget = off\nmax-size = 4G\n"
    with running_daemon(directory, config=config) as daemon:
        segments = record_minutes(daemon)
    # The oldest minutes are due to be removed, as they always are in a full store.
    end_s = time.time_ns() // NS - NOON - 300
    fill_week(daemon.store, segments, end_s)

    start = time.monotonic()
    with running_daemon(directory, config=config) as daemon:
        yield Figure("the daemon answers after, ms", 1e3 * (time.monotonic() - start))
        store = wait_for(lambda: surveyed_store(daemon), "retention")
        yield Figure("segments", store["segments"])
        yield Figure("store, GB", store["bytes"] / 1e9)
        started_s = recorders.cpu_s(daemon.process.pid)
        yield Figure("the daemon's start: CPU, ms", 1e3 * started_s)
        time.sleep(IDLE_S)
        idle_s = recorders.cpu_s(daemon.process.pid) - started_s
        yield Figure("the idle daemon: CPU, % of a core", 100 * idle_s / IDLE_S)
        yield Figure("the idle daemon: memory, MB", recorders.memory_mb(daemon.process.pid))
        yield from time_control(daemon)

    where: list[object] = ["--state-dir", daemon.store, "--session", "default"]
    for span, length_s in (("2 minutes", 120), ("a day", 86400)):
        selection = [*where, "--since", at(end_s - length_s), "--until", at(end_s)]
        yield from time_queries(directory, span, selection, at(end_s - length_s // 2))
        if length_s < 3600:
            report = measure(PERFKEEP, "report", *selection, "--", "--stdio", "-g", "none", turns=1)
            yield Figure(f"{span}: report: s", report.seconds)
    top = measure(PERFKEEP, "top", *where, turns=1)
    yield Figure("the week: samples, millions", samples_in(daemon.store) / 1e6)
    yield Figure("the week: top: s", top.seconds)
    yield Figure("the week: top: memory, MB", top.memory_mb)
    verify = measure(PERFKEEP, "verify", "--state-dir", daemon.store, turns=1)
    yield Figure("the week: verify: s", verify.seconds)


def surveyed_store(daemon: Daemon) -> dict[str, int] | None:
    store = json.loads(daemon("status", "--json").stdout)["store"]
    return dict(store) if store["removed_for_age"] else None


def samples_in(store: Path) -> int:
    listing = run(PERFKEEP, "segments", "--json", "--state-dir", store, "default").stdout
    return sum(segment["samples"] for segment in json.loads(listing))


ROWS: dict[str, Row] = {"modes": modes, "week": week}
