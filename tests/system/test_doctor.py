# SPDX-License-Identifier: LGPL-2.1-or-later
"""A daemon that lacks something says so, in status and in doctor."""

import json
import os
from pathlib import Path
from typing import Any

import pytest

from harness.daemon import Daemon, running_daemon
from harness.programs import PERFKEEP, Result, run, wait_for

pytestmark = pytest.mark.root


def without(*capabilities: str) -> list[str]:
    dropped = ",".join(f"-{name}" for name in capabilities)
    return ["setpriv", f"--bounding-set={dropped}", f"--inh-caps={dropped}"]


def findings(result: Result, *results: str) -> dict[str, Any]:
    report = json.loads(result.stdout)
    assert report["healthy"] == (result.returncode == 0)
    assert all(finding["remedy"] or finding["result"] == "ok" for finding in report["findings"])
    return {f["name"]: f for f in report["findings"] if f["result"] in results}


def test_a_healthy_daemon(daemon: Daemon) -> None:
    assert "sessions" in findings(daemon("doctor", "--json"), "limited")
    daemon("start", "a")
    good = findings(daemon("doctor", "--json"), "ok")
    assert good.keys() >= {"daemon", "session a", "store", "sampling", "mappings", "tracepoints"}
    assert "Problem" not in daemon("status").stdout

    daemon("pause", "a")
    assert 'remedy: run "perfkeep resume a"' in daemon("doctor").stdout


@pytest.mark.parametrize(
    "capabilities, name, remedy",
    [
        (["sys_admin", "perfmon"], "sampling", "CAP_PERFMON|CAP_SYS_ADMIN"),
        (["sys_ptrace"], "mappings", "CAP_SYS_PTRACE"),
        (["dac_override", "dac_read_search"], "files", "CAP_DAC_READ_SEARCH"),
        (["syslog"], "kernel-symbols", "CAP_SYSLOG"),
    ],
)
def test_a_missing_capability(
    tmp_path: Path, capabilities: list[str], name: str, remedy: str
) -> None:
    # At lower levels, anyone may sample and see the kernel's addresses.
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2:
        pytest.skip("needs kernel.perf_event_paranoid of 2 or more")
    with running_daemon(tmp_path, wrapper=without(*capabilities)) as daemon:
        missing = findings(daemon("doctor", "--json", status=1), "missing")
        assert missing.keys() == {name}
        assert any(word in missing[name]["remedy"] for word in remedy.split("|"))
        sentence = f"{missing[name]['detail']}; {missing[name]['remedy']}"
        assert f"Problem: {sentence}" in daemon("status").stdout
        assert sentence in daemon.log.read_text()


def test_rings_past_the_locked_memory_allowance(tmp_path: Path) -> None:
    """As a user who has no other rings, which would count against it."""
    kept = "+sys_admin,+perfmon,+dac_override"
    wrapper: list[object] = ["prlimit", "--memlock=0", "setpriv", f"--reuid={2**30 + os.getpid()}"]
    wrapper += [f"--inh-caps={kept}", f"--ambient-caps={kept}"]
    with running_daemon(tmp_path, wrapper=wrapper) as daemon:
        daemon("start", "a")
        assert daemon.status("a")["state"] == "recording"
        assert "the rings are smaller" in daemon("status").stdout
        assert "locked-memory" in findings(daemon("doctor", "--json", status=None), "limited")


def test_a_session_that_cannot_start(tmp_path: Path) -> None:
    with running_daemon(tmp_path, config="[session a]\ncgroup = no/such/group\n") as daemon:
        daemon("resume", "a", status=1)
        missing = findings(daemon("doctor", "--json", status=1), "missing")
        assert "no/such/group" in missing["session a"]["detail"]


def test_a_refused_reload(daemon: Daemon) -> None:
    daemon.config.write_text("[sesion a]\n")
    daemon("reload", status=1)
    assert "sesion" in findings(daemon("doctor", "--json"), "limited")["configuration"]["detail"]
    daemon.config.write_text("")
    daemon("reload")
    assert "configuration" not in findings(daemon("doctor", "--json"), "limited")


def test_retention_that_fails(tmp_path: Path) -> None:
    (tmp_path / "store").mkdir()
    (tmp_path / "store/sessions").symlink_to("sessions")
    with running_daemon(tmp_path) as daemon:
        wait_for(lambda: daemon("doctor", status=None).returncode, "the first pass")
        assert findings(daemon("doctor", "--json", status=1), "missing").keys() == {"retention"}


def test_a_daemon_that_was_asked_for_is_needed(tmp_path: Path) -> None:
    result = run(PERFKEEP, "doctor", "--json", "--socket", tmp_path / "none", status=1)
    assert findings(result, "missing").keys() == {"daemon"}
    assert "sampling" in findings(result, "ok")


def test_without_a_daemon_the_caller_is_examined() -> None:
    environment = {key: value for key, value in os.environ.items() if key != "PERFKEEP_SOCKET"}
    no_daemon = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /run && exec "$@"', "sh"]
    doctor = [PERFKEEP, "doctor", "--json"]
    assert "daemon" in findings(run(*no_daemon, *doctor, env=environment), "limited")
    lacking = run(*no_daemon, *without("sys_ptrace"), *doctor, env=environment, status=1)
    assert findings(lacking, "missing").keys() == {"mappings"}
    assert json.loads(lacking.stdout)["subject"] == "caller"
