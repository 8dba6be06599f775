# SPDX-License-Identifier: LGPL-2.1-or-later
"""What each program is put through while one call fails, and what must hold all the same."""

import contextlib
import functools
import json
import re
import shutil
import signal
import sys
import tempfile
from http.client import HTTPException
from pathlib import Path
from typing import Any, Sequence

from harness.bucket import running_bucket, s3_section
from harness.daemon import Daemon, running_daemon
from harness.exportd import EXPORTD, fetch
from harness.faults import Scenario, Trial
from harness.metronome import Metronome, running_metronome
from harness.perf import Perf
from harness.profiles import Profile
from harness.programs import PATIENCE_S, PERFKEEP, PERFKEEPD, background, run, wait_for
from harness.receiver import Answer, running_receiver

BEATS = 50
CONFIG = "[daemon]\nmin-free = off\n"
STACKS = ["--call-graph", "dwarf,8192", "-m", "2M"]
FAULTS = 300
FAULTING = [sys.executable, "-ISc", f"bytearray({FAULTS} * 4096)"]


def stored_and_lost(store: Path, session: str) -> tuple[int, int]:
    """As stock perf reads them."""
    files = sorted(store.glob(f"sessions/{session}/*.perf.data"))
    perf = Perf(store / "symbols")
    return sum(map(perf.count, files)), perf.lost(*files)


def make_old_store(directory: Path) -> Path:
    """The session "old" has a sealed segment and one that a crash left open, of BEATS each."""
    directory.mkdir()
    with running_daemon(directory, config=CONFIG) as daemon, running_metronome() as metronome:
        daemon("start", "old", *metronome.options, *STACKS)
        metronome.beat(BEATS)
        daemon("rotate", "old")
        metronome.beat(BEATS)
        wait_for(lambda: f"; {2 * BEATS} samples" in daemon("verify").stdout, "a commit")
        daemon.process.kill()
        daemon.process.wait()
    return daemon.store


def works(daemon: Daemon, *argv: object) -> bool:
    result = daemon(*argv, status=None)
    assert result.returncode in (0, 1), result
    return result.returncode == 0


def is_recording(daemon: Daemon, session: str) -> bool:
    """It asks twice, since the fault may take one answer."""
    answers = [daemon("status", session, status=None).stdout for _ in range(2)]
    return any(re.search(r"\brecording\b", answer) for answer in answers)


def operate(daemon: Daemon, metronome: Metronome, io: str, host_wide: bool) -> int:
    """Returns the samples that the daemon has said are sealed."""
    sealed = 0
    works(daemon, "start", "s", *metronome.options, *STACKS, "--io", io)
    if is_recording(daemon, "s"):
        metronome.beat(BEATS)
        if works(daemon, "snapshot", "s"):
            listing = json.loads(daemon("segments", "--json", "s").stdout)
            sealed = sum(segment["samples"] for segment in listing if segment["state"] == "sealed")
        metronome.beat(BEATS)
    if host_wide:
        daemon.config.write_text(
            f"{CONFIG}[session host]\nfrequency = 999\ncount = page-faults\n"
            "[session flight]\noverwrite = yes\nmmap-pages = 64K\ntrigger = io full 2s/2s\n"
        )
        works(daemon, "reload")
        run(*FAULTING)
        works(daemon, "pause", "host")
        works(daemon, "doctor")
    return sealed


def recorder(old_store: Path, io: str, host_wide: bool, trial: Trial) -> None:
    store, log, config = (trial.directory / name for name in ("store", "log", "perfkeep.conf"))
    for part in "sessions", "state":
        shutil.copytree(old_store / part, store / part)
    config.write_text(CONFIG)
    sealed = 0
    with running_metronome() as metronome, tempfile.TemporaryDirectory() as short:
        socket = Path(short) / "control"
        options = ["--config", config, "--socket", socket, "--state-dir", store]
        with log.open("w") as out, background(
            *trial.wrapper, PERFKEEPD, *options, stderr=out
        ) as process:
            daemon = Daemon(process, socket, store, log, config)
            wait_for(lambda: process.poll() is not None or works(daemon, "status"), "the daemon")
            if process.poll() is None:
                sealed = operate(daemon, metronome, io, host_wide)
            process.terminate()
            status = process.wait(PATIENCE_S)
    # It may refuse to start, but must not give up once it has.
    assert status == 0 or (status == 1 and not metronome.total), (status, log.read_text()[-2500:])

    stored, lost = stored_and_lost(store, "s")
    noted = sum(int(str(note.readlink()).split()[0]) for note in store.glob("lost.s"))
    assert stored >= sealed and stored + lost + noted == metronome.total, (stored, lost, sealed)
    assert stored_and_lost(store, "old") == (2 * BEATS, 0)
    assert trial.site or stored == 2 * BEATS
    verdict = run(PERFKEEP, "verify", "--json", "--state-dir", store, status=None)
    assert json.loads(verdict.stdout)["damaged"] == 0, verdict.stdout


def recorder_scenario(directory: Path, io: str, host_wide: bool) -> Scenario:
    return functools.partial(recorder, make_old_store(directory / "old"), io, host_wide)


def record(io: str, trial: Trial) -> None:
    """The file holds what the summary says, and an earlier one survives."""
    output = trial.directory / "perf.data"
    output.write_text("earlier")
    options = ["-e", "page-faults:u", "-c", 4, *STACKS, "--io", io, "-o", output]
    result = run(*trial.wrapper, PERFKEEP, "record", *options, "--", *FAULTING, status=None)
    assert result.returncode == 0 or (trial.site and result.returncode in (1, 2)), (
        result.returncode,
        result.stderr,
    )
    assert result.returncode == 0 or "perfkeep" in result.stderr
    assert b"earlier" in [file.read_bytes() for file in trial.directory.glob("perf.data*")]
    stored = Perf().count(output) if output.exists() and output.read_bytes() != b"earlier" else 0
    summary = re.search(r"(\d+) samples, (\d+) lost", result.stderr)
    said, lost = map(int, summary.groups()) if summary else (0, 0)
    # After a failed sync, what is counted as lost may still be read from memory.
    assert stored == said or (result.returncode and stored == said + lost) or not summary, stored
    assert result.returncode or stored + lost >= FAULTS / 4, (stored, result.stderr)


def query_scenario(store: Path, command: Sequence[object]) -> Scenario:
    """It gives the answer that it gives without a fault, or says that something went wrong."""
    right: list[Any] = []

    def query(trial: Trial) -> None:
        argv = [*trial.wrapper, f"PERFKEEP_STATE_DIR={store}", PERFKEEP, *command]
        result = run(*argv, status=None, cwd=trial.directory)
        outputs = [file.stat().st_size for file in trial.directory.glob("out*") if file.is_file()]
        answer = (result.returncode, result.stdout, result.stderr, outputs)
        if not trial.site:
            assert result.returncode == 0, result
            right.append(answer)
        assert result.returncode in (0, 1, 2), (result.returncode, result.stderr[-2500:])
        # json-c does not always tell that it has dropped a part of what it parsed.
        if trial.site and re.match("json_parse|add_table", trial.site.frames[0]):
            return
        says_so = result.stderr != right[0][2] or "memory" in result.stdout
        assert answer == right[0] or says_so, "another answer, unannounced"

    return query


def count_events(profile: Profile) -> int:
    """Of a tracepoint, whose samples and periods come to the same."""
    return sum(max(row.values.values()) for row in profile.rows)


def exporter(old_store: Path, trial: Trial) -> None:
    """All arrives, unless it cannot start or reload. Each receiver turns one request away."""
    store, log, config = (trial.directory / name for name in ("store", "log", "perfkeep.conf"))
    run("cp", "--archive", old_store, store)
    with (
        running_receiver() as otlp,
        running_receiver() as pyroscope,
        running_bucket(trial.directory / "bucket") as bucket,
        log.open("w") as out,
    ):
        otlp.script, pyroscope.script = [Answer(503)], [Answer(429)]
        config.write_text(
            "[metrics]\nlisten = 127.0.0.1:0\n"
            + otlp.section("otlp", name="a")
            + pyroscope.section("pyroscope", name="b")
            + s3_section(trial.directory, bucket.url, "host")
        )

        def has_arrived() -> bool:
            counts = [
                sum({p.id: count_events(p) for p in receiver.profiles}.values())
                for receiver in (otlp, pyroscope)
            ]
            archived = [key for key in bucket.keys if key.startswith("segments/")]
            return counts == [BEATS, BEATS] and bool(archived)

        argv = [*trial.wrapper, "no_proxy=*", EXPORTD, "--config", config, "--state-dir", store]
        with background(*argv, stderr=out) as process:
            wait_for(lambda: has_arrived() or process.poll() is not None, "the samples")
            for port in re.findall(r"port (\d+)", log.read_text())[:1]:
                with contextlib.suppress(OSError, HTTPException):
                    fetch(f"http://127.0.0.1:{port}/metrics")
            process.send_signal(signal.SIGHUP)
            process.terminate()
            status = process.wait(PATIENCE_S)
        assert status == 1 or (status == 0 and has_arrived()), (status, log.read_text()[-2500:])
        assert "damaged" not in log.read_text(), log.read_text()
        sealed = min(old_store.glob("sessions/old/*"))
        copies = list(bucket.directory.glob("segments/**/*.perf.data"))
        assert status or [copy.read_bytes() for copy in copies] == [sealed.read_bytes()]
