# SPDX-License-Identifier: LGPL-2.1-or-later
"""Retention in a running daemon, and wall clocks that step. test_retention.c has the rules."""

import json
import os
import time
from pathlib import Path
from typing import Any

import pytest

from harness.daemon import Daemon, running_daemon
from harness.disks import Mounts
from harness.metronome import Metronome
from harness.programs import compile_workload, run, wait_for

pytestmark = pytest.mark.root
DAY_NS = 86400 * 10**9


def store_status(daemon: Daemon) -> Any:
    return json.loads(daemon("status", "--json").stdout)["store"]


def file_bytes(directory: Path) -> int:
    files = {path.lstat().st_ino: path.lstat() for path in directory.rglob("*") if path.is_file()}
    return sum(stat.st_blocks * 512 for stat in files.values())


def test_a_noisy_session_pays_for_itself(metronome: Metronome, tmp_path: Path) -> None:
    limit = 3 << 20
    options = ["-e", f"{metronome.options[1]}:u", *metronome.options[2:], "-z0"]
    with running_daemon(tmp_path, config=f"[daemon]\nmax-size = {limit}\n") as daemon:
        daemon("start", "quiet", *options)
        metronome.beat(10)
        daemon("stop", "quiet")
        daemon("start", "noisy", *options, "--rotate-size", "256K", "-m", "16M")
        metronome.beat(100_000)
        daemon("stop", "noisy")
        wait_for(lambda: limit // 2 < int(store_status(daemon)["bytes"]) <= limit, "retention")
        wait_for(lambda: file_bytes(daemon.store) <= limit, "retention")
        assert store_status(daemon)["removed_for_size"] > 10
        assert "getppid" in daemon.perf.samples(*daemon.segments("quiet"))[0].symbols[0]
        assert "max-size 3.0 MiB, max-age 7" in daemon("status").stdout
        daemon("verify")


def test_floor_of_free_disk(mounts: Mounts, metronome: Metronome, tmp_path: Path) -> None:
    store = tmp_path / "store"
    mounts.tmpfs(store, "64M")
    with mounts.daemon(tmp_path, config="[daemon]\nmin-free = 36M\n") as daemon:
        daemon("start", "s", *metronome.options, "-z0", "--rotate-size", "1M", "-m", "16M")
        while not store_status(daemon)["removed_for_free_disk"]:
            metronome.beat(50_000)
        daemon("stop", "s")
        wait_for(lambda: 36 << 20 <= mounts.free_bytes(store) < 38 << 20, "the floor")

        newest = daemon.segments("s")[-1]
        with mounts.filled(store):
            daemon("reload")
            wait_for(lambda: file_bytes(newest.parent) <= 4 << 20, "the reserve")
        assert file_bytes(newest.parent) > 2 << 20 and newest.exists()


def test_symbols_go_with_their_last_segment(daemon: Daemon, tmp_path: Path) -> None:
    def archived(name: str) -> bool:
        return (daemon.store / "symbols" / tmp_path.relative_to("/") / name).exists()

    for name in ["gone", "kept"]:
        program = compile_workload("named_build", tmp_path / name, f"-DNAME=spin_{name}")
        daemon("start", name, "-e", "cpu-clock:u")
        run(program, name, 200)
        daemon("stop", name)
    assert archived("gone") and archived("kept")
    daemon("snapshot", "kept")
    daemon.config.write_text("[daemon]\nmax-age = 1s\n")
    wait_for(lambda: daemon("reload") and not archived("gone"), "retention")
    assert not (daemon.store / "sessions/gone").exists()
    assert any("spin_kept" in s.symbols for s in daemon.perf.samples(*daemon.segments("kept")))


def faked_clock(offset_file: Path) -> dict[str, str]:
    """The environment of a program whose wall clock is off by what the file says at the time."""
    library = run("faketime", "-m", "now", "printenv", "LD_PRELOAD").stdout.strip()
    return os.environ | {
        "LD_PRELOAD": library,
        "FAKETIME_TIMESTAMP_FILE": str(offset_file),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "NO_FAKE_STAT": "1",
        "FAKE_UTIME": "0",
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }


def samples_on(daemon: Daemon, day: int) -> int:
    """By the hour either side of now, that many days away."""
    now = int(time.time()) + day * 86400
    range_options = ["--since", f"@{now - 3600}", "--until", f"@{now + 3600}"]
    folded = daemon("convert", "--to", "folded", *range_options).stdout
    return sum(int(line.rsplit(" ", 1)[1]) for line in folded.splitlines())


def test_wall_clock_steps(metronome: Metronome, tmp_path: Path) -> None:
    offset = tmp_path / "offset"

    def step_to(day: int) -> None:
        (tmp_path / "next").write_text(f"{day:+}d\n")
        (tmp_path / "next").rename(offset)

    def day_of(segment: Any) -> int:
        return int(round((segment["start_ns"] - time.time_ns()) / DAY_NS))

    days = [0, 400, -400]
    step_to(0)
    with running_daemon(tmp_path, env=faked_clock(offset)) as daemon:
        daemon("start", "s", *metronome.options)
        for number, day in enumerate(days, 1):
            step_to(day)
            wait_for(lambda: day in map(day_of, daemon.listing("s")[-1:]), "a new segment")
            metronome.beat(100 * number)
            daemon("rotate", "s")
            wait_for(lambda: int(store_status(daemon)["clock_steps"]) == number - 1, "retention")
        daemon("stop", "s")
        assert daemon.gaps("s") == ["the clock stepped forward, or the host was suspended"]
        kept = daemon.segments("s")
        assert [day_of(s) for s in daemon.listing("s") if s["samples"]] == days
        assert [samples_on(daemon, day) for day in days] == [100, 200, 300]

    step_to(1000)
    with running_daemon(tmp_path, env=faked_clock(offset)) as daemon:
        wait_for(lambda: int(store_status(daemon)["clock_steps"]), "retention")
        assert daemon.segments("s") == kept
        daemon.config.write_text("[daemon]\nmax-age = 1s\n")
        step_to(-1000)
        wait_for(lambda: daemon("reload") and not daemon.segments("s"), "old age")


def test_time_namespace(metronome: Metronome, tmp_path: Path) -> None:
    year = 365 * 86400
    for wrapper in ["env"], ["unshare", "--time", f"--monotonic={year}", f"--boottime={year}"]:
        with running_daemon(tmp_path, wrapper=wrapper) as daemon:
            daemon("start", "s", *metronome.options)
            metronome.beat(100)
            daemon("stop", "s")
            wait_for(
                lambda: int(store_status(daemon)["segments"]) == len(daemon.segments("s")), "a pass"
            )
    assert samples_on(daemon, 0) == 200
