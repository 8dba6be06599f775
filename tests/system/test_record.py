# SPDX-License-Identifier: LGPL-2.1-or-later
"""perfkeep record, read by a plain perf report."""

import os
import pty
import re
import shutil
import signal
import tempfile
from pathlib import Path
from typing import Iterator

import pytest
from harness.cgroups import cgroup, inside
from harness.perf import Perf
from harness.programs import (
    EVERY_FAULT,
    PATIENCE_S,
    PERFKEEP,
    PIPES,
    Workload,
    background,
    run,
    wait_for,
)


@pytest.fixture(autouse=True)
def in_scratch(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def touches(file: str = "perf.data") -> int:
    return sum(sample.symbols[:1] == ["touch"] for sample in Perf().samples(Path(file)))


@pytest.mark.parametrize("options", [[], ["-z0"], ["-z9"], ["--call-graph", "none"], ["-m", "8M"]])
def test_a_command_and_its_children(workload: Workload, options: list[str]) -> None:
    script = f"{workload('faults')} 3000; {workload('faults')} 2000"
    summary = run(PERFKEEP, "record", *EVERY_FAULT, *options, "--", "sh", "-c", script).stderr
    report = run("perf", "report", "--stdio", "--no-children", "-g", "none", "-n").stdout
    assert re.search(r" 5000\s+faults\s+faults\s+\[\.\] touch", report)
    assert f"{Perf().count(Path('perf.data'))} samples, 0 lost" in summary


@pytest.mark.parametrize(
    "command, status",
    [
        (["true"], 0),
        (["sh", "-c", "exit 42"], 42),
        (["sh", "-c", "kill -USR1 $$"], 128 + signal.SIGUSR1),
        (["no-such-program"], 127),
        (["/dev/null"], 126),
    ],
)
def test_the_exit_status_is_the_commands(command: list[str], status: int) -> None:
    run(PERFKEEP, "record", "--", *command, status=status)


def test_the_command_starts_as_it_would_alone() -> None:
    probe = ["sh", "-c", "ulimit -Sn; grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd"]
    limited = ["prlimit", "--nofile=512:"]
    assert run(*limited, PERFKEEP, "record", *probe).stdout == run(*limited, *probe).stdout


def test_a_signal_is_passed_on_and_the_file_sealed(workload: Workload) -> None:
    argv = [PERFKEEP, "record", *EVERY_FAULT, workload("many_threads"), 7]
    with background(*argv, **PIPES) as recorder:
        assert recorder.stdin and recorder.stdout and recorder.stdout.readline()
        print(file=recorder.stdin, flush=True)
        recorder.stdout.readline()
        recorder.terminate()
        assert recorder.wait(PATIENCE_S) == 128 + signal.SIGTERM
    assert touches() == 7


def test_two_thousand_threads_within_1024_descriptors(workload: Workload) -> None:
    with background(workload("many_threads"), 2000, **PIPES) as threads:
        assert threads.stdout and threads.stdout.readline()
        argv = [PERFKEEP, "record", *EVERY_FAULT, "-p", f"{threads.pid},{threads.pid}"]
        with background("prlimit", "--nofile=1024", *argv) as recorder:
            wait_for(Path("perf.data").exists, "the recording")
            # The file may come a moment before the events are enabled.
            wait_for(lambda: is_waiting(recorder.pid), "the start")
            threads.communicate("\n", timeout=PATIENCE_S)
            assert recorder.wait(PATIENCE_S) == 0  # since its process has gone
    assert touches() == 2000


def is_waiting(pid: int) -> bool:
    return "poll" in Path(f"/proc/{pid}/wchan").read_text()


@pytest.mark.root
def test_chosen_cpus(workload: Workload) -> None:
    first, *_, last = sorted(os.sched_getaffinity(0))
    faults = workload("faults")
    script = f"taskset -c {first} {faults} 100; taskset -c {last} {faults} 2000"
    run(PERFKEEP, "record", *EVERY_FAULT, "-C", last, "sh", "-c", script)
    assert set(Perf()("script", "-G", "-F", "cpu").split()) == {f"[{last:03}]"}
    assert touches() >= 2000


@pytest.mark.root
@pytest.mark.parametrize("names", ["{0}", "{0}/inner,{0},{0}/,{0}/inner"])
def test_a_cgroup_is_sampled_once(workload: Workload, names: str) -> None:
    faults = workload("faults")
    with cgroup() as group, cgroup("/inner") as inner:
        command = ["sh", "-c", f'{faults} 100; "$@" {faults} 2000', "-", *inside(inner)]
        run(PERFKEEP, "record", *EVERY_FAULT, "-G", names.format(group.name), *command)
    assert touches() == 2000


@pytest.mark.root
def test_the_whole_host_for_a_time(workload: Workload) -> None:
    with background(workload("split"), 1000) as bystander:
        run(PERFKEEP, "record", "-a", "-F", 999, "--duration", "500ms", "-o", "host.data")
    samples = Perf().samples(Path("host.data"))
    assert any(sample.pid == bystander.pid and "main" in sample.symbols for sample in samples)


def test_a_hostile_thread_name_stays_text(workload: Workload) -> None:
    name, shown = os.fsdecode(b"a) b;\nc\xff\033[2J\033\033"), r"a) b;\x0ac\xff\x1b[2J\x1b\x1b"
    run(PERFKEEP, "record", *EVERY_FAULT, workload("many_threads"), 3, name, input="\n")
    samples = Perf().samples(Path("perf.data"))
    assert [sample.comm for sample in samples if sample.symbols[:1] == ["touch"]] == [shown] * 3
    assert shown in run(PERFKEEP, "top", "--by", "thread", "perf.data").stdout


def test_an_earlier_file_is_kept(workload: Workload) -> None:
    for count in (10, 20):
        run(PERFKEEP, "record", *EVERY_FAULT, workload("faults"), count)
    assert (touches("perf.data.old"), touches("perf.data")) == (10, 20)
    assert Path("perf.data").stat().st_mode & 0o077 == 0


def test_rotation_stamps_the_files(workload: Workload) -> None:
    run(PERFKEEP, "record", *EVERY_FAULT, "--switch-output=200K", workload("faults"), 10000)
    counts = [touches(file.name) for file in Path().glob("perf.data.2*")]
    assert len(counts) >= 3 and sum(counts) == 10000


def test_a_full_file_keeps_what_was_committed(workload: Workload) -> None:
    argv = [PERFKEEP, "record", "-z0", "-e", "page-faults:u", "-c", 1, workload("faults"), 100000]
    assert "File too large" in run("prlimit", "--fsize=3000000", *argv, status=1).stderr
    assert 0 < touches() < 100000


def test_progress_shows_on_a_terminal_only() -> None:
    terminal, other_end = pty.openpty()
    with background(PERFKEEP, "record", "cat", stderr=other_end, **PIPES) as recorder:
        os.close(other_end)
        assert re.search(rb"recording, \d+ samples, 0 lost", read_until(terminal, b" lost"))
        recorder.communicate(timeout=PATIENCE_S)
    os.close(terminal)
    assert "\r" not in run(PERFKEEP, "record", "sleep", 0.6).stderr


def read_until(fd: int, text: bytes) -> bytes:
    seen = b""
    while text not in seen:
        seen += os.read(fd, 4096)
    return seen


def test_the_frequency_is_clamped_and_that_is_said() -> None:
    limit = int(Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text())
    assert f"clamped to {limit} Hz" in run(PERFKEEP, "record", "-F", 2 * limit, "true").stderr
    assert f"sample_freq }}: {limit}," in Perf()("evlist", "-v")


@pytest.mark.parametrize(
    "options, status, message",
    [
        (["-F", "fast"], 2, 'frequency "fast": expected samples per second'),
        (["-F", 99, "-c", 1], 2, "not both"),
        (["--rotate", "soon"], 2, "expected a time"),
        (["--bogus"], 2, "unknown option --bogus"),
        (["-p", 2**22 + 1], 1, "there is no process"),
        (["-C", 8191], 1, "there is no CPU 8191"),
        (["-G", "no-such-group"], 1, 'cannot open the cgroup "no-such-group"'),
        (["-o", "/dev/null"], 1, "must be a regular file"),
        (["-o", "absent/file"], 1, "cannot write to absent"),
    ],
)
def test_bad_options_run_nothing(options: list[object], status: int, message: str) -> None:
    assert message in run(PERFKEEP, "record", *options, "touch", "ran", status=status).stderr
    assert not Path("ran").exists() and not Path("perf.data").exists()


def test_a_missing_pmu_is_named() -> None:
    result = run(PERFKEEP, "record", "-e", "cycles", "true", status=None)
    has_pmu = "not supported" not in run("perf", "stat", "-e", "cycles", "true").stderr
    assert result.returncode == 0 if has_pmu else "no hardware PMU" in result.stderr


def test_a_forbidden_system_call_is_named(workload: Workload) -> None:
    result = run(workload("without_call"), "perf", PERFKEEP, "record", "true", status=1)
    assert "perf_event_open() is forbidden" in result.stderr and "container" in result.stderr


@pytest.mark.root
class TestUnprivileged:
    @pytest.fixture
    def record(self, monkeypatch: pytest.MonkeyPatch) -> Iterator[list[object]]:
        """The command as a user who has no other rings, in a directory that is open to them."""
        with tempfile.TemporaryDirectory() as directory:
            os.chmod(directory, 0o777)
            monkeypatch.chdir(directory)
            monkeypatch.setenv("HOME", directory)
            user = ["setpriv", f"--reuid={2**30 + os.getpid()}", "--regid=65534", "--clear-groups"]
            yield [*user, shutil.copy(PERFKEEP, directory), "record"]

    def test_own_processes(self, record: list[object], workload: Workload) -> None:
        run(*record, "-F", 999, workload("split"), 0.2)
        stacks = [sample.symbols for sample in Perf().samples(Path("perf.data"))]
        assert sum(stack[:2] == ["major", "main"] for stack in stacks) > 50

    def test_the_whole_host_is_refused(self, record: list[object]) -> None:
        message = run(*record, "-a", "true", status=1).stderr
        assert "kernel.perf_event_paranoid is" in message and "grant CAP_" in message

    def test_another_users_process_is_refused(self, record: list[object]) -> None:
        assert "another user's" in run(*record, "-p", os.getpid(), "true", status=1).stderr

    def test_rings_shrink_to_the_allowance(self, record: list[object], workload: Workload) -> None:
        argv = [*record, *EVERY_FAULT, workload("faults"), 500]
        assert "rings are smaller" in run("prlimit", "--memlock=0", *argv).stderr
        assert touches() == 500

    def test_no_allowance_left_is_named(self, record: list[object]) -> None:
        """Each recording runs the next, until their rings have used it up."""
        nested = [*record, "-q", *record[-2:] * 12, "true"]
        message = run("prlimit", "--memlock=0", *nested, status=1).stderr
        assert "locked-memory limit" in message and "CAP_IPC_LOCK" in message
