# SPDX-License-Identifier: LGPL-2.1-or-later
"""Recording and then reading other programs, against perf record -z --call-graph dwarf."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator

from bench import loads, recorders
from bench.figures import Figure, Row
from bench.rows_queries import measure
from harness.cgroups import cgroup, inside
from harness.daemon import running_daemon
from harness.perf import Perf
from harness.programs import PERFKEEP, run


@dataclass(frozen=True)
class Cost:
    cpu_us: float  # for each stored sample
    size: float  # likewise
    lost: int
    memory_mb: float
    query_s: float


def record_with_perf(directory: Path, options: list[object], load: Callable[[], object]) -> Cost:
    with recorders.perf(directory, [*options, "--call-graph", "dwarf"]) as recorder:
        before_s = recorders.cpu_s(recorder.pid)
        load()
        memory_mb = recorders.memory_mb(recorder.pid)
        used_s = recorder.stop() - before_s
    (file,) = recorder.files()
    samples, lost = Perf().count(file), Perf().lost(file)
    report = ["perf", "report", "--stdio", "--children", "--no-inline", "-g", "none", "-i", file]
    query_s = measure(*report, turns=1).seconds
    return Cost(used_s * 1e6 / samples, recorder.size() / samples, lost, memory_mb, query_s)


def record_twice(directory: Path, options: list[object], load: Callable[[], object]) -> list[Cost]:
    """Only the first time do the load's files have to be read and archived."""
    costs = []
    with running_daemon(directory, config="[daemon]\ncpu-budget = off\n") as daemon:
        daemon("start", "default", *options)
        for turn in range(2):
            before_s = recorders.cpu_s(daemon.process.pid)
            load()
            daemon("rotate", "default")
            used_s = recorders.cpu_s(daemon.process.pid) - before_s
            segment = daemon.listing("default")[turn]
            cpu_us, size = (n / segment["samples"] for n in (used_s * 1e6, segment["bytes"]))
            query_s = measure(PERFKEEP, "top", "--limit", 0, segment["path"]).seconds
            memory_mb = recorders.memory_mb(daemon.process.pid)
            costs.append(Cost(cpu_us, size, segment["lost"], memory_mb, query_s))
    return costs


def judge_stacks(store: Path) -> Iterator[Figure]:
    options = ["--to", "folded", "--values", "samples", "--state-dir", store]
    lines = run(PERFKEEP, "convert", *options).stdout.splitlines()
    stacks = [(text.split(";"), int(n)) for text, n in (line.rsplit(" ", 1) for line in lines)]
    total = sum(n for _, n in stacks)
    cut = sum(n for frames, n in stacks if "[stack cut]" in frames)
    nameless = sum(n for frames, n in stacks if frames[-1].startswith("["))
    yield Figure("stacks not cut, %", 100 - 100 * cut / total)
    yield Figure("samples in a known function, %", 100 - 100 * nameless / total)


def compare(directory: Path, script: str) -> Iterator[Figure]:
    """By cgroup: a timer that follows threads would never fire in one that lives for a moment."""
    leftovers = directory / "leftovers"
    leftovers.touch()
    try:
        with cgroup() as group:

            def load() -> None:
                """In a session, and so a scheduler's group, of its own, as a service is."""
                run(*inside(group), "sh", "-c", script, cwd=directory, start_new_session=True)

            options: list[object] = ["-e", "cpu-clock", "-F", 999, "-G", group.name]
            first, ours = record_twice(directory, options, load)
            perfs = record_with_perf(directory, ["-a", *options], load)
    finally:
        for path in leftovers.read_text().split():
            Path(path).unlink(missing_ok=True)
    yield Figure("CPU a sample, us", ours.cpu_us, perfs.cpu_us)
    yield Figure("the same with an empty store", first.cpu_us, perfs.cpu_us)
    yield Figure("bytes a sample", ours.size, perfs.size)
    yield Figure("memory, MB", ours.memory_mb, perfs.memory_mb)
    yield Figure("samples lost", max(first.lost, ours.lost), perfs.lost, at_most=0)
    yield from judge_stacks(directory / "store")
    yield Figure("top, or perf report: seconds", ours.query_s, perfs.query_s)


def row(title: str, prepare: Callable[[Path], str]) -> Row:
    def figures(directory: Path) -> Iterator[Figure]:
        script = prepare(directory)
        os.sync()  # or the recorder's first sync would wait for what that wrote
        return compare(directory, script)

    figures.__doc__ = f"{title}, at 999 Hz"
    return figures


ROWS: dict[str, Row] = {
    "jvm": row("a JVM that parses and groups strings", loads.java),
    "node": row("Node that sorts, serialises and compresses", loads.node),
    "build": row("make -j8 with gcc -O2 -g", loads.build),
    "threads": row("20,000 threads that start, work in turn and exit", loads.threads),
    "execs": row("1,000 execs a second", loads.execs),
    "large-binary": row("a 360 MB program of 400,000 functions", loads.large_binary),
}
if loads.POSTGRESQL:
    ROWS["postgresql"] = row("PostgreSQL under pgbench with 8 clients", loads.postgresql)
