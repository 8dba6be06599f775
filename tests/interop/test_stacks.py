# SPDX-License-Identifier: LGPL-2.1-or-later
"""Stacks from other compilers, another C library and another architecture."""

import os
from pathlib import Path

import pytest
from harness.programs import PEERS, WORKLOADS, run
from harness.stacks import Steps, assert_equal_to_eu_stack, record_stacks, stacks_in

pytestmark = pytest.mark.root

SOURCES = Path(__file__).parent / "workloads"
REAL_HOME = Path.home()  # rustup looks there for its compilers
NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]


def build_go(output: Path, *flags: str) -> Path:
    environment = {**os.environ, "GOCACHE": str(PEERS / "go-build"), "GOTOOLCHAIN": "local"}
    run("go", "build", *flags, "-o", output, SOURCES / "stacks.go", env=environment)
    return output


def build_frame_shapes(compiler: str, output: Path, *flags: str) -> Path:
    run(compiler, "-O2", "-D_GNU_SOURCE", *flags, WORKLOADS / "frame_shapes.c", "-o", output)
    return output


@pytest.mark.parametrize("flags", ["", "-buildmode=pie", "-ldflags=-s -w -linkmode=external"])
def test_stripped_go(flags: str, tmp_path: Path) -> None:
    program = build_go(tmp_path / "stripped", "-ldflags=-s -w", *filter(None, [flags]))
    stacks = record_stacks(tmp_path, "--", program)

    callers = ("main.outer", "main.main", "runtime.main", "runtime.goexit")
    for leaf, between in ("main.leaf", ("main.middle",)), ("main.middle", ()):
        found = {(stack.symbols, stack.whole) for stack in stacks_in(stacks, leaf)}
        assert found == {((leaf, *between, *callers), True)}
    assert sum(stack.whole for stack in stacks) > 0.95 * len(stacks)


def test_go_equals_eu_stack(tmp_path: Path) -> None:
    assert_equal_to_eu_stack(tmp_path, "main.stay", build_go(tmp_path / "go"))


def test_rust_equals_eu_stack(tmp_path: Path) -> None:
    environment = {**os.environ, "HOME": str(REAL_HOME)}
    run("rustc", "-O", SOURCES / "stacks.rs", "-o", tmp_path / "rust", env=environment)
    assert_equal_to_eu_stack(tmp_path, "stay", tmp_path / "rust")


def test_musl_has_no_rules_and_gets_no_wrong_frame(tmp_path: Path) -> None:
    steps = Steps.through(build_frame_shapes("musl-gcc", tmp_path / "musl", "-static"))

    assert steps.wrong == []
    assert steps.whole > 3 * len(steps.cut)


@pytest.mark.parametrize(
    "flags",
    [[], ["-static"], ["-static", *NO_TABLES]],
    ids=["dynamic", "static", "no rules"],
)
def test_every_instruction_on_arm64(flags: list[str], tmp_path: Path) -> None:
    signed = "-mbranch-protection=standard"
    program = build_frame_shapes("aarch64-linux-gnu-gcc", tmp_path / "arm64", signed, *flags)
    socket = tmp_path / "stub"
    emulator = ["qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-L", "/usr/aarch64-linux-gnu"]
    steps = Steps.through("--remote", socket, *emulator, "-g", socket, program)

    # glibc's own rules are wrong at the lazy binder's first instruction, and at the two with which
    # a static program enters main().
    assert len({line.split()[2] for line in steps.wrong}) <= 2, steps.wrong
    assert len(steps.wrong) < 20
    assert len(steps.cut) < steps.whole / 100
