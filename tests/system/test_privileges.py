# SPDX-License-Identifier: LGPL-2.1-or-later
"""The daemon and the child that opens its events, when root starts them by hand."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

from harness.daemon import Daemon, running_daemon
from harness.machines import in_namespace
from harness.programs import PATIENCE_S, wait_for

pytestmark = pytest.mark.root

CAP_SYS_ADMIN, CAP_SYSLOG, CAP_BPF = 1 << 21, 1 << 34, 1 << 39


def opener_of(daemon: Daemon) -> Path:
    pid = daemon.process.pid
    (child,) = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return Path("/proc") / child


def field(task: Path, name: str) -> str:
    return str(re.findall(rf"(?m)^{name}:\s+(\S+)", (task / "status").read_text())[0])


def has_exited(task: Path) -> bool:
    try:
        return field(task, "State") == "Z"
    except OSError:
        return True


def test_no_thread_of_the_daemon_holds_cap_sys_admin(daemon: Daemon) -> None:
    daemon("start", "a")
    tasks = {
        field(task, "Name"): task for task in Path(f"/proc/{daemon.process.pid}").glob("task/*")
    }
    for task in tasks.values():
        assert not int(field(task, "CapPrm"), 16) & (CAP_SYS_ADMIN | CAP_BPF)
        assert field(task, "NoNewPrivs") == "1"
    assert os.getpriority(os.PRIO_PROCESS, int(tasks["pk-drain"].name)) == -10


def test_the_opener_is_confined_and_keeps_nothing(daemon: Daemon) -> None:
    daemon("start", "group", "-e", "{cpu-clock,page-faults}")
    daemon("start", "cgroup", "-G", "/")
    daemon("start", "process", "-p", os.getpid())
    opener = opener_of(daemon)
    assert int(field(opener, "CapPrm"), 16) == CAP_SYS_ADMIN | CAP_SYSLOG
    own_filters = int(field(Path("/proc/self"), "Seccomp_filters"))
    assert int(field(opener, "Seccomp_filters")) == own_filters + 1
    wait_for(lambda: os.listdir(opener / "fd") == ["0"], "it to hold its socket alone")


def test_tracepoints_open_where_tracefs_is_not_mounted(tmp_path: Path) -> None:
    with running_daemon(
        tmp_path, wrapper=in_namespace("mount -t tmpfs none /sys/kernel/tracing")
    ) as daemon:
        daemon("start", "a", "-e", "sched:sched_process_exec")
        daemon("rotate", "a")
        assert daemon.status("a")["samples"] > 0


def test_status_counts_the_openers_memory(daemon: Daemon) -> None:
    reported = json.loads(daemon("status", "--json").stdout)["daemon"]["memory_bytes"]
    own, openers = (
        int(field(task, "VmRSS")) * 1024
        for task in (Path(f"/proc/{daemon.process.pid}"), opener_of(daemon))
    )
    assert abs(reported - own - openers) < abs(reported - own)


def test_the_opener_dies_with_the_daemon(daemon: Daemon) -> None:
    opener = opener_of(daemon)
    daemon.process.kill()
    daemon.process.wait()
    wait_for(lambda: has_exited(opener), "the opener's exit")


def test_the_daemon_seals_and_fails_when_the_opener_dies(daemon: Daemon) -> None:
    daemon("start", "a")
    os.kill(int(opener_of(daemon).name), signal.SIGKILL)
    assert daemon.process.wait(PATIENCE_S) == 1
    assert "the process that opens events has died" in daemon.log.read_text()
    (segment,) = daemon.segments("a")
    assert not segment.stat().st_mode & 0o222


def test_a_signal_to_the_whole_group_is_a_clean_stop(tmp_path: Path) -> None:
    with running_daemon(tmp_path, start_new_session=True) as daemon:
        opener = opener_of(daemon)
        os.killpg(daemon.process.pid, signal.SIGINT)
        assert daemon.process.wait(PATIENCE_S) == 0
        assert not opener.exists()
