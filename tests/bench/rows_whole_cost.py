# SPDX-License-Identifier: LGPL-2.1-or-later
"""All that a sample costs: the interruption of the program, and the recorder's own CPU."""

import bisect
import contextlib
import functools
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Callable, ContextManager, Iterator, Sequence

from bench import ebpf_profiler, recorders
from bench.figures import Figure, Row
from harness.programs import (
    FRAME_POINTERS,
    PIPES,
    background,
    compile_workload,
    gated_shell,
    wait_for,
)

CPU = max(os.sched_getaffinity(0))
WARM_UP_S, MEASURED_S = 1, ebpf_profiler.REPORT_INTERVAL_S
JITTER_NS = 10_000

# Takes the pid of the load's shell. Yields its own, and a way to tell its memory in MB.
Sampler = Callable[[int], ContextManager[tuple[int, Callable[[], float]]]]


@dataclass(frozen=True)
class Cost:
    interruption_us: float
    recorder_us: float
    memory_mb: float


def least(costs: Sequence[Cost]) -> Cost:
    """Whatever else the machine does can only add to a cost."""
    return Cost(*(min(column) for column in zip(*map(astuple, costs))))


def interruption_us(gaps: Sequence[tuple[int, int]], frequency: int) -> float:
    """The median of the gaps that have another one period before and after them."""
    period_ns, starts = 10**9 // frequency, [start for start, _ in gaps]

    def has_gap_at(time_ns: int) -> bool:
        first, end = (bisect.bisect(starts, time_ns + by) for by in (-JITTER_NS, JITTER_NS))
        return first < end

    sampled = [n for at, n in gaps if has_gap_at(at - period_ns) and has_gap_at(at + period_ns)]
    assert len(sampled) >= 50, "the load did not see the samples: is the machine idle?"
    return statistics.median(sampled) / 1e3


def take_turn(directory: Path, load: Path, frequency: int, sampler: Sampler) -> Cost:
    """One process, which has run for a while when the measuring starts."""
    script = f"taskset -c {CPU} {load} {WARM_UP_S + MEASURED_S + 0.3} >gaps"
    with gated_shell(script, cwd=directory) as (shell, go), sampler(shell) as (pid, memory_mb):
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(go)
            time.sleep(WARM_UP_S)
            start_ns, before_s = time.monotonic_ns(), recorders.cpu_s(pid)
            time.sleep(MEASURED_S)
            used_s = recorders.cpu_s(pid) - before_s
            memory = memory_mb()
            running.result()
    numbers = list(map(int, (directory / "gaps").read_text().split()))
    gaps = [gap for gap in zip(numbers[0::2], numbers[1::2]) if gap[0] >= start_ns]
    return Cost(interruption_us(gaps, frequency), used_s * 1e6 / (frequency * MEASURED_S), memory)


def samplers(directory: Path, frequency: int) -> dict[str, Sampler]:
    timer = compile_workload("bare_timer", directory / "bare_timer")

    @contextlib.contextmanager
    def bare(shell: int) -> Iterator[tuple[int, Callable[[], float]]]:
        with background(timer, CPU, frequency, **PIPES) as process:
            assert process.stdout and process.stdout.readline()
            yield process.pid, float

    @contextlib.contextmanager
    def recorder(
        tool: recorders.Tool, call_graph: str, shell: int
    ) -> Iterator[tuple[int, Callable[[], float]]]:
        options = ["-e", "cpu-clock", "-F", frequency, "--call-graph", call_graph]
        options += ["-a"] if call_graph == "auto" else ["-p", shell]
        with tool(directory, options) as running:
            yield running.pid, lambda: recorders.memory_mb(running.pid)

    @contextlib.contextmanager
    def ebpf(shell: int) -> Iterator[tuple[int, Callable[[], float]]]:
        with ebpf_profiler.running(directory, frequency) as running:
            yield running.pid, running.memory_mb
            wait_for(lambda: b"interruptions" in b"".join(running.reports), "a report of the load")

    # Like with like: perf is not to keep every program's stacks, and the other sees the whole host.
    whole_host: dict[str, Sampler] = {
        "perfkeep -a": functools.partial(recorder, recorders.perfkeep, "auto"),
        "eBPF": ebpf,
    }
    return {
        "bare": bare,
        "perfkeep": functools.partial(recorder, recorders.perfkeep, "dwarf"),
        "perf": functools.partial(recorder, recorders.perf, "dwarf"),
        **(whole_host if ebpf_profiler.BINARY else {}),
        "perfkeep fp": functools.partial(recorder, recorders.perfkeep, "fp"),
        "perf fp": functools.partial(recorder, recorders.perf, "fp"),
    }


def whole_cost(directory: Path, frequency: int, n_turns: int, with_fp: bool) -> Iterator[Figure]:
    plain = compile_workload("interruptions", directory / "interruptions")
    framed = compile_workload("interruptions", directory / "framed", *FRAME_POINTERS)
    every = samplers(directory, frequency)
    chosen = {name: every[name] for name in every if with_fp or not name.endswith("fp")}
    turns: dict[str, list[Cost]] = {name: [] for name in chosen}
    for _ in range(n_turns):
        for name, sampler in chosen.items():
            load = framed if name.endswith("fp") else plain
            turns[name].append(take_turn(directory, load, frequency, sampler))
    costs = {name: least(each) for name, each in turns.items()}

    bare_us = costs.pop("bare").interruption_us
    added = {name: c.interruption_us - bare_us + c.recorder_us for name, c in costs.items()}
    yield Figure("bare timer: interruption, us", bare_us)
    for name, cost in costs.items():
        yield Figure(f"{name}: interruption, us", cost.interruption_us)
        yield Figure(f"{name}: slowdown, %", cost.interruption_us * frequency / 1e4)
        yield Figure(f"{name}: recorder's CPU a sample, us", cost.recorder_us)
        yield Figure(f"{name}: memory, MB", cost.memory_mb)
    what = "added to the bare timer, us"
    yield Figure(what, added["perfkeep"], added["perf"], max_ratio=1 / 2)
    if with_fp:
        yield Figure(f"fp: {what}", added["perfkeep fp"], added["perf fp"])
    if "eBPF" in costs:
        ours, theirs = added["perfkeep -a"], added["eBPF"]
        yield Figure(f"-a: {what}", ours, theirs, max_ratio=1 / 2, peer="eBPF")
        ours, theirs = costs["perfkeep -a"].memory_mb, costs["eBPF"].memory_mb
        yield Figure("-a: memory, MB", ours, theirs, max_ratio=1 / 5, peer="eBPF")


def at_99_hz(directory: Path) -> Iterator[Figure]:
    """a sample's whole cost at 99 Hz; the eBPF profiler's too, if $PERFKEEP_EBPF_PROFILER is set"""
    # Without stack copies, perf would leave all of a turn's samples in its ring.
    return whole_cost(directory, 99, n_turns=3, with_fp=False)


def at_899_hz(directory: Path) -> Iterator[Figure]:
    """the same at 899 Hz, whose period is like that of no tick"""
    return whole_cost(directory, 899, n_turns=2, with_fp=True)


ROWS: dict[str, Row] = {"whole-cost": at_99_hz, "whole-cost-899hz": at_899_hz}
