# SPDX-License-Identifier: LGPL-2.1-or-later
"""Newer versions of perf name frames from the archive alone, once the binaries are gone."""

import os
from pathlib import Path

import pytest
from harness.debian import sysroot
from harness.names import Recorder, assert_named, leaves
from harness.perf import Perf
from harness.programs import compile_workload, run
from interop.test_other_readers import PACKAGES, unpacked

pytestmark = pytest.mark.root

BUILDS: dict[str, list[str]] = {
    "pie": [],
    "fixed": ["-no-pie"],
    "lld": ["-fuse-ld=lld"],
    "no_id": ["-Wl,--build-id=none"],
    "huge": [],
    "stubs": ["-DCALL_LIBRARY", "-fno-builtin", "-s"],
    "vdso": ["-DCALL_VDSO"],
}


@pytest.mark.parametrize("daemon", [True, False], ids=["daemon", "record"])
def test_a_newer_perf_names_what_is_gone(tmp_path: Path, daemon: bool) -> None:
    recorder = Recorder(tmp_path, daemon)
    programs = [
        compile_workload("named_build", tmp_path / name, f"-DNAME={name}", *flags)
        for name, flags in BUILDS.items()
    ]
    os.truncate(tmp_path / "huge", 1 << 30)
    toy_jit = compile_workload("toy_jit", tmp_path / "toy_jit", "-O0")
    with recorder.watching():
        for program in programs:
            run(program, program.name, 150)
        run(toy_jit, "append", 200, "first", "second")
    for program in (*programs, toy_jit):
        program.unlink()

    for suite, packages in PACKAGES.items():
        command = unpacked(sysroot("amd64", packages, suite), "usr/bin/perf")
        samples = Perf(recorder.archive, command).samples(*recorder.files)

        assert_named(samples, "pie", "fixed", "lld", "no_id", "huge")
        assert_named(samples, "first", "second", share=0.5)
        assert "labs@plt" in leaves(samples, "stubs")
        assert {"__vdso_clock_gettime", "clock_gettime"} & {
            s.symbols[0] for s in samples if s.frames and s.frames[0].file == "[vdso]"
        }
        assert any(s.symbols[:2] == ["pie", "main"] and s.symbols[-1] == "_start" for s in samples)
