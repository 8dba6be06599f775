# SPDX-License-Identifier: LGPL-2.1-or-later
"""Names from real runtimes and another kernel, read by perf once they are gone."""

import os
import shutil
from pathlib import Path

import pytest
from harness.names import PRIVATE_TMP, Recorder
from harness.perf import Perf, Sample
from harness.programs import PEERS, compile_workload, run
from harness.qemu import run_in_guest

pytestmark = pytest.mark.root

SOURCES = Path(__file__).parent / "workloads"


@pytest.fixture(params=["daemon", "record"])
def recorder(tmp_path: Path, request: pytest.FixtureRequest) -> Recorder:
    return Recorder(tmp_path, daemon=request.param == "daemon")


def recursing(samples: list[Sample], name: str) -> list[Sample]:
    """The samples with several frames of a function. There have to be many."""
    found = [s for s in samples if sum(name in symbol for symbol in s.symbols) >= 3]
    assert len(found) >= 50, samples[len(samples) // 2].symbols
    return found


def assert_jit_frames_named(samples: list[Sample]) -> None:
    frames = [frame for sample in samples for frame in sample.frames if frame.file == "/[JIT]"]
    assert sum(frame.symbol != "[unknown]" for frame in frames) > 0.95 * len(frames)


def python_root() -> Path:
    """Debian 12's Python is too old to write a perf map."""
    root = PEERS / "python-trixie"
    if not (root / "complete").exists():
        run("rm", "-rf", root)
        PEERS.mkdir(parents=True, exist_ok=True)
        packages = ("--variant=extract", "--include=python3-minimal,base-files")
        run("mmdebstrap", *packages, "trixie", root, timeout=1800)
        (root / "complete").touch()
    return root


def test_node(recorder: Recorder) -> None:
    script = "function fibonacci(n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2) }"
    node = ("node", "--perf-basic-prof", "-e", f"{script}; fibonacci(39)")
    recorder.record(*PRIVATE_TMP, shutil.which(node[0]), *node[1:], cwd=recorder.directory)
    assert_jit_frames_named(recursing(recorder.samples(), "fibonacci"))


def test_java(recorder: Recorder) -> None:
    options = ("+PreserveFramePointer", "+UnlockDiagnosticVMOptions", "+DumpPerfMapAtExit")
    java = ("java", *(f"-XX:{option}" for option in options), "-cp", "/proc/self/fd/4", "Fibonacci")
    run("javac", "-d", recorder.directory, SOURCES / "Fibonacci.java")
    recorder.record(*PRIVATE_TMP, shutil.which("env"), *java, cwd=recorder.directory)
    assert_jit_frames_named(recursing(recorder.samples(), "Fibonacci.fibonacci"))


def test_python(recorder: Recorder) -> None:
    root = python_root()
    script = "def fibonacci(n): return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)"
    python = ("/usr/bin/python3", "-X", "perf", "-c", f"{script}\nfibonacci(32)")
    recorder.record("chroot", root, *python)
    for perf_map in root.glob("tmp/perf-*.map"):
        perf_map.unlink()
    samples = recursing(recorder.samples(), "py::fibonacci")
    assert sum("Py_BytesMain" in sample.symbols for sample in samples) > 0.9 * len(samples)


@pytest.mark.parametrize("mode", ["exe", "pie"])
@pytest.mark.parametrize("linker", ["", "-linkmode=external -extldflags=-fuse-ld=lld"])
def test_stripped_go(recorder: Recorder, mode: str, linker: str) -> None:
    program = recorder.directory / "fibonacci"
    environment = {**os.environ, "GOCACHE": str(PEERS / "go-build"), "GOTOOLCHAIN": "local"}
    flags = (f"-buildmode={mode}", f"-ldflags=-s -w {linker}")
    run("go", "build", *flags, "-o", program, SOURCES / "fibonacci.go", env=environment)
    recorder.record(program)
    program.unlink()
    assert all("main.main" in s.symbols for s in recursing(recorder.samples(), "main.fibonacci"))


def test_another_hosts_kernel_modules_and_vdso(tmp_path: Path) -> None:
    """The archive is filled in one boot, and names the next, at its other addresses."""
    compile_workload("named_build", tmp_path / "clock", "-DCALL_VDSO")
    run_in_guest(
        """
        record() {
            HOME=/root /build/perfkeep record -F499 -o $1.data -- sh -c \
                './clock clock 500; dd if=/dev/zero of=/root/file bs=512 count=20000'
        }
        [ -e first.data ] || { record first; reboot_now; }
        record second
        cp -a /root/.debug symbols
        """,
        tmp_path,
    )
    for name in ("first", "second"):
        samples = Perf(tmp_path / "symbols").samples(tmp_path / f"{name}.data")
        stacks = [" ".join(sample.symbols) for sample in samples]
        assert any("ext4_buffered_write_iter vfs_write ksys_write" in stack for stack in stacks)
        for part in ("[ext4]", "[vdso]"):
            names = [f.symbol for sample in samples for f in sample.frames if part in f.file]
            assert names and "[unknown]" not in names, part
