# SPDX-License-Identifier: LGPL-2.1-or-later
"""Sessions across the daemon's restarts. A reboot is modelled by editing the saved boot id."""

import json
import shutil
import time
from pathlib import Path
from typing import Any

import pytest

from harness.daemon import Daemon, running_daemon
from harness.programs import background, wait_for

pytestmark = pytest.mark.root
OTHER_BOOT = "00000000-0000-4000-8000-000000000000"


def states(daemon: Daemon) -> dict[str, str]:
    sessions = json.loads(daemon("status", "--json").stdout)["sessions"]
    return {s["name"]: s["state"] for s in sessions if s["state"] != "stopping"}


def state_file(directory: Path, name: str) -> Path:
    return directory / "store/state" / f"{name}.json"


def edit_state(directory: Path, name: str, **changes: Any) -> None:
    path = state_file(directory, name)
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def crash(daemon: Daemon) -> None:
    daemon.process.kill()
    daemon.process.wait()


@pytest.mark.parametrize(
    "crashes, reboots, cause",
    [
        (False, False, "the daemon was stopped"),
        (True, False, "the daemon crashed"),
        (False, True, "the host rebooted"),
        (True, True, "the host went down and rebooted"),
    ],
)
def test_sessions_come_back_with_a_gap(
    tmp_path: Path, crashes: bool, reboots: bool, cause: str
) -> None:
    config = "[session configured]\n"
    with running_daemon(tmp_path, config=config) as daemon:
        daemon("start", "by-hand", "-F", 49)
        daemon("start", "stopped")
        daemon("stop", "stopped")
        daemon("start", "refused", "-G", "absent", status=1)
        for name in ("configured", "by-hand"):
            daemon("rotate", name)
        if crashes:
            crash(daemon)
    for name in ("configured", "by-hand") if reboots else ():
        edit_state(tmp_path, name, boot_id=OTHER_BOOT)

    with running_daemon(tmp_path, config=config) as daemon:
        assert states(daemon) == {"by-hand": "recording", "configured": "recording"}
        assert daemon.status("by-hand")["frequency"] == 49
        for name in ("configured", "by-hand"):
            daemon("stop", name)
            *_, before, after = daemon.listing(name)
            assert before["state"] == "sealed"
            [gap] = after["gaps"]
            assert gap == dict(start_ns=before["end_ns"], end_ns=after["start_ns"], cause=cause)


def test_paused_stays_paused(tmp_path: Path) -> None:
    with running_daemon(tmp_path) as daemon:
        for name in ("paused", "resumed"):
            daemon("start", name)
            daemon("pause", name)
        daemon("resume", "resumed")
        crash(daemon)
    with running_daemon(tmp_path) as daemon:
        assert states(daemon) == {"paused": "paused", "resumed": "recording"}
        assert len(daemon.segments("paused")) == 1
        daemon("resume", "paused")
        daemon("stop", "paused")
        assert daemon.gaps("paused") == ["paused"]
        daemon("start", "paused")
        daemon("rotate", "paused")
        assert daemon.gaps("paused") == ["paused", "the session was stopped"]


def test_a_duration_runs_on_while_the_daemon_is_down(tmp_path: Path) -> None:
    with running_daemon(tmp_path) as daemon:
        for name in ("over", "ending", "lasting"):
            daemon("start", name, "--duration", "1h")
    ends_ns = json.loads(state_file(tmp_path, "lasting").read_text())["ends_ns"]
    assert 3000e9 < ends_ns - time.time_ns() <= 3600e9
    edit_state(tmp_path, "over", ends_ns=time.time_ns())
    edit_state(tmp_path, "ending", ends_ns=time.time_ns() + 10**9)
    with running_daemon(tmp_path) as daemon:
        wait_for(lambda: states(daemon) == {"lasting": "recording"}, "the duration's end")
        assert len(daemon.segments("over")) == 1
    assert [path.stem for path in (tmp_path / "store/state").iterdir()] == ["lasting"]
    assert json.loads(state_file(tmp_path, "lasting").read_text())["ends_ns"] == ends_ns


def test_a_pid_that_has_changed_hands_is_left_alone(tmp_path: Path) -> None:
    with background("sh", "-c", "while :; do :; done") as busy, background("sleep", 600) as idle:
        with running_daemon(tmp_path) as daemon:
            for name in ("same", "rebooted", "reused"):
                daemon("start", name, "-p", busy.pid)
            daemon("start", "partly", "-p", f"{busy.pid},{idle.pid}")
        edit_state(tmp_path, "rebooted", boot_id=OTHER_BOOT)
        for name in ("reused", "partly"):
            processes = json.loads(state_file(tmp_path, name).read_text())["processes"]
            processes[0]["birth"] -= 1
            edit_state(tmp_path, name, processes=processes)

        with running_daemon(tmp_path) as daemon:
            assert states(daemon) == {"same": "recording", "partly": "recording"}
            wait_for(lambda: int(daemon.status("same")["samples"]) > 10, "samples")
            assert daemon.status("partly")["samples"] == 0
            assert daemon.log.read_text().count("its processes are gone") == 2


def test_the_configuration_has_the_last_word_on_its_sessions(tmp_path: Path) -> None:
    with running_daemon(tmp_path, config="[session gone]\n[session a]\n[session b]\n") as daemon:
        daemon("stop", "b")
        daemon("start", "b", "-F", 19)
    with running_daemon(tmp_path, config="[session a]\nfrequency = 49\n[session b]\n") as daemon:
        assert {name: daemon.status(name)["frequency"] for name in states(daemon)} == dict(
            a=49, b=19
        )
    assert not state_file(tmp_path, "gone").exists()


def test_state_that_cannot_be_read_is_kept_and_harms_no_other(tmp_path: Path) -> None:
    with running_daemon(tmp_path) as daemon:
        for name in ("sound", "newer", "damaged"):
            daemon("start", name)
    edit_state(tmp_path, "newer", version=2)
    state_file(tmp_path, "damaged").write_text('{"version": 1, "opt')
    with running_daemon(tmp_path) as daemon:
        assert states(daemon) == {"sound": "recording"}
        log = daemon.log.read_text()
        assert "from a newer perfkeep" in log and "damaged.json is damaged" in log
    assert state_file(tmp_path, "newer").exists()


def test_state_that_was_deleted_is_written_again(tmp_path: Path, daemon: Daemon) -> None:
    daemon("start", "a")
    shutil.rmtree(daemon.store / "state")
    daemon("rotate", "a")
    wait_for(state_file(tmp_path, "a").exists, "the state")
