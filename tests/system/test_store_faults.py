# SPDX-License-Identifier: LGPL-2.1-or-later
"""Disks that fill, fail, freeze and lose power, and stores that vanish."""

import json
import shutil
from pathlib import Path

import pytest

from harness.daemon import Daemon, running_daemon
from harness.disks import Mounts
from harness.metronome import Metronome
from harness.programs import PATIENCE_S, PERFKEEPD, run, wait_for

pytestmark = pytest.mark.root
both_back_ends = pytest.mark.parametrize("io", ["uring", "aio"])
NO_FLOOR = "[daemon]\nmin-free = off\n"


def stop_and_account(daemon: Daemon, metronome: Metronome) -> tuple[int, int]:
    """Returns what perf finds stored and lost, which must be all there was."""
    daemon("stop", "s")
    wait_for(lambda: all(s["state"] == "sealed" for s in daemon.listing("s")), "recovery")
    daemon("verify")
    files = daemon.segments("s")
    stored, lost = sum(map(daemon.perf.count, files)), daemon.perf.lost(*files)
    assert stored + lost == metronome.total
    assert stored == sum(segment["samples"] for segment in daemon.listing("s"))
    assert lost == sum(segment["lost"] for segment in daemon.listing("s"))
    return stored, lost


def wait_for_commit(daemon: Daemon, samples: int) -> None:
    def is_committed() -> bool:
        return bool(json.loads(daemon("verify", "--json").stdout)["samples"] == samples)

    wait_for(is_committed, "a commit")


@both_back_ends
def test_full_disk(mounts: Mounts, metronome: Metronome, tmp_path: Path, io: str) -> None:
    mounts.tmpfs(tmp_path / "store", "32M")
    with mounts.daemon(tmp_path, config=NO_FLOOR) as daemon:
        daemon("start", "s", *metronome.options, "-z0", "--io", io)
        metronome.beat(1000)
        wait_for_commit(daemon, 1000)
        with mounts.filled(tmp_path / "store"):
            for _ in range(3):
                metronome.beat(700)
                assert "No space left" in daemon("rotate", "s", status=1).stderr
            assert "No space left" in daemon("status").stdout
            assert daemon.perf.count(daemon.segments("s")[0]) == 1000
        wait_for(lambda: not daemon.status("s")["error"], "recording to resume")
        metronome.beat(500)
        assert stop_and_account(daemon, metronome) == (1500, 2100)
        assert daemon.gaps("s") == ["cannot write: No space left on device"]
        assert daemon.listing("s")[0]["recovered"]


def test_starts_on_a_full_disk(mounts: Mounts, metronome: Metronome, tmp_path: Path) -> None:
    mounts.tmpfs(tmp_path / "store", "32M")
    config = f"[session s]\nevent = {metronome.options[1]}\npid = {metronome.process.pid}\n"
    with mounts.filled(tmp_path / "store"), mounts.daemon(tmp_path, config=config) as daemon:
        metronome.beat(100)
        daemon("rotate", "s", status=1)
        run(*mounts.enter, "mount", "-o", "remount,size=512M", tmp_path / "store")
        assert stop_and_account(daemon, metronome) == (0, 100)


def test_stops_on_a_full_disk(mounts: Mounts, metronome: Metronome, tmp_path: Path) -> None:
    """On ext4, where a long link or a new directory would take a block."""
    mounts.tmpfs(tmp_path / "backing", "64M")
    mounts.ext4(tmp_path / "backing/image", tmp_path / "store", size="32M")
    with mounts.daemon(tmp_path, config=NO_FLOOR) as daemon:
        daemon("start", "s", *metronome.options, "-z0")
        metronome.beat(1000)
        wait_for_commit(daemon, 1000)
        with mounts.filled(tmp_path / "store"):
            metronome.beat(700)
            assert "700 samples were lost: cannot write" in daemon("stop", "s", status=1).stderr
    with mounts.daemon(tmp_path, config=NO_FLOOR) as daemon:
        daemon("start", "s", *metronome.options, "-z0")
        assert daemon.status("s")["lost"] == 700
        daemon("rotate", "s")
        with mounts.filled(tmp_path / "store"):
            metronome.beat(900)
            daemon.process.terminate()
            assert daemon.process.wait(PATIENCE_S) == 0
        assert "900 samples were lost" in daemon.log.read_text()
    with mounts.daemon(tmp_path, config=NO_FLOOR) as daemon:
        metronome.beat(500)
        assert stop_and_account(daemon, metronome) == (1500, 1600)
        cause = "cannot write: No space left on device; then it was stopped"
        assert daemon.gaps("s") == [cause, cause]
        assert not list(daemon.store.glob("lost.*"))


def test_failing_device(mounts: Mounts, metronome: Metronome, tmp_path: Path) -> None:
    """A sparse image on a full tmpfs takes writes, and fails them when they are synced."""
    mounts.tmpfs(tmp_path / "backing", "64M")
    mounts.ext4(tmp_path / "backing/image", tmp_path / "store", "-O", "^has_journal")
    with mounts.daemon(tmp_path, config=NO_FLOOR) as daemon:
        daemon("start", "s", *metronome.options, "-z0")
        metronome.beat(1000)
        daemon("rotate", "s")
        with mounts.filled(tmp_path / "backing"):
            metronome.beat(2000)
            wait_for_commit(daemon, 3000)
            daemon("rotate", "s", status=None)
            wait_for(lambda: int(daemon.status("s")["lost"]), "the failed sync")
        wait_for(lambda: daemon("rotate", "s", status=None).returncode == 0, "the disk")
        metronome.beat(500)
        assert stop_and_account(daemon, metronome) == (1500, 2000)
        assert {cause.split(":")[0] for cause in daemon.gaps("s")} == {"cannot write"}


@both_back_ends
def test_frozen_disk(mounts: Mounts, metronome: Metronome, tmp_path: Path, io: str) -> None:
    mounts.ext4(tmp_path / "image", tmp_path / "store")
    with mounts.daemon(tmp_path, config=NO_FLOOR) as daemon:
        daemon("start", "s", *metronome.options, "-z0", "-m", "16M", "--io", io)
        metronome.beat(1000)
        daemon("rotate", "s")
        with mounts.frozen(tmp_path / "store"):
            for _ in range(4):
                metronome.beat(100_000)

            def is_drained() -> bool:
                status = daemon.status("s")
                return bool(status["samples"] + status["lost"] == metronome.total)

            wait_for(is_drained, "the drain")
            assert daemon.status("s")["raw_bytes"] < 20 << 20, "all that memory holds"
        daemon("rotate", "s")
        stored, lost = stop_and_account(daemon, metronome)
        assert stored > 1000 and lost > 0
        assert "the disk was too slow" in daemon.gaps("s")


def test_power_cut(mounts: Mounts, metronome: Metronome, tmp_path: Path) -> None:
    """A copy of the device holds what has reached it, and none of the page cache."""
    mounts.ext4(tmp_path / "image", tmp_path / "store")
    with mounts.daemon(tmp_path, config=NO_FLOOR) as daemon:
        daemon("start", "s", *metronome.options)
        metronome.beat(1000)
        daemon("snapshot", "s")
        metronome.beat(2000)
        daemon("rotate", "s")
        metronome.beat(4000)
        wait_for_commit(daemon, 7000)
        names = [sample.symbols for sample in daemon.perf.samples(daemon.segments("s")[0])]
        run("cp", "--sparse=always", tmp_path / "image", tmp_path / "copy")

    after = tmp_path / "after"
    after.mkdir()
    mounts.image(tmp_path / "copy", after / "store")
    shutil.rmtree(mounts.outside(after / "store/state"), ignore_errors=True)
    with mounts.daemon(after, config=NO_FLOOR) as daemon:
        wait_for(lambda: all(s["state"] == "sealed" for s in daemon.listing("s")), "recovery")
        first, second, *live = daemon.listing("s")
        assert (first["samples"], first["pinned"], first["recovered"]) == (1000, True, False)
        assert (second["samples"], second["pinned"], second["recovered"]) == (2000, False, False)
        assert all(segment["recovered"] for segment in live)
        assert names == [sample.symbols for sample in daemon.perf.samples(daemon.segments("s")[0])]
        daemon("verify")


def test_crash(metronome: Metronome, tmp_path: Path) -> None:
    with running_daemon(tmp_path) as daemon:
        daemon("start", "s", *metronome.options)
        metronome.beat(1000)
        wait_for_commit(daemon, 1000)
        daemon.process.kill()
        daemon.process.wait()
        wait_for(lambda: "left open;" in daemon("verify").stdout, "the writer's lock to go")
    with running_daemon(tmp_path) as daemon:
        metronome.beat(500)
        assert stop_and_account(daemon, metronome) == (1500, 0)
        recovered = daemon.listing("s")[0]
        assert recovered["recovered"] and recovered["samples"] == 1000
        assert daemon.segments("s")[0].stat().st_mtime_ns == recovered["end_ns"]


def second_daemon(daemon: Daemon) -> str:
    options = ["--config", daemon.config, "--socket", daemon.socket.with_name("second")]
    return run(PERFKEEPD, "--state-dir", daemon.store, *options, status=1).stderr


def test_deleted_store(daemon: Daemon, metronome: Metronome) -> None:
    assert "in use by another perfkeepd" in second_daemon(daemon)
    daemon("start", "s", *metronome.options)
    metronome.beat(1000)
    wait_for_commit(daemon, 1000)
    doomed = daemon.store.rename(daemon.store.with_name("doomed"))
    shutil.rmtree(doomed)
    metronome.beat(200)
    wait_for(lambda: daemon.segments("s") and (daemon.store / "version").exists(), "a new store")
    assert "in use by another perfkeepd" in second_daemon(daemon)
    metronome.beat(500)
    assert stop_and_account(daemon, metronome) == (500, 1200)
    assert daemon.gaps("s") == ["the file being written was deleted"]
    assert "getppid" in daemon.perf.samples(*daemon.segments("s"))[0].symbols[0]
    for path in [daemon.store, *daemon.store.rglob("*")]:
        assert path.stat().st_mode & 0o027 == 0, path


def test_yields_a_store_that_another_has_made_anew(tmp_path: Path) -> None:
    with running_daemon(tmp_path) as first:
        wait_for((first.store / "clock").exists, "the first pass")
        first.store.rename(tmp_path / "aside")
        with running_daemon(tmp_path):
            first("reload", status=None)
            assert first.process.wait(PATIENCE_S) == 1
        assert "in use by another perfkeepd" in first.log.read_text()


def test_verify_finds_damage(daemon: Daemon, metronome: Metronome) -> None:
    daemon("start", "s", *metronome.options, "-z0")
    for _ in range(4):
        metronome.beat(1000)
        daemon("rotate", "s")
    assert "4 sound, 1 live, 0 left open, 0 damaged; 4000 samples" in daemon("verify").stdout

    _, flipped, cut, foreign, _ = daemon.segments("s")
    data = bytearray(flipped.read_bytes())
    data[data.rindex(metronome.process.pid.to_bytes(4, "little") * 2)] ^= 1
    flipped.write_bytes(data)
    cut.write_bytes(cut.read_bytes()[:-20000])
    foreign.write_text("notes")
    shutil.rmtree(daemon.store / "symbols")
    found = json.loads(daemon("verify", "--json", "s", status=1).stdout)
    assert (found["sound"], found["damaged"], found["short_of_symbols"]) == (1, 3, 2)
    errors = {Path(problem["path"]): problem["error"] for problem in found["problems"]}
    assert "changed since it was sealed" in errors[flipped]
    assert "cut short" in errors[cut]
    assert "did not write it" in errors[foreign]
