# SPDX-License-Identifier: LGPL-2.1-or-later
"""The exporter's installed unit under a real systemd."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from harness.programs import compile_workload, wait_for
from harness.receiver import Receiver, running_receiver
from harness.systemd import STORE, Container, booted_systemd

pytestmark = pytest.mark.root

UNIT = "perfkeep-export.service"
AS_EXPORTER = ("setpriv", "--reuid=perfkeep-export", "--regid=perfkeep", "--clear-groups")
AS_MEMBER = ("setpriv", "--reuid=nobody", "--regid=perfkeep", "--clear-groups")


def configure(host: Container, receiver: Receiver) -> None:
    host.path("/etc/perfkeep/token").write_text("from-systemd\n")
    os.chmod(host.path("/etc/perfkeep/token"), 0o600)
    drop_in = host.path(f"/etc/systemd/system/{UNIT}.d/token.conf")
    drop_in.parent.mkdir()
    drop_in.write_text("[Service]\nLoadCredential=token:/etc/perfkeep/token\n")
    section = receiver.section("pyroscope", "token-file = token")
    host.path("/etc/perfkeep/conf.d/fleet.conf").write_text(section)
    host("systemctl", "daemon-reload")


def test_the_unit_sends_and_can_do_little_else(tmp_path: Path) -> None:
    program = compile_workload("call_paths", tmp_path / "call_paths")
    with booted_systemd(tmp_path) as host, ExitStack() as stack:
        assert "perfkeep" not in host("systemd-analyze", "verify", "--man=no", UNIT).stderr
        host("systemd-analyze", "security", "--offline=yes", "--threshold=20", UNIT)
        host("systemctl", "start", "perfkeep", UNIT)
        assert host.status()["export"] == {"running": True, "destinations": []}

        receiver = host.serve(running_receiver(), stack)
        configure(host, receiver)
        host("systemctl", "restart", UNIT)
        host.path("/root/work").write_bytes(program.read_bytes())
        host("chmod", "0700", "/root/work")
        host("systemd-run", "--wait", "--unit=shop", "/root/work", 0.5)
        host("perfkeep", "rotate", "default")

        def fleet() -> Any:
            return host.status()["export"]["destinations"][0]

        wait_for(lambda: bool(fleet()["backlog_segments"] == 0), "the delivery")
        assert fleet()["last_error"] is None
        assert receiver.requests[0].headers["Authorization"] == "Bearer from-systemd"
        shop = [p for p in receiver.profiles if p.labels["service_name"] == "shop"]
        assert any("main;" in row.stack for profile in shop for row in profile.rows)

        host("systemctl", "reload", UNIT)
        wait_for(lambda: host.journal("MESSAGE=reloaded", f"_SYSTEMD_UNIT={UNIT}"), "the reload")
        host(*AS_EXPORTER, "perfkeep", "status")
        refusal = host(*AS_EXPORTER, "perfkeep", "stop", "default", status=1)
        assert "only ask for the status" in refusal.stderr
        host(*AS_EXPORTER, "touch", STORE / "sessions/default/planted", status=1)
        assert "export fleet: running" in host(*AS_MEMBER, "perfkeep", "status").stdout
        host(*AS_MEMBER, "perfkeep", "rotate", "default")
        host(*AS_MEMBER, "cat", f"/run/credentials/{UNIT}/token", status=1)
        host(*AS_MEMBER, "rm", "-f", STORE / "export/fleet.json", status=1)
