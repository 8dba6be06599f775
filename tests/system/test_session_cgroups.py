# SPDX-License-Identifier: LGPL-2.1-or-later
"""Sessions whose cgroups come and go, as those of systemd's units do."""

import os
from pathlib import Path
from typing import Iterator

import pytest

from harness.cgroups import cgroup, cgroup_at, inside
from harness.daemon import Daemon, running_daemon
from harness.programs import run, wait_for

pytestmark = pytest.mark.root
UNIT = f"web-{os.getpid()}"
SPIN = "import os, time\nprint(os.getpid())\nwhile time.process_time() < 0.15: pass"


@pytest.fixture
def own_slice() -> Iterator[Path]:
    with cgroup(".slice") as path:
        yield path


def spin_in(path: Path) -> int:
    """Returns the pid of a process that has run there."""
    return int(run(*inside(path), "/usr/bin/python3", "-c", SPIN).stdout)


def sampled_pids(daemon: Daemon, session: str) -> set[int]:
    daemon("stop", session)
    return {sample.pid for sample in daemon.perf.samples(*daemon.segments(session))}


def test_a_unit_is_followed_across_its_restarts(daemon: Daemon, own_slice: Path) -> None:
    options = ["-F", 999, "--call-graph", "none"]
    unit = own_slice / f"{UNIT}.service"
    assert "not running" in daemon("start", "early", "--unit", UNIT, *options).stderr
    daemon("start", "slice", "--unit", own_slice.name, *options)
    with cgroup_at(unit):
        assert "not running" not in daemon("start", "late", "--unit", UNIT, *options).stderr
        members = {spin_in(unit)}
    with cgroup_at(unit):
        members.add(spin_in(unit))
    with cgroup_at(unit), cgroup_at(unit / "worker") as below:
        members.add(spin_in(below))
    outside = set()
    for name in (f"my-{UNIT}.service", f"{UNIT}.service2", f"{UNIT}.scope"):
        with cgroup_at(own_slice / name) as other:
            outside.add(spin_in(other))

    daemon("rotate", "early")
    assert daemon.status("early")["other_units"] > 0
    assert sampled_pids(daemon, "early") == sampled_pids(daemon, "late") == members
    assert sampled_pids(daemon, "slice") == members | outside


def test_sessions_wait_for_their_cgroup(tmp_path: Path, own_slice: Path) -> None:
    late, name = own_slice / "late", f"{own_slice.name}/late"
    with running_daemon(tmp_path) as daemon, cgroup_at(late):
        daemon("start", "by-hand", "-G", name, "-F", 999)
    config = f"[session configured]\ncgroup = {name}\nfrequency = 999\n"
    with running_daemon(tmp_path, config=config) as daemon:
        sessions = ("configured", "by-hand")
        for session in sessions:
            assert daemon.status(session)["state"] == "failed"
            assert "cannot open the cgroup" in daemon.status(session)["error"]
            assert "remedy" in daemon("status", session).stdout
        with cgroup_at(late):
            wait_for(
                lambda: all(daemon.status(s)["state"] == "recording" for s in sessions), "retries"
            )
            pid = spin_in(late)
            assert [sampled_pids(daemon, session) for session in sessions] == [{pid}, {pid}]
        [cause] = daemon.gaps("by-hand")
        assert cause.startswith("cannot open the cgroup")
