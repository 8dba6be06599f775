# SPDX-License-Identifier: LGPL-2.1-or-later
"""The tree on other architectures, under qemu-user.

Debian 12 has a compiler and a C library for sparc64, but none of the other libraries. So the tree
is compiled for it and not linked, and s390x stands in for it at run time: it is big-endian too, and
the compiler is told to trap on the unaligned accesses on which SPARC does. Whoever has libraries
for sparc64 names their root in $PERFKEEP_SPARC64_SYSROOT, and some tests are then linked and run.
"""

import json
import os
import re
import struct
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness.debian import sysroot
from harness.perf import Perf
from harness.programs import PERFKEEP, SOURCE, run

BUILD_PATIENCE_S = 1800
STRICT_ALIGNMENT = "-fsanitize=alignment -fsanitize-undefined-trap-on-error"
EM_SPARCV9 = 43
# These need system calls that qemu-user 7.2 does not have.
NOT_EMULATED = {
    "test_jit_names",  # openat2()
    "test_mapped_file",  # openat2()
    "test_opener",  # perf_event_open()
    "test_stack_memory",  # a /proc/PID that describes the emulated process
}
UNIT_TESTS = sorted({path.stem for path in SOURCE.glob("tests/unit/test_*.c")} - NOT_EMULATED)
SPARC64_SYSROOT = os.environ.get("PERFKEEP_SPARC64_SYSROOT")
# The tests of the tables, the writer and the reader, and all that they link.
SPARC64_TESTS = [
    "test_base",
    "test_compressor",
    "test_counter_series",
    "test_event_syntax",
    "test_machines",
    "test_reader",
    "test_recovery",
    "test_retention",
    "test_rings",
]
SPARC64_LIBRARIES = "-ldw -ljson-c -llzma -luring -lxxhash -lz -lzstd"

needs_sparc64_libraries = pytest.mark.skipif(
    not SPARC64_SYSROOT, reason="PERFKEEP_SPARC64_SYSROOT is not set"
)


@dataclass(frozen=True)
class Build:
    directory: Path
    emulator: list[object]


def libraries(architecture: str) -> Path:
    """A sysroot with the libraries of the build set."""
    build_set = re.search(r'\[build\]="([^"]*)"', (SOURCE / "scripts/packages").read_text())
    assert build_set
    return sysroot(architecture, [name for name in build_set[1].split() if name.endswith("-dev")])


def configure(directory: Path, triplet: str, root: Path, *options: str) -> None:
    search = [*root.glob("usr/lib/*/pkgconfig"), root / "usr/share/pkgconfig"]
    run(
        SOURCE / "configure",
        f"--host={triplet}",
        "--enable-werror",
        "--disable-dependency-tracking",
        "--without-scdoc",
        "PKG_CONFIG=/usr/bin/pkg-config",
        f"PKG_CONFIG_LIBDIR={':'.join(map(str, search))}",
        *options,
        cwd=directory,
        env={**os.environ, "PKG_CONFIG_SYSROOT_DIR": str(root)},
    )


def make(directory: Path, *arguments: str) -> None:
    run(
        "make",
        "--silent",
        f"-j{os.cpu_count()}",
        "-C",
        directory,
        *arguments,
        timeout=BUILD_PATIENCE_S,
    )


@pytest.fixture(scope="module", params=["arm64", "s390x"])
def build(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Build:
    architecture: str = request.param
    machine = architecture.replace("arm64", "aarch64")
    triplet = f"{machine}-linux-gnu"
    root, directory = libraries(architecture), tmp_path_factory.mktemp(architecture)
    configure(
        directory,
        triplet,
        root,
        f"CC={triplet}-gcc --sysroot={root}",
        f"CFLAGS=-O2 {STRICT_ALIGNMENT}",
        f"LDFLAGS=-Wl,-rpath-link={root}/lib/{triplet}:{root}/usr/lib/{triplet}",
    )
    make(directory, "check", "TESTS=")
    return Build(directory, [f"qemu-{machine}", "-L", root])


@pytest.fixture(scope="module")
def sparc64_objects(tmp_path_factory: pytest.TempPathFactory) -> Path:
    # The libraries' headers for s390x have the right byte order and word size.
    root, directory = libraries("s390x"), tmp_path_factory.mktemp("sparc64")
    configure(
        directory,
        "sparc64-linux-gnu",
        root,
        f"CPPFLAGS=-idirafter {root}/usr/include -idirafter {root}/usr/include/s390x-linux-gnu",
        "ac_cv_search_cplus_demangle=-liberty",
    )
    make(directory, "check", "TESTS=", "CCLD=true")
    return directory


@pytest.fixture(scope="module")
def sparc64_build(sparc64_objects: Path) -> Build:
    assert SPARC64_SYSROOT
    search = Path(SPARC64_SYSROOT).resolve() / "usr/lib"
    make(
        sparc64_objects,
        *(f"tests/unit/{name}" for name in SPARC64_TESTS),
        f"LDFLAGS=-L{search}",
        f"DEPS_LIBS={SPARC64_LIBRARIES}",
        "CMOCKA_LIBS=-lcmocka",
        "LIBS=",
    )
    return Build(sparc64_objects, ["qemu-sparc64", "-L", "/usr/sparc64-linux-gnu"])


def check_unit_test(build: Build, name: str) -> None:
    program = build.directory / "tests/unit" / name
    result = run(*build.emulator, program, env={**os.environ, "srcdir": str(SOURCE)}, status=None)
    assert result.returncode == 0, result.stdout + result.stderr
    # The unwinder's tests stand down where it has no rules for the architecture.
    assert re.search(r"PASSED  \] [1-9]", result.stderr) or "unwind" in name


def check_that_perf_reads(build: Build, scratch: Path) -> None:
    writer = build.directory / "tests/unit/test_counter_series"
    run(*build.emulator, writer, "counts", cwd=scratch)
    lines = Perf()("script", "-F", "cpu,time,event,period", "-i", scratch / "counts").splitlines()
    assert len(lines) == 16
    assert lines[2].split() == ["[128]", "2.000000:", "2000000", "uncore_dmc_1/read_txns/:"]


@pytest.mark.parametrize("name", UNIT_TESTS)
def test_unit_tests_pass(build: Build, name: str) -> None:
    check_unit_test(build, name)


def test_tables_list_as_on_this_machine(build: Build) -> None:
    models = json.loads(run(PERFKEEP, "events", "--models", "--json").stdout)
    assert len(models) >= 12
    for model in models:
        command = ["events", "--json", "--cpu", model["Model"]]
        foreign = run(*build.emulator, build.directory / "perfkeep", *command)
        assert foreign.stdout == run(PERFKEEP, *command).stdout


def test_perf_reads_what_was_written_there(build: Build, tmp_path: Path) -> None:
    check_that_perf_reads(build, tmp_path)


def test_every_source_compiles_for_sparc64(sparc64_objects: Path) -> None:
    objects = list(sparc64_objects.rglob("*.o"))
    assert len(objects) >= len([*SOURCE.glob("lib/*/*.c"), *SOURCE.glob("client/*.c")])
    for path in objects:
        assert struct.unpack_from(">H", path.read_bytes(), 18) == (EM_SPARCV9,)


@needs_sparc64_libraries
@pytest.mark.parametrize("name", SPARC64_TESTS)
def test_unit_tests_pass_on_sparc64(sparc64_build: Build, name: str) -> None:
    check_unit_test(sparc64_build, name)


@needs_sparc64_libraries
def test_perf_reads_what_was_written_on_sparc64(sparc64_build: Build, tmp_path: Path) -> None:
    check_that_perf_reads(sparc64_build, tmp_path)
