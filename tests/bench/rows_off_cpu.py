# SPDX-License-Identifier: LGPL-2.1-or-later
"""What --off-cpu costs: a program that does nothing but switch, and a host full of sleepers."""

import contextlib
import statistics
import time
from pathlib import Path
from typing import ContextManager, Iterator

from bench import recorders
from bench.figures import Figure, Row
from harness.machines import mount_private_tracefs
from harness.programs import PIPES, background, run
from harness.waits import compile_known_waits, measured

ROUND_TRIPS, TURNS = 200_000, 7
SLEEPERS, SEGMENTS = 10_000, 5


def ping_pong(directory: Path) -> Iterator[Figure]:
    """two threads on one CPU pass a byte through pipes, against perf on sched:sched_switch -g"""
    mount_private_tracefs()
    load = compile_known_waits(directory)

    def trip_us(recorder: ContextManager[object]) -> float:
        with recorder:
            output = run(load, "ping-pong", ROUND_TRIPS).stdout
        return measured(output)["ping_pong"] / ROUND_TRIPS / 1e3

    turns = [
        (
            trip_us(contextlib.nullcontext()),
            trip_us(recorders.perfkeep(directory, ["--off-cpu"])),
            trip_us(recorders.perf(directory, ["-a", "-e", "sched:sched_switch", "-g"])),
        )
        for _ in range(TURNS)
    ]
    alone, ours, perfs = (float(statistics.median(column)) for column in zip(*turns))
    yield Figure("a round trip unrecorded, us", alone)
    yield Figure(
        "slowdown, %", 100 * (ours / alone - 1), 100 * (perfs / alone - 1), max_ratio=1 / 3
    )


def sleepers(directory: Path) -> Iterator[Figure]:
    """10,000 threads that are blocked at the end of every segment"""
    with background(compile_known_waits(directory), "hang", SLEEPERS, **PIPES) as load:
        assert load.stdout and load.stdout.readline()
        with recorders.perfkeep(directory, ["--off-cpu", "--rotate", "1s"]) as recorder:

            def totals_at(n_sealed: int) -> tuple[float, int]:
                while len(files := recorder.files()) <= n_sealed:
                    time.sleep(0.05)
                return recorders.cpu_s(recorder.pid), sum(f.stat().st_size for f in files[:-1])

            (cpu_before, size_before), (cpu, size) = totals_at(1), totals_at(1 + SEGMENTS)
    yield Figure("CPU a thread and segment, us", (cpu - cpu_before) * 1e6 / SLEEPERS / SEGMENTS)
    yield Figure("bytes a thread and segment", (size - size_before) / SLEEPERS / SEGMENTS)


ROWS: dict[str, Row] = {"ping-pong": ping_pong, "sleepers": sleepers}
