# SPDX-License-Identifier: LGPL-2.1-or-later
"""What a flood of tracepoints costs, against perf record -z."""

from pathlib import Path
from typing import Iterator

from bench import recorders
from bench.figures import Figure, Row
from harness.machines import mount_private_tracefs
from harness.programs import compile_workload

EVENTS_EACH, RATE_EACH = 1_500_000, 520_000


def tracepoints(directory: Path) -> Iterator[Figure]:
    """a system call's tracepoint, a million times a second from two cores"""
    mount_private_tracefs()

    load = f"{compile_workload('known_events', directory / 'load')} seeks {EVENTS_EACH} {RATE_EACH}"
    script = f"start=$EPOCHREALTIME; {load} & {load}; wait; echo $start $EPOCHREALTIME >>times"
    options = ["-e", "syscalls:sys_enter_lseek"]
    ours, perfs = recorders.compare(directory, options, options, script)
    spans = [line.split() for line in (directory / "times").read_text().splitlines()]
    rates = [2 * EVENTS_EACH / (float(end) - float(start)) / 1e6 for start, end in spans]
    yield Figure("lowest rate, million a second", min(rates[0::2]), min(rates[1::2]), at_least=1)
    yield Figure("samples lost", ours.lost, perfs.lost, at_most=0)
    yield Figure("CPU a sample, us", ours.cpu_us, perfs.cpu_us, max_ratio=1)
    yield Figure("bytes a sample", ours.size, perfs.size)


ROWS: dict[str, Row] = {"tracepoints": tracepoints}
