# SPDX-License-Identifier: LGPL-2.1-or-later
"""The three ways to install, and the package on Debian's own kernel."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import Any

import pytest

from harness.perf import Perf, Sample
from harness.programs import BUILD, SOURCE, compile_workload, run
from harness.qemu import NEWER_KERNEL, SETUP_PATIENCE_S, run_in_guest

pytestmark = pytest.mark.root


def build_step(*argv: object, cwd: Path, **variables: str) -> None:
    run(*argv, cwd=cwd, env=os.environ | variables, timeout=SETUP_PATIENCE_S)


def unpack(tarball: Path, directory: Path) -> Path:
    run("tar", "-xf", tarball, "-C", directory)
    return directory / tarball.name.removesuffix(".tar.xz")


def is_named(sample: Sample) -> bool:
    return "main" in sample.symbols and any(s.startswith("function_") for s in sample.symbols)


@pytest.fixture(scope="module")
def tarball() -> Path:
    build_step("make", "dist", cwd=BUILD)
    return max(BUILD.glob("perfkeep-*.tar.xz"), key=os.path.getmtime)


@pytest.fixture(scope="module")
def package(tarball: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    directory = tmp_path_factory.mktemp("package")
    source = unpack(tarball, directory)
    build_step("dpkg-buildpackage", "--no-sign", cwd=source, DEB_BUILD_OPTIONS="nocheck")
    (deb,) = directory.glob("perfkeep_*.deb")
    return deb


@pytest.fixture(scope="module")
def guest(package: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    share = tmp_path_factory.mktemp("guest")
    shutil.copy(package, share / "perfkeep.deb")
    compile_workload("call_paths", share / "call_paths")
    run_in_guest((SOURCE / "tests/interop/package_life.sh").read_text(), share)
    return share


def stored_samples(guest: Path, session: str, comm: str) -> list[Sample]:
    segments = sorted(guest.glob(f"store/sessions/{session}/*.perf.data"))
    samples = Perf(guest / "store/symbols").samples(*segments)
    return [sample for sample in samples if sample.comm == comm]


def sessions(status: Path) -> dict[str, Any]:
    return {session["name"]: session for session in json.loads(status.read_text())["sessions"]}


def install_and_record(source: Path, directory: Path) -> None:
    prefix, data = directory / "prefix", directory / "perf.data"
    build_step(source / "configure", f"--prefix={prefix}", "CFLAGS=-O0", cwd=source)
    build_step("make", f"-j{os.cpu_count()}", "install", cwd=source)
    shutil.rmtree(source)

    unit = (prefix / "lib/systemd/system/perfkeep.service").read_text()
    (command,) = re.findall(r"(?m)^ExecStart=(.*)", unit)
    assert "[session default]" in run(*command.split(), "--check").stdout
    workload = compile_workload("call_paths", directory / "call_paths")
    run(prefix / "bin/perfkeep", "record", "-o", data, "--", workload, 0.5)
    assert any(map(is_named, Perf().samples(data)))


def test_the_tarball_installs_and_records(tarball: Path, tmp_path: Path) -> None:
    install_and_record(unpack(tarball, tmp_path), tmp_path)


def test_a_clone_installs_and_records(tmp_path: Path) -> None:
    run("git", "clone", SOURCE.as_uri(), tmp_path / "clone")
    build_step("autoreconf", "--install", cwd=tmp_path / "clone")
    install_and_record(tmp_path / "clone", tmp_path)


def test_the_package_passes_lintian(package: Path) -> None:
    (changes,) = package.parent.glob("*.changes")
    build_step("lintian", "--allow-root", "--fail-on", "error,warning", changes, cwd=package.parent)


def test_the_package_records_at_the_kernels_defaults(guest: Path) -> None:
    assert (guest / "paranoid.txt").read_text() == "3\n"
    findings = json.loads((guest / "doctor.json").read_text())["findings"]
    assert {f["name"] for f in findings if f["result"] != "ok"} <= {"hardware-events"}
    assert re.search(r"pk-drain +-10", (guest / "threads.txt").read_text())
    assert any(map(is_named, stored_samples(guest, "default", "first")))


@pytest.mark.parametrize(
    "session, comm",
    [("default", "after_absence"), ("default", "after_blink"), ("late", "late_cpu")],
)
def test_a_cpu_that_returns_is_sampled(guest: Path, session: str, comm: str) -> None:
    assert any(map(is_named, stored_samples(guest, session, comm)))


def test_a_module_loaded_later_is_named(guest: Path) -> None:
    assert "brd_submit_bio" in (guest / "dd.folded").read_text()
    assert any("brd_submit_bio" in s.symbols for s in stored_samples(guest, "default", "dd"))


def test_doctor_reports_a_hung_daemon(guest: Path) -> None:
    assert re.search(r"missing +daemon +no answer", (guest / "doctor-of-hung.txt").read_text())


def test_a_frozen_disk_is_no_hang(guest: Path) -> None:
    before, after = (guest / "pids.txt").read_text().split()
    assert before == after != "0"


@pytest.mark.parametrize("event", ["upgrade", "reboot"])
def test_sessions_come_back(guest: Path, event: str) -> None:
    found = sessions(guest / f"status-after-{event}.json")
    assert found["default"]["state"] == found["typed"]["state"] == "recording"


def test_a_purge_leaves_nothing(guest: Path) -> None:
    assert (guest / "left-over.txt").read_text() == ""


def test_recording_goes_on_where_io_uring_is_denied(package: Path, tmp_path: Path) -> None:
    """Linux 6.1 does not have the sysctl."""
    shutil.copy(package, tmp_path / "perfkeep.deb")
    compile_workload("call_paths", tmp_path / "call_paths")
    script = """
        sysctl kernel.io_uring_disabled=2
        dpkg --install perfkeep.deb
        ./call_paths 1
        perfkeep rotate default
        perfkeep status --json >status.json
        cp -r /var/lib/perfkeep store
        perfkeep doctor
    """
    assert re.search(r"limited +io_uring", run_in_guest(script, tmp_path, kernel=NEWER_KERNEL))
    assert sessions(tmp_path / "status.json")["default"]["io"] == "aio"
    assert any(map(is_named, stored_samples(tmp_path, "default", "call_paths")))
