# SPDX-License-Identifier: LGPL-2.1-or-later
"""Holding recorded off-CPU time against what the workload known_waits measured itself."""

from pathlib import Path

import pytest

from harness.programs import WORKLOADS, compile_workload, run

RUNNABLE = "[runnable]"
FILTER_FUNCTIONS = ["a_filter_with_a_very_long_name", "a_function_that_the_filter_calls"]


def compile_known_waits(directory: Path) -> Path:
    return compile_workload("known_waits", directory / "known_waits", "-fomit-frame-pointer")


def compile_busy_filter(directory: Path) -> list[Path]:
    """The command that runs it."""
    headers = f"/usr/include/{run('clang', '-print-multiarch').stdout.strip()}"
    source, program = WORKLOADS / "busy_filter.bpf.c", directory / "busy_filter.o"
    run("clang", "-target", "bpf", "-O2", "-g", "-idirafter", headers, "-c", source, "-o", program)
    return [compile_workload("filter_runner", directory / "filter_runner", "-lbpf"), program]


def measured(output: str) -> dict[str, int]:
    return {name: int(ns) for name, ns in map(str.split, output.splitlines())}


def time_in(folded: str, *functions: str) -> int:
    """The sum of the folded lines that hold all of these."""
    lines = (line.rpartition(" ") for line in folded.splitlines())
    return sum(int(ns) for stack, _, ns in lines if set(functions) <= set(stack.split(";")))


def assert_attributed(folded: str, output: str, tolerance: float = 0.05) -> None:
    """Each function has the time that it measured, on stacks that go all the way up."""
    expected = measured(output)
    assert expected
    recorded = {name: time_in(folded, "_start", "main", name) for name in expected}
    # On a busy machine a wait can shrink to a few of the milliseconds in which it is sampled.
    assert recorded == pytest.approx(expected, rel=tolerance, abs=4e6)
