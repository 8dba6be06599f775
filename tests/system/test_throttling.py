# SPDX-License-Identifier: LGPL-2.1-or-later
"""The kernel holds back samples that come faster than its limit."""

from pathlib import Path

import pytest

from harness.daemon import running_daemon
from harness.machines import with_tracefs
from harness.programs import background, wait_for


@pytest.mark.root
def test_throttling_is_reported(tmp_path: Path) -> None:
    with running_daemon(tmp_path, wrapper=with_tracefs()) as daemon, background(
        "sh", "-c", "while :; do :; done"
    ) as spinner:
        # This event counts nanoseconds a tick at a time, so each tick brings a burst of samples.
        daemon("start", "s", "-e", "sched:sched_stat_runtime", "-c", 100, "-p", spinner.pid)
        wait_for(lambda: int(daemon.status("s")["throttled"]), "throttling")
        daemon("pause", "s")
        times = daemon.status("s")["throttled"]
        assert f"throttled {times} times" in daemon("status").stdout
        assert f"throttled sampling {times} times" in daemon("top").stderr
        stored = sum(daemon.perf.count(segment) for segment in daemon.segments("s"))
        assert stored == daemon.status("s")["samples"]
