# SPDX-License-Identifier: LGPL-2.1-or-later
"""Snapshots: the flight recorder, pins and pressure triggers."""

import json
import os
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness.daemon import Daemon, running_daemon
from harness.metronome import Metronome
from harness.programs import PERFKEEP, background, compile_workload, run, wait_for

pytestmark = pytest.mark.root


def pins(daemon: Daemon) -> list[bool]:
    return [segment["pinned"] for segment in daemon.listing("s")]


def test_each_snapshot_has_what_came_since_the_last(daemon: Daemon, metronome: Metronome) -> None:
    daemon("start", "s", "--overwrite", *metronome.options)
    assert "recorded nothing" in daemon("snapshot", "s", status=1).stderr
    metronome.beat(100)
    assert daemon.segments("s") == []
    assert "Pinned 1 segment," in daemon("snapshot", "s", "--last", "1ms").stdout
    metronome.beat(30)
    daemon("pause", "s")
    daemon("snapshot", "s")
    daemon("snapshot", "s")
    daemon("resume", "s")
    metronome.beat(7)
    daemon("stop", "s")

    assert [daemon.perf.count(file) for file in daemon.segments("s")] == [100, 30, 7]
    assert pins(daemon) == [True, True, False]
    assert daemon.gaps("s") == []
    assert all("getppid" in s.symbols[0] for s in daemon.perf.samples(*daemon.segments("s")))
    daemon("verify")


def test_wrapped_ring_keeps_the_newest(daemon: Daemon, metronome: Metronome) -> None:
    os.sched_setaffinity(metronome.process.pid, [min(os.sched_getaffinity(0))])
    daemon("start", "s", "--overwrite", "-m", "64K", "--call-graph=none", *metronome.options)
    for round_number in range(2):
        metronome.beat(20_011)
        marked_ns = time.monotonic_ns()
        metronome.beat(50)
        daemon("snapshot", "s")
        times = [sample.time_ns for sample in daemon.perf.samples(daemon.segments("s")[-1])]
        assert sum(time_ns > marked_ns for time_ns in times) == 50
        assert times == sorted(set(times)) and 65536 // 128 < len(times) < 65536 // 40
        assert daemon.gaps("s") == ["overwritten in the rings"] * (round_number + 1)


def test_flight_recorder_names_exited_processes(daemon: Daemon, tmp_path: Path) -> None:
    names = ["first", "second"]
    for name in names:
        compile_workload("named_build", tmp_path / name, f"-DNAME=spin_{name}", "-no-pie")
    daemon("start", "s", "--overwrite", "-F", 499, "-m", "8M")
    run(tmp_path / "first", "first", 100, tmp_path / "second", "second", 100)
    daemon("snapshot", "s")
    for name in names:
        (tmp_path / name).unlink()

    samples = daemon.perf.samples(*daemon.segments("s"))
    for name in names:
        leaves = {s.symbols[0] for s in samples if s.comm == name and s.frames}
        assert {leaf for leaf in leaves if leaf.startswith("spin_")} == {f"spin_{name}"}


def test_pins_outlast_retention_and_restarts(metronome: Metronome, tmp_path: Path) -> None:
    with running_daemon(tmp_path) as daemon:
        daemon("start", "s", *metronome.options)
        metronome.beat(10)
        daemon("rotate", "s")
        metronome.beat(10)
        reply = json.loads(daemon("snapshot", "s", "--json").stdout)
        assert reply["segments"] == 2 and pins(daemon) == [True, True, False]
        assert daemon("segments").stdout.count("pinned") == 2
        daemon("stop", "s")

    with running_daemon(tmp_path, config="[daemon]\nmax-size = 64K\nmax-age = 1s\n") as daemon:
        wait_for(lambda: daemon("reload") and pins(daemon) == [True, True], "retention")
        assert "getppid" in daemon.perf.samples(*daemon.segments("s"))[0].symbols[0]
        assert "Released 2 segments" in daemon("snapshot", "s", "--release").stdout
        wait_for(lambda: daemon("reload") and not daemon.segments("s"), "retention")
        assert "no session" in daemon("snapshot", "other", "--release", status=1).stderr
        assert "no session" in daemon("snapshot", "other", status=1).stderr
        assert "cannot name" in daemon("snapshot", "../s", status=1).stderr


def test_newer_pins_displace_older(metronome: Metronome, tmp_path: Path) -> None:
    with running_daemon(tmp_path, config="[daemon]\nmax-pinned = 250K\n") as daemon:
        daemon("start", "s", *metronome.options, "-z0", "--call-graph=none")
        for _ in range(3):
            metronome.beat(1200)
            result = daemon("snapshot", "s")
        assert pins(daemon) == [False, True, True, False]
        assert "no room for the 1 before" in result.stderr
        metronome.beat(10_000)
        assert "exceeds max-pinned" in daemon("snapshot", "s", status=1).stderr
        assert pins(daemon) == [False, True, True, False, False]


def test_pressure_takes_one_snapshot(tmp_path: Path) -> None:
    config = "[session s]\ntrigger = CPU some 1ms / 500ms\ntrigger = cpu some 2ms/500ms\n"
    cpu = min(os.sched_getaffinity(0))
    with running_daemon(tmp_path, config=config) as daemon, ExitStack() as rivals:
        for _ in range(2):
            rivals.enter_context(
                background("taskset", "-c", cpu, "sh", "-c", "while :; do :; done")
            )
        wait_for(lambda: bool(daemon.segments("s") and pins(daemon)[0]), "the trigger")
        seen = int(daemon.status("s")["samples"])
        wait_for(lambda: int(daemon.status("s")["samples"]) > seen + 100, "more pressure")
        assert daemon.status("s")["triggered_snapshots"] == 1
        assert pins(daemon) == [True, False]
        assert "taking a snapshot: cpu pressure" in daemon.log.read_text()


@pytest.mark.parametrize(
    "argv, complaint",
    [
        (["start", "s", "--trigger", "cpu some 200000 2000000"], "STALL/WINDOW"),
        (["record", "--trigger", "cpu some 200ms/2s"], "is for sessions"),
        (["snapshot"], "name one session"),
        (["snapshot", "s", "--last", "soon"], "expected a time"),
    ],
)
def test_misuse(argv: list[str], complaint: str) -> None:
    assert complaint in run(PERFKEEP, *argv, status=2).stderr
