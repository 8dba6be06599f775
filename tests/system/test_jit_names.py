# SPDX-License-Identifier: LGPL-2.1-or-later
"""Code made at run time gets the names that its perf map gave it at the time."""

import os
from pathlib import Path

import pytest

from harness.names import PRIVATE_TMP, Recorder, assert_named, leaves, started
from harness.programs import Process, compile_workload, run

pytestmark = pytest.mark.root

PHASES = ("first", "second", "third")


@pytest.fixture(scope="module")
def toy_jit(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return compile_workload("toy_jit", tmp_path_factory.mktemp("jit") / "toy_jit", "-O0")


def step(process: Process) -> None:
    assert process.stdin and process.stdout
    print(file=process.stdin, flush=True)
    process.stdout.readline()


@pytest.mark.parametrize("daemon", [True, False])
@pytest.mark.parametrize("mode, wrapper", [("append", ()), ("rewrite", PRIVATE_TMP)])
def test_reused_addresses_outlive_the_map(
    tmp_path: Path, toy_jit: Path, daemon: bool, mode: str, wrapper: tuple[str, ...]
) -> None:
    recorder = Recorder(tmp_path, daemon)
    recorder.record(*wrapper, toy_jit, mode, 200, *PHASES)
    samples = recorder.samples()
    assert_named(samples, *PHASES, share=0.5)
    assert all("run_code" in sample.symbols for sample in samples if "third" in sample.symbols)


@pytest.mark.parametrize("call_graph", ["fp", "none"])
def test_a_process_that_was_there_first(tmp_path: Path, toy_jit: Path, call_graph: str) -> None:
    session = Recorder(tmp_path, daemon=True)
    with started(toy_jit, "append", 200, *PHASES) as process:
        with session.watching(process.pid, "--call-graph", call_graph, "--rotate-size=16K"):
            step(process)
        step(process)
    assert_named(session.samples(), *PHASES, share=0.5)
    assert session.cpu_seconds < 0.6, "more than the workload used: a thread spins"


def test_a_map_written_at_exit_names_sealed_segments(tmp_path: Path, toy_jit: Path) -> None:
    session = Recorder(tmp_path, daemon=True)
    with session.watching(os.getpid(), "--rotate-size=16K"):
        run(*PRIVATE_TMP, toy_jit, "at-exit", 400, "late")
    assert len(session.files) > 1
    assert_named(session.samples(), "late")


@pytest.mark.parametrize("trap", ["symlink", "fifo", "stranger"])
def test_a_planted_map_is_refused(tmp_path: Path, toy_jit: Path, trap: str) -> None:
    session = Recorder(tmp_path, daemon=True)
    with started(*PRIVATE_TMP, toy_jit, "silent", 100, "victim") as process:
        child = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
        tmp = Path(f"/proc/{child}/root/tmp")
        maps = Path(f"/proc/{child}/maps").read_text().splitlines()
        start = next(line.split("-")[0] for line in maps if " rwxp " in line)
        private, planted = tmp / "private", tmp / "perf-1.map"
        private.write_text(f"{start} 1000 private_name\n")
        if trap == "symlink":
            planted.symlink_to("private")
        elif trap == "fifo":
            os.mkfifo(planted)
        else:
            os.chown(private.rename(planted), 65534, 65534)
        with session.watching(child):
            step(process)
    assert "[unknown]" in leaves(session.samples(), "victim")
    assert b"private_name" not in session.stored_bytes()
    assert session.status["jit_refused_maps"] == 1
