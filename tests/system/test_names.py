# SPDX-License-Identifier: LGPL-2.1-or-later
"""Frames get the names of the build that ran, as stock perf reads them."""

import os
import shutil
import signal
import stat
import struct
from pathlib import Path
from typing import Callable

import pytest

from harness.daemon import Daemon
from harness.names import Recorder, assert_named, leaves, let_run, started
from harness.perf import Perf
from harness.programs import PERFKEEP, compile_workload, run
from harness.stacks import Stack

pytestmark = pytest.mark.root

FIXED_ID = "-Wl,--build-id=0x" + "12345678" * 5
# The recorder then has to find files by their paths.
WITHOUT_MAP_FILES = ("setpriv", "--bounding-set=-sys_admin,-checkpoint_restore")
Build = Callable[..., Path]


@pytest.fixture
def build(tmp_path: Path) -> Build:
    """Gives tmp_path/NAME, which spins in a function of that name."""
    return lambda name, *flags: compile_workload(
        "named_build", tmp_path / name, f"-DNAME={name}", *flags
    )


@pytest.fixture
def session(tmp_path: Path) -> Recorder:
    return Recorder(tmp_path, daemon=True)


@pytest.fixture(params=["daemon", "record"])
def recorder(tmp_path: Path, request: pytest.FixtureRequest) -> Recorder:
    """The store's archive and perf's own cache are filled in different ways."""
    return Recorder(tmp_path, daemon=request.param == "daemon")


def split_debug_file(program: Path, debug: Path) -> None:
    debug.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", program, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)


@pytest.mark.parametrize("deploy", [os.rename, shutil.copy])
@pytest.mark.parametrize("flag", ["-Wl,--build-id", "-Wl,--build-id=none", FIXED_ID])
def test_a_deploy_replaces_the_binary(
    recorder: Recorder, build: Build, deploy: Callable[[Path, Path], object], flag: str
) -> None:
    app, second, third = build("first", flag), build("other", flag), build("third", flag)
    with recorder.watching():
        run(app, "first", 80)
        deploy(second, app)
        run(app, "other", 80)
    deploy(third, app)
    assert_named(recorder.samples(), "first", "other")


def test_deploys_amid_a_storm_of_execs(recorder: Recorder, build: Build, tmp_path: Path) -> None:
    """While only familiar programs start, the recorder looks at their mappings less often."""
    script = """
        for name in first other first other; do
            for i in $(seq 150); do /bin/true; done
            cp $name app && ./app $name 100
        done
    """
    build("first")
    build("other")
    recorder.record("sh", "-ec", script, cwd=tmp_path)
    assert_named(recorder.samples(), "first", "other")


def test_a_running_binary_was_deleted(recorder: Recorder, build: Build) -> None:
    program = build("deleted")
    with started(program, "deleted", 0) as process:
        program.unlink()
        build("impostor").rename(program)
        with recorder.watching(process.pid):
            let_run(process.pid)
    assert_named(recorder.samples(), "deleted")


@pytest.mark.parametrize("milliseconds, count", [(100, 1), (20, 8)])
def test_containers_exit_before_the_report(
    recorder: Recorder, build: Build, tmp_path: Path, milliseconds: int, count: int
) -> None:
    inside, directory = build("inside"), tmp_path / "bin"
    directory.mkdir()
    build("onhost").rename(directory / "app")
    script = f"mount -t tmpfs none $1 && cp $2 $1/app && exec $1/app inside {milliseconds}"
    with recorder.watching():
        for _ in range(count):
            run("unshare", "--mount", "sh", "-c", script, "sh", directory, inside)
    inside.unlink()
    samples = recorder.samples()
    assert "onhost" not in leaves(samples, "inside")
    # Of many short lives, a loaded machine may miss some.
    assert_named(samples, "inside", share=0.8 if count == 1 else 0.4)


@pytest.mark.parametrize("survivor", [True, False])
def test_a_container_process_that_is_gone_when_it_is_heard_of(
    daemon: Daemon, build: Build, tmp_path: Path, survivor: bool
) -> None:
    """A later process with the same file makes up for it. Without one, the miss is counted."""
    program, directory = build("early"), tmp_path / "bin"
    directory.mkdir()
    script = "mount -t tmpfs none $1; cp $2 $1/app; $1/app early 80 >/dev/null; exec $3 late 0"
    last = directory / "app" if survivor else build("late")
    daemon("start", "test", "-F199", "-m8M", "-p", os.getpid())
    daemon.process.send_signal(signal.SIGSTOP)
    with started("unshare", "--mount", "sh", "-ec", script, "sh", directory, program, last):
        daemon.process.send_signal(signal.SIGCONT)
        daemon("pause", "test")

    samples = daemon.perf.samples(*daemon.segments("test"))
    if survivor:
        assert_named(samples, "early")
        assert all("main" in s.symbols for s in samples if s.symbols[:1] == ["early"])
    else:
        assert "early" not in leaves(samples, "early")
        assert daemon.status("test")["unnamed"] >= leaves(samples, "early")["[unknown]"] > 0


@pytest.mark.parametrize("privileged", [True, False])
@pytest.mark.parametrize("file_system", ["overlay", "btrfs"])
def test_file_systems_that_report_other_devices(
    build: Build, tmp_path: Path, file_system: str, privileged: bool
) -> None:
    """stat() and perf's records disagree about these. The overlay's layers lie on two devices."""
    mounts = {
        "overlay": "mount -t tmpfs none top; mkdir top/upper top/work; "
        "mount -t overlay none -o lowerdir=lower,upperdir=top/upper,workdir=top/work mnt",
        "btrfs": "truncate -s 128M disk; mkfs.btrfs -q -r lower disk; mount -o loop disk mnt",
    }
    for name in ("lower", "top", "mnt"):
        (tmp_path / name).mkdir()
    build("below").rename(tmp_path / "lower/below")
    build("above")
    mounted = ("unshare", "--mount", "sh", "-ec", f'{mounts[file_system]}; mv above mnt; "$@"', "-")
    recorder = Recorder(tmp_path, daemon=False)
    recorder.record(
        *("sh", "-c", "mnt/below below 80; mnt/above above 80"),
        wrapper=mounted if privileged else mounted + WITHOUT_MAP_FILES,
        cwd=tmp_path,
    )
    assert_named(recorder.samples(), "below", "above")


def test_a_chroot_has_its_own_debug_files(session: Recorder, build: Build, tmp_path: Path) -> None:
    root, program = tmp_path / "root", build("jailed", "-static", FIXED_ID)
    split_debug_file(program, root / "debug/real")
    link = root / f"usr/lib/debug/.build-id/12/{('12345678' * 5)[2:]}.debug"
    link.parent.mkdir(parents=True)
    link.symlink_to("/debug/real")
    program.rename(root / "app")
    with session.watching():
        run("chroot", root, "/app", "jailed", 100)
    shutil.rmtree(root)
    assert_named(session.samples(), "jailed")


def test_an_exec_reuses_the_addresses(session: Recorder, build: Build) -> None:
    before, later = build("before"), build("behind")
    with session.watching():
        run("setarch", "-R", before, "before", 80, later, "behind", 80)
    assert_named(session.samples(), "before", "behind")


def test_a_pid_is_reused(build: Build, tmp_path: Path) -> None:
    """In a pid namespace, where the next number can be chosen."""
    recorder = Recorder(tmp_path, daemon=False)
    again = "echo 99 > /proc/sys/kernel/ns_last_pid; setarch -R $1 ${1##*/} 80; shift"
    recorder.record(
        *("sh", "-c", f"{again}; {again}", "sh", build("former"), build("latter")),
        wrapper=("unshare", "--pid", "--fork", "--mount-proc"),
    )
    samples = recorder.samples()
    assert {s.pid for s in samples if s.comm in ("former", "latter")} == {100}
    assert_named(samples, "former", "latter")


def test_ids_last_across_restarts(session: Recorder, build: Build) -> None:
    programs = [build(name, FIXED_ID) for name in ("early", "later")]
    for order in (programs, programs[::-1]):
        with session.watching():
            for program in order:
                run(program, program.name, 50)
    assert_named(session.samples(), "early", "later")
    assert [len(list(session.archive.glob(f"**/{p.name}/*/elf"))) for p in programs] == [1, 1]


def test_stripped_binaries_get_names_from_elsewhere(
    recorder: Recorder, build: Build, tmp_path: Path
) -> None:
    linked, no_id, mini = build("linked"), build("no_id", "-Wl,--build-id=none"), build("mini")
    split_debug_file(linked, tmp_path / "linked.debug")
    split_debug_file(no_id, tmp_path / ".debug/no_id.debug")
    run("objcopy", "--only-keep-debug", mini, tmp_path / "symbols")
    run("xz", tmp_path / "symbols")
    run("objcopy", "-S", "--add-section", f".gnu_debugdata={tmp_path}/symbols.xz", mini)
    with recorder.watching():
        for program in (linked, no_id, mini):
            run(program, program.name, 60)
    assert_named(recorder.samples(), "linked", "no_id", "mini")

    for file in (linked, no_id, mini, tmp_path / "linked.debug", tmp_path / ".debug/no_id.debug"):
        file.unlink()
    assert_named(recorder.samples(), "linked", "no_id", "mini")


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_plt_stubs_are_named(session: Recorder, build: Build, linker: str) -> None:
    program = build("caller", "-DCALL_LIBRARY", "-fno-builtin", f"-fuse-ld={linker}", "-s")
    with session.watching():
        run(program, "caller", 150)
    samples = session.samples()
    stubs = {name for name in leaves(samples, "caller") if "@plt" in name}
    assert all(Stack.of(s).whole for s in samples if s.symbols[:1] == ["labs@plt"])
    assert "labs@plt" in stubs and stubs <= {"labs@plt", "clock@plt", "puts@plt", "fflush@plt"}


def test_a_debug_link_cannot_steer_the_recorder(
    session: Recorder, build: Build, tmp_path: Path
) -> None:
    """Each link leads somewhere that must not be read, though a matching file may lie there."""
    root = tmp_path / "root"
    root.mkdir()
    root.chmod(0o755)
    traps: dict[str, Callable[[Path, Path], object]] = {
        "fifo": lambda link, real: os.mkfifo(link),
        "device": lambda link, real: os.mknod(link, stat.S_IFCHR | 0o666, os.makedev(1, 5)),
        "outside": lambda link, real: link.symlink_to(real),
        "above": lambda link, real: link.symlink_to(f"../{real.name}"),
        "another": lambda link, real: build("wrong", "-static", FIXED_ID, "-O0").rename(link),
        "private": lambda link, real: real.rename(link).chmod(0o600),
    }
    for name, lay_trap in traps.items():
        program, real = build(name, "-static", f"-Wl,--build-id=0x{name.encode().hex():0<40}"), (
            tmp_path / f"{name}.debug"
        )
        split_debug_file(program, real)
        lay_trap(root / real.name, real)
        os.chown(program.rename(root / name), 65534, 65534)
    with session.watching():
        for name in traps:
            run("chroot", "--userspec=65534", root, f"/{name}", name, 40)
    samples = session.samples()
    for name in traps:
        assert "[unknown]" in leaves(samples, name)
        assert not {name, "wrong"} & set(leaves(samples, name))


@pytest.mark.parametrize("forger_first", [True, False])
def test_a_user_names_only_their_own_copy(
    session: Recorder, build: Build, tmp_path: Path, forger_first: bool
) -> None:
    """Root runs three stripped builds. A user has their names, in a copy or in a debug file."""
    theirs = [build(name, f"-Wl,--build-id=0x{name.encode().hex():0<40}") for name in ("in", "by")]
    shared = [tmp_path / "shared/in", tmp_path / "shared/by"]
    shared[0].parent.mkdir()
    run("objcopy", "--strip-all", theirs[0], shared[0])
    split_debug_file(theirs[1], tmp_path / "by.debug")
    shutil.copy(theirs[1], shared[1])
    planted = build("planted")
    split_debug_file(planted, tmp_path / "planted.debug")
    for file in (*theirs, tmp_path / "by.debug", tmp_path / "planted.debug"):
        os.chown(file, 65534, 65534)

    runs = [*((p, p.name) for p in theirs), *((p, "victim") for p in (*shared, planted))]
    with session.watching():
        for program, label in runs if forger_first else runs[::-1]:
            run(program, label, 60)
    (tmp_path / "planted.debug").unlink()  # perf would follow the link by itself
    samples = session.samples()
    assert "[unknown]" in leaves(samples, "victim")
    assert not {"in", "by", "planted"} & set(leaves(samples, "victim"))
    assert_named(samples, "in", "by")


@pytest.mark.parametrize("swap", ["symlink", "rename", "fifo"])
def test_a_swapped_path_is_not_followed(build: Build, tmp_path: Path, swap: str) -> None:
    recorder = Recorder(tmp_path, daemon=False)
    program, private = build("swapped"), build("private_name")
    loader = run("sh", "-c", "ldd $0 | grep -o '/.*ld-linux[^ ]*'", program).stdout.strip()
    with started(loader, program, "swapped", 0) as process:
        program.unlink()
        if swap == "fifo":
            os.mkfifo(program)
        else:
            (os.symlink if swap == "symlink" else os.rename)(private, program)
        run(*WITHOUT_MAP_FILES, *recorder.record_command(), "-p", process.pid, "--duration=300ms")
    assert "[unknown]" in leaves(recorder.samples(), "swapped")
    assert b"private_name" not in recorder.stored_bytes()


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs a 32-bit mode")
def test_a_32_bit_program_is_named(session: Recorder, tmp_path: Path) -> None:
    program = tmp_path / "narrow"
    source = """
        .globl _start; _start: mov $200000000, %ecx
        .type narrow, @function; narrow: dec %ecx; jnz narrow; .size narrow, . - narrow
        mov $1, %eax; xor %ebx, %ebx; int $0x80
    """
    run("gcc", "-m32", "-nostdlib", "-static", "-xassembler", "-", "-o", program, input=source)
    session.record(program)
    program.unlink()
    assert_named(session.samples(), "narrow")


def test_a_damaged_binary_costs_only_its_own_names(session: Recorder, build: Build) -> None:
    damaged, sound = build("damaged"), build("sound")
    image = bytearray(damaged.read_bytes())
    (table,) = struct.unpack_from("Q", image, 40)
    image[table:] = b"\xff" * (len(image) - table)
    damaged.write_bytes(image)
    with session.watching():
        run(damaged, "damaged", 60, sound, "sound", 60)
    samples = session.samples()
    assert "[unknown]" in leaves(samples, "damaged")
    assert_named(samples, "sound")


def test_a_huge_binary_costs_little(recorder: Recorder, build: Build) -> None:
    program = build("huge")
    os.truncate(program, 1 << 30)
    with recorder.watching():
        run(program, "huge", 80)
    program.unlink()
    assert_named(recorder.samples(), "huge")
    assert sum(file.stat().st_size for file in recorder.archive.glob("**/huge/*/*")) < 1 << 20


@pytest.mark.parametrize("mode", ["dwarf", "fp"])
def test_secrets_are_in_no_stored_byte(recorder: Recorder, tmp_path: Path, mode: str) -> None:
    program = compile_workload("keep_secret", tmp_path / "keep_secret")
    secret, environment = "hunter2-on-stack", {**os.environ, "TOKEN": "in-environment"}
    options = ("--call-graph", mode, "-z0")
    recorder.record(program, f"--password={secret}", options=options, env=environment)
    assert "spin" in leaves(recorder.samples(), "keep_secret")
    stored = recorder.stored_bytes()
    assert b"keep_secret" in stored
    for part in (secret[:8], secret[8:], "in-environment"):
        assert part.encode() not in stored


def test_the_kernel_is_named_from_the_archive_and_hidden(recorder: Recorder) -> None:
    recorder.record("dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=300000")
    copies = list(recorder.archive.glob("[[]kernel.kallsyms]/*/kallsyms"))
    assert copies
    for path in recorder.archive.rglob("*"):
        assert path.is_symlink() or not path.stat().st_mode & stat.S_IRWXO, path

    script = ("script", "-i", recorder.files[0], "-G", "-F", "ip,sym")
    live = Perf()(*script, "--kallsyms", "/proc/kallsyms")
    assert "vfs_" in live
    for copy in copies:
        assert Perf()(*script, "--kallsyms", copy) == live


def test_perf_annotates_as_well_after_a_recording(build: Build, tmp_path: Path) -> None:
    program, data = build("annotated", "-g"), tmp_path / "own.data"
    run(PERFKEEP, "record", "-F999", "-o", tmp_path / "ours.data", "--", program, "x", 50)
    run("perf", "record", "-e", "cpu-clock", "-o", data, "--", program, "x", 50)
    shutil.copy(build("overwriter"), program)
    for file in (data, tmp_path / "ours.data"):
        assert "total += i" in Perf()("annotate", "--stdio", "-i", file, "annotated")
