# SPDX-License-Identifier: LGPL-2.1-or-later
"""The installed units under a real systemd."""

import json
import re
import stat
from pathlib import Path
from typing import Any, Iterator

import pytest

from harness.perf import Sample
from harness.programs import background, compile_workload, wait_for
from harness.systemd import STORE, Container, booted_systemd

pytestmark = pytest.mark.root

CAP_SYS_ADMIN, CAP_SYSLOG = 1 << 21, 1 << 34
NOBODY = ("setpriv", "--reuid=nobody", "--regid=nogroup")
DROP_IN = "/etc/perfkeep/conf.d/test.conf"


@pytest.fixture(scope="module")
def workload(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return compile_workload("call_paths", tmp_path_factory.mktemp("workload") / "call_paths")


@pytest.fixture(scope="module")
def booted(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Container]:
    with booted_systemd(tmp_path_factory.mktemp("systemd")) as container:
        yield container


def override(host: Container, settings: str) -> None:
    drop_in = host.path("/etc/systemd/system/perfkeep.service.d/test.conf")
    drop_in.parent.mkdir(exist_ok=True)
    drop_in.write_text(f"[Service]\nRestartSec=0\n{settings}\n")
    host("systemctl", "daemon-reload")


@pytest.fixture
def host(booted: Container) -> Iterator[Container]:
    """With the socket listening, the service stopped and the store empty."""
    override(booted, "")
    booted("systemctl", "start", "perfkeep.socket")
    yield booted
    booted("systemctl", "stop", "perfkeep.service")
    booted("rm", "-rf", STORE, DROP_IN)


@pytest.fixture
def service(host: Container) -> Container:
    host("systemctl", "start", "perfkeep")
    return host


def install(host: Container, program: Path, path: str) -> str:
    """As a program that only the user nobody can read."""
    host.path("/run/program").write_bytes(program.read_bytes())
    host("install", "-D", "-m", "0700", "-o", "nobody", "/run/program", path)
    return path


def is_whole_and_named(sample: Sample) -> bool:
    return "main" in sample.symbols and any(s.startswith("function_") for s in sample.symbols)


def states(host: Container) -> dict[str, str]:
    return {session["name"]: session["state"] for session in host.status()["sessions"]}


def wait_for_restart(host: Container, old_pid: str) -> None:
    wait_for(lambda: host.show("MainPID") not in ("0", old_pid), "a new daemon")
    wait_for(lambda: host.show("ActiveState") == "active", "its start")
    assert states(host)["default"] == "recording"


def processes(host: Container) -> dict[str, Any]:
    """The fields of /proc/PID/status for each of the service's processes, by name."""
    members = host("cat", f"/sys/fs/cgroup{host.show('ControlGroup')}/cgroup.procs").stdout
    texts = [host("cat", f"/proc/{pid}/status").stdout for pid in members.split()]
    tables = [dict(re.findall(r"(?m)^(\w+):\t(.*)", text)) for text in texts]
    return {table["Name"]: table for table in tables}


def test_units_are_valid_and_hardened(host: Container) -> None:
    verdict = host("systemd-analyze", "verify", "--man=no", "perfkeep.service", "perfkeep.socket")
    assert "perfkeep" not in verdict.stderr
    host("systemd-analyze", "security", "--offline=yes", "--threshold=35", "perfkeep.service")


def test_a_client_activates_the_service(host: Container) -> None:
    assert host.show("ActiveState") == "inactive"
    assert host.status()["daemon"]["problems"] == []
    wait_for(lambda: host.show("ActiveState") == "active", "readiness")
    assert host.show("StatusText") == "default: recording"
    host("perfkeep", "pause", "default")
    wait_for(lambda: host.show("StatusText") == "default: paused", "the new status")

    host("systemctl", "stop", "perfkeep.service")
    assert host.show("Result") == "success"
    assert "default" in states(host)


def test_only_the_opener_holds_cap_sys_admin(service: Container) -> None:
    family = processes(service)
    assert family.keys() == {"perfkeepd", "pk-opener"}
    assert int(family["pk-opener"]["CapPrm"], 16) == CAP_SYS_ADMIN | CAP_SYSLOG
    for kind in "CapPrm", "CapEff", "CapInh", "CapAmb":
        assert not int(family["perfkeepd"][kind], 16) & CAP_SYS_ADMIN
    uid = service("id", "-u", "perfkeep").stdout.strip()
    assert all(set(member["Uid"].split()) == {uid} for member in family.values())


def test_other_users_programs_are_named(service: Container, workload: Path) -> None:
    at_home = install(service, workload, "/home/nobody/at_home")
    in_tmp = install(service, workload, "/tmp/in_tmp")
    sandboxed = install(service, workload, "/opt/original")
    for program in at_home, in_tmp:
        service(*NOBODY, "--clear-groups", program, 0.4)
    in_private_mount = f"mount -t tmpfs none /home && cp {sandboxed} /home/contained && $0 $@"
    service("unshare", "-m", "sh", "-c", in_private_mount, "/home/contained", 0.4)

    samples = service.samples("default")
    for name in "at_home", "in_tmp", "contained":
        own = [sample for sample in samples if sample.comm == name]
        assert sum(map(is_whole_and_named, own)) > len(own) / 2, name


@pytest.fixture
def tracefs(booted: Container) -> Iterator[None]:
    """systemd mounts it on a host, but not in a container."""
    booted("mount", "-t", "tracefs", "tracefs", "/sys/kernel/tracing")
    yield
    booted("umount", "/sys/kernel/tracing")


@pytest.mark.usefixtures("tracefs")
@pytest.mark.parametrize("shape", ["altstack", "unwritten 51200"])
def test_gaps_in_stack_copies_are_mended(service: Container, shape: str, tmp_path: Path) -> None:
    program = install(service, compile_workload("stack_shapes", tmp_path / "built"), "/opt/shapes")
    as_nobody = (*NOBODY, "--clear-groups", "env", "BURN_MS=700")

    def reaches_main() -> bool:
        service(*as_nobody, program, *shape.split())
        return any({"spin", "main"} <= set(each.symbols) for each in service.samples("default"))

    wait_for(reaches_main, "a whole stack")


def test_kernel_frames_are_named(service: Container) -> None:
    service("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100")
    stacks = [sample.symbols for sample in service.samples("default") if sample.comm == "dd"]
    assert any("vfs_read" in stack for stack in stacks)


def test_processes_outside_the_pid_namespace_are_labelled(
    service: Container, workload: Path
) -> None:
    with background(workload, 0.4) as outsider:
        outsider.wait()
    samples = service.samples("default")
    assert {sample.comm for sample in samples if sample.pid == 0} == {"[outside]"}
    assert workload.name not in {sample.comm for sample in samples}
    assert re.search(r"limited +pid-namespace", service("perfkeep", "doctor").stdout)


def test_a_unit_is_followed_across_its_restart(service: Container, workload: Path) -> None:
    program = install(service, workload, "/opt/worker")
    unit = f"[Service]\nType=oneshot\nRemainAfterExit=yes\nUser=nobody\nExecStart={program} 0.3\n"
    service.path("/etc/systemd/system/worker.service").write_text(unit)
    service("perfkeep", "start", "worker", "--unit", "worker.service")
    pids = set()
    for _ in range(2):
        service("systemctl", "restart", "worker")
        pids.add(int(service.show("ExecMainPID", "worker.service")))
        service(program, 0.1)
    samples = service.samples("worker")
    assert {sample.pid for sample in samples} == pids
    assert {sample.pid for sample in samples if is_whole_and_named(sample)} == pids


def test_reload(service: Container) -> None:
    pid = service.show("MainPID")
    service.path(DROP_IN).write_text("[session extra]\nfrequency = 19\n")
    service("systemctl", "reload", "perfkeep")
    assert states(service) == {"default": "recording", "extra": "recording"}

    service.path(DROP_IN).write_text("[session extra]\nfrequncy = 29\n")
    service("systemctl", "reload", "perfkeep", status=1)
    assert states(service) == {"default": "recording", "extra": "recording"}
    assert service.show("MainPID") == pid
    errors = service.journal("SYSLOG_IDENTIFIER=perfkeepd", "PRIORITY=3", "ERRNO=22")
    assert f"{DROP_IN}:2" in errors[-1]["MESSAGE"]


def test_a_bad_file_at_start_fails_clients_until_it_is_mended(host: Container) -> None:
    host.path(DROP_IN).write_text("[session extra\n")
    assert "no answer" in host("perfkeep", "status", status=1).stderr
    host("rm", DROP_IN)
    wait_for_restart(host, "0")


def test_the_journal_can_be_searched_by_session(service: Container) -> None:
    service("perfkeep", "start", "searched")
    (entry,) = service.journal("PERFKEEP_SESSION=searched", "PRIORITY=6")
    assert entry["MESSAGE"].startswith("searched: recording cpu-clock")


@pytest.mark.parametrize("victim", ["perfkeepd", "pk-opener"])
def test_restart_after_sigkill(service: Container, victim: str) -> None:
    service("perfkeep", "start", "typed")
    before = processes(service)
    service("sh", "-c", f"kill -KILL {before[victim]['Pid']}")
    wait_for_restart(service, before["perfkeepd"]["Pid"])
    assert states(service)["typed"] == "recording"
    assert processes(service)["pk-opener"]["Pid"] != before["pk-opener"]["Pid"]


@pytest.mark.parametrize(
    "thread, overwrite", [("perfkeepd", "no"), ("pk-drain", "no"), ("pk-drain", "yes")]
)
def test_restart_after_one_thread_hangs(
    host: Container, thread: str, overwrite: str, tmp_path: Path
) -> None:
    host.path(DROP_IN).parent.mkdir(exist_ok=True)
    host.path(DROP_IN).write_text(f"[session default]\noverwrite = {overwrite}\n")
    freezer = compile_workload("freeze_thread", tmp_path / "freezer")
    program = install(host, freezer, "/opt/freezer")
    override(host, "WatchdogSec=2")
    host("systemctl", "start", "perfkeep")
    pid = host.show("MainPID")
    threads = host("sh", "-c", f"grep -lx {thread} /proc/{pid}/task/*/comm").stdout.split()
    host(program, min(int(Path(path).parent.name) for path in threads))
    wait_for_restart(host, pid)
    assert host.journal("UNIT=perfkeep.service", "-n1", "--grep=Failed")[0]["UNIT_RESULT"] == (
        "watchdog"
    )


def test_restart_after_the_store_is_removed(host: Container) -> None:
    override(host, "WatchdogSec=4")
    host("systemctl", "start", "perfkeep")
    pid = host.show("MainPID")
    wait_for(lambda: host("rm", "-r", STORE, status=None).returncode == 0, "the removal")
    wait_for_restart(host, pid)
    host("perfkeep", "rotate", "default")
    assert list(host.path(STORE).glob("sessions/default/*.perf.data"))


def test_only_root_and_the_group_have_access(service: Container) -> None:
    # An idle host gives no samples, and top fails without any.
    service("timeout", "0.3", "sh", "-c", "while :; do :; done", status=124)
    wait_for(lambda: service.samples("default"), "something for top to show")
    for command in "status", "top", "segments":
        refusal = service(*NOBODY, "--clear-groups", "perfkeep", command, status=1)
        assert "Permission denied" in refusal.stderr
        service(*NOBODY, "--groups=perfkeep", "perfkeep", command)
    control = service.path("/run/perfkeep/control")
    for path in control, service.path(STORE), *service.path(STORE).rglob("*"):
        assert path.is_symlink() or not path.stat().st_mode & stat.S_IRWXO, path


def test_hardening_that_costs_names_is_reported(host: Container) -> None:
    override(host, "ProtectKernelLogs=yes")
    host("systemctl", "start", "perfkeep")
    assert "kernel frames get no names" in host.show("StatusText")
    report = json.loads(host("perfkeep", "doctor", "--json", status=1).stdout)
    (missing,) = [finding for finding in report["findings"] if finding["result"] == "missing"]
    assert "ProtectKernelLogs" in missing["remedy"]
