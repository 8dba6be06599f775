# SPDX-License-Identifier: LGPL-2.1-or-later
"""Both daemons, for a long time, under all that an operator and a network can do to them."""

import argparse
import contextlib
import itertools
import os
import re
import signal
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator

from bench.figures import Figure
from harness.bucket import Bucket, running_bucket, s3_section
from harness.daemon import Daemon, running_daemon
from harness.exportd import Exportd, running_exportd
from harness.fault_scenarios import count_events
from harness.programs import compile_workload, gated_shell
from harness.receiver import HANG, OK, RESET, Answer, Request, running_receiver

CYCLE_S = 60
# The recorder keeps the unwind rules of a program for three minutes after its last sample.
WARM_UP_S = 5 * 60
EVENT = (
    "syscalls:sys_enter_lseek"  # the load gives it -1 for a descriptor, which its shell never does
)
PROCESSES_PER_S, EVENTS_EACH = 10, 20
BURST_EVENTS = 20_000  # far more than the rings hold
NEW_PROGRAM_S = 3
MAX_GROWTH_KIB = 256
# By the second of the cycle in which each begins.
OUTAGES = {10: Answer(503), 18: RESET, 24: OK, 40: Answer(401), 44: HANG, 50: OK}
QUERIES = [
    "status",
    "top --session host --since 10s",
    "segments --json counted",
    "flamegraph --session counted --since 10s -o /dev/null",
    "convert --to pprof --session host --since 5s -o /dev/null",
]


def recorder_config(pid: int, reloads: int) -> str:
    """With each reload, the third session starts, changes or goes."""
    return f"""
        [daemon]
        max-age = 90s
        [session host]
        rotate = 1s
        [session counted]
        event = {EVENT}
        filter = fd > 1000
        pid = {pid}
        call-graph = dwarf,8192
        mmap-pages = 1M
        rotate = 1s
        [session changing]
        enabled = {reloads % 3 > 0}
        frequency = {10 + reloads % 3}
        count = context-switches
        rotate = 1s
    """


@dataclass
class Load:
    """Short processes, of programs that come and go, which say nothing to the recorder."""

    directory: Path
    program: bytes
    events: int = 0
    period: int = 0

    @property
    def script(self) -> str:
        return f"cd {self.directory}; for count in $(<counts); do ./program seeks $count; done"

    def prepare(self, second: int) -> None:
        counts = [EVENTS_EACH] * PROCESSES_PER_S + [BURST_EVENTS] * (second % CYCLE_S == 30)
        (self.directory / "counts").write_text(" ".join(map(str, counts)))
        self.events += sum(counts)
        # By the clock: the recorder's size follows the rate of new programs, and our steps can lag.
        if (period := int(time.monotonic() / NEW_PROGRAM_S)) == self.period:
            return
        self.period = period
        program = self.directory / "program"
        program.unlink(missing_ok=True)
        program.write_bytes(self.program)
        program.chmod(0o755)


@dataclass
class Audit:
    """What stock perf finds in the session's segments, before retention takes them."""

    daemon: Daemon
    seen: set[Path] = field(default_factory=set)
    stored: int = 0
    lost: int = 0

    def read_sealed(self) -> None:
        for file in sorted(set(self.daemon.segments("counted")) - self.seen):
            if not file.stat().st_mode & 0o200:
                text = self.daemon.perf("script", "--show-lost-events", "-GFevent", "-i", file)
                self.lost += sum(map(int, re.findall(r"PERF_RECORD_LOST lost (\d+)", text)))
                self.stored += sum("LOST" not in line for line in text.splitlines())
                self.seen.add(file)


@dataclass
class Fleet:
    """The far end of all destinations."""

    answer: Answer = OK
    samples: dict[str, dict[str, int]] = field(default_factory=dict)  # by path, then by profile

    def take(self, request: Request) -> Answer:
        if (answer := self.answer) is OK:
            arrived = self.samples.setdefault(request.path, {})
            for profile in request.profiles:
                arrived[profile.id] = count_events(profile)
        return answer

    def put(self, _key: str) -> tuple[int, str] | None:
        return None if self.answer is OK else (503, "SlowDown")


@dataclass
class Gauge:
    name: str
    pid: int
    readings: dict[str, list[int]] = field(default_factory=dict)

    def read(self, is_warm: bool) -> None:
        status = Path(f"/proc/{self.pid}/status").read_text()
        now = {
            "memory, KiB": int(re.findall(r"RssAnon:\s+(\d+)", status)[0]),
            "descriptors": len(os.listdir(f"/proc/{self.pid}/fd")),
        }
        for what, value in now.items():
            self.readings[what] = [*(self.readings[what] if is_warm else []), value]

    def __str__(self) -> str:
        latest = (f"{what} {values[-1]}" for what, values in self.readings.items())
        return f"{self.name}: {'; '.join(latest)}"

    def figures(self) -> Iterator[Figure]:
        """The median of the last third against that of the first: caches fill and are shed."""
        for what, limit in ("memory, KiB", MAX_GROWTH_KIB), ("descriptors", 0):
            values = self.readings[what]
            third = max(len(values) // 3, min(len(values) // 2, CYCLE_S))
            earlier, later = statistics.median(values[:third]), statistics.median(values[-third:])
            yield Figure(f"{self.name} {what}", later)
            yield Figure(f"{self.name} {what}: growth", later - earlier, at_most=limit)


def disturb(second: int, daemon: Daemon, exportd: Exportd, shell_pid: int) -> None:
    if second % 10 == 5:
        daemon.config.write_text(recorder_config(shell_pid, second // 10))
        daemon("reload")
    if second % CYCLE_S == 47:
        exportd.process.send_signal(signal.SIGHUP)
    if second % 20 == 13:
        exportd.scrape()
    if second % 2 == 0 and second >= 10:
        result = daemon(*QUERIES[second // 2 % len(QUERIES)].split(), status=None)
        assert result.returncode == 0 or "no samples" in result.stderr, result.stderr


def archived_segments(bucket: Bucket) -> int:
    return len({key for key in bucket.keys if key.startswith("segments/") and "/counted/" in key})


def soak(directory: Path, seconds: int) -> Iterator[Figure]:
    load = Load(
        directory, compile_workload("known_events", directory / "program", "-static").read_bytes()
    )
    fleet = Fleet()
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        pid, run_load = enter(gated_shell(load.script))
        receiver, bucket = enter(running_receiver()), enter(running_bucket(directory / "bucket"))
        receiver.rule, bucket.script = fleet.take, fleet.put
        daemon = enter(running_daemon(directory, config=recorder_config(pid, 0)))
        pace = ["min-backoff = 200ms", "max-backoff = 2s", "timeout = 3s"]
        sections = [
            *(
                receiver.section(kind, "sessions = counted", *pace, name=kind)
                for kind in ("otlp", "pyroscope")
            ),
            s3_section(directory, bucket.url, "host", "\n".join(pace)),
        ]
        exportd = enter(running_exportd(daemon.store, "\n".join(sections)))
        audit = Audit(daemon)
        gauges = [Gauge("recorder", daemon.process.pid), Gauge("exporter", exportd.process.pid)]

        began = time.monotonic()
        for second in itertools.takewhile(
            lambda _: time.monotonic() < began + seconds, itertools.count()
        ):
            next_step = time.monotonic() + 1
            fleet.answer = OUTAGES.get(second % CYCLE_S, fleet.answer)
            load.prepare(second)
            run_load()
            disturb(second, daemon, exportd, pid)
            audit.read_sealed()
            receiver.requests.clear()
            time.sleep(max(0, next_step - time.monotonic()))
            for gauge in gauges:
                gauge.read(is_warm=time.monotonic() > began + WARM_UP_S)
            if second % CYCLE_S == CYCLE_S - 1:
                print(f"{(time.monotonic() - began) / 60:4.1f} min", *gauges, sep="    ")

        fleet.answer = OK
        for session in "counted", "host":
            daemon("stop", session)
        audit.read_sealed()
        exportd.catch_up()
        daemon("verify")

    for gauge in gauges:
        yield from gauge.figures()
    yield Figure("events caused", load.events)
    yield Figure("samples stored", audit.stored, at_least=1)
    yield Figure("samples counted as lost", audit.lost, at_least=1)
    yield Figure("events unaccounted for", abs(load.events - audit.stored - audit.lost), at_most=0)
    yield Figure("receivers served", len(fleet.samples), at_least=2)
    for path, arrived in fleet.samples.items():
        amiss = abs(audit.stored - sum(arrived.values()))
        yield Figure(f"samples amiss at ...{path[-20:]}", amiss, at_most=0)
    yield Figure("segments not archived", len(audit.seen) - archived_segments(bucket), at_most=0)
    yield Figure("cores used by all of this", sum(os.times()[:4]) / seconds)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/soak")
    parser.add_argument("minutes", nargs="?", type=int, default=30)
    seconds = 60 * parser.parse_args().minutes
    if seconds < WARM_UP_S + 2 * CYCLE_S:
        parser.error("it takes seven minutes to see a trend")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the daemons go too
    # On the disk: /tmp may be in memory.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        os.environ |= {"HOME": directory, "DEBUGINFOD_URLS": ""}
        figures = list(soak(Path(directory), seconds))
    print(*figures, sep="\n")
    return 0 if all(figure.is_met for figure in figures) else 1


sys.exit(main())
