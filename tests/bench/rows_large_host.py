# SPDX-License-Identifier: LGPL-2.1-or-later
"""What a sample costs as the CPUs grow in number. perf cannot be given such rings."""

import shutil
from pathlib import Path
from typing import Iterator, Sequence

from bench.figures import Figure, Row
from bench.loads import everyday_script
from harness.programs import FRAME_POINTERS, compile_workload
from harness.replay import replay

# Flat, but for the tenth by which runs differ.
FLAT = 1.1


def climb(directory: Path, options: Sequence[str], script: str, seconds: int) -> Iterator[Figure]:
    costs_us = []
    for cpus in (2, 16, 256):
        outcome = replay(directory / "store", cpus, seconds, "drop", options, script)
        shutil.rmtree(directory / "store")
        costs_us.append(outcome["cpu_ns"] / outcome["samples"] / 1e3)
        yield Figure(f"{cpus} CPUs: CPU a sample, us", costs_us[-1])
    yield Figure("cost at 256 CPUs over that at 2", costs_us[-1] / costs_us[0], at_most=FLAT)
    played_ns = outcome["played_ns"]
    yield Figure("256 CPUs: thousand samples a second", outcome["offered"] / played_ns * 1e6)
    yield Figure("256 CPUs: the drain, % of a core", 100 * outcome["drain_cpu_ns"] / played_ns)
    yield Figure("256 CPUs: MB/s", outcome["bytes"] / played_ns * 1e3)
    yield Figure("256 CPUs: samples lost", outcome["offered"] - outcome["samples"], at_most=0)


def defaults(directory: Path) -> Iterator[Figure]:
    """the defaults on up to 256 busy CPUs, replayed from a tape of gcc and python3"""
    yield from climb(directory, [], everyday_script(), 4)


def flood(directory: Path) -> Iterator[Figure]:
    """-F 10000 on up to 256 busy CPUs, replayed from a tape of stacks 10 to 40 deep"""
    load = compile_workload("call_paths", directory / "call_paths", *FRAME_POINTERS)
    yield from climb(directory, ["frequency=10000"], f"{load} 3", 3)


ROWS: dict[str, Row] = {"256-cpus": defaults, "256-cpus-10khz": flood}
