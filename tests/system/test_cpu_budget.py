# SPDX-License-Identifier: LGPL-2.1-or-later
"""The CPU budget on the real kernel. test_cpu_budget.c has the decisions."""

import os
import statistics
from pathlib import Path
from subprocess import PIPE

import pytest

from harness.daemon import running_daemon
from harness.perf import Sample
from harness.programs import background, wait_for

HZ = 1000
FULL_PERIOD_NS = 10**9 // HZ
SPIN = "while :; do :; done"
# Its child starts on request, and so inherits the events of a session that follows it.
PARENT = f"read go; setpriv --pdeathsig KILL sh -c '{SPIN}' & wait"


def weight(samples: list[Sample], start_ns: int, end_ns: int) -> int:
    return sum(sample.period for sample in samples if start_ns < sample.time_ns <= end_ns)


@pytest.mark.root
def test_rates_fall_and_recover_and_weights_stay_right(tmp_path: Path) -> None:
    config = "[daemon]\ncpu-budget = 0.0001%\n"
    with running_daemon(tmp_path, config=config) as daemon, background(
        "sh", "-c", PARENT, stdin=PIPE
    ) as parent:
        assert parent.stdin
        common = ["--call-graph", "none"]
        daemon("start", "host", "-F", HZ, *common)
        daemon("start", "process", "-F", HZ, "-p", parent.pid, *common)
        daemon("start", "fixed", "-c", FULL_PERIOD_NS, "-p", parent.pid, *common)
        print(file=parent.stdin, flush=True)
        lowered = ("host", "process")

        for name in lowered:
            wait_for(lambda: f"{name}: sampling at" in daemon.log.read_text(), "a lower rate")
            assert daemon.status(name)["frequency"] < HZ / 2
            assert "to keep within the CPU budget" in daemon("status", name).stdout
        assert daemon.status("fixed")["frequency_share"] == 1
        wait_for(lambda: int(daemon.status("process")["thinned"]) > 2 * HZ, "samples at that rate")

        daemon.config.write_text("[daemon]\ncpu-budget = off\n")
        daemon("reload")
        for name in lowered:
            assert (daemon.status(name)["frequency"], daemon.status(name)["notes"]) == (HZ, [])
            assert f"{name}: back at {HZ} Hz" in daemon.log.read_text()
        target = int(daemon.status("process")["samples"]) + HZ
        wait_for(
            lambda: int(daemon.status("process")["samples"]) > target, "samples at the full rate"
        )

        for name in (*lowered, "fixed"):
            daemon("stop", name)
        parent.kill()
    host, process, fixed = (daemon.perf.samples(*daemon.segments(n)) for n in (*lowered, "fixed"))
    assert {sample.period for sample in fixed} == {FULL_PERIOD_NS}

    # The fixed period tells what the child really used. Unweighed, the rest would be a hundredth.
    slow = [sample for sample in host if sample.period > FULL_PERIOD_NS]
    period_ns = statistics.mode(sample.period for sample in slow)
    span = slow[0].time_ns - period_ns, slow[-1].time_ns
    assert weight(host, *span) > weight(fixed, *span) / 4
    assert weight(host, *span) <= (span[1] - span[0] + 2 * period_ns) * (os.cpu_count() or 1)

    thinned = [sample for sample in process if sample.period > FULL_PERIOD_NS]
    span = thinned[0].time_ns, thinned[-1].time_ns
    assert 1 / 4 < weight(process, *span) / weight(fixed, *span) < 4
    assert host[-1].period == process[-1].period == FULL_PERIOD_NS
