# SPDX-License-Identifier: LGPL-2.1-or-later
"""What queries cost, against perf report and perf script."""

import json
import os
import re
import statistics
import struct
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from bench.figures import Figure, Row
from harness.daemon import running_daemon
from harness.made_up import at, segment_path, wall_ns
from harness.programs import FRAME_POINTERS, PERFKEEP, background, compile_workload, run, wait_for

MINUTES_IN_A_WEEK = 7 * 24 * 60
SAMPLES_A_MINUTE = 16 * 99 * 60


@dataclass(frozen=True)
class Cost:
    seconds: float
    memory_mb: float


def measure(*argv: object, turns: int = 3) -> Cost:
    """The median wall time with the output thrown away, and the peak resident size."""
    costs = []
    for _ in range(turns):
        start = time.monotonic()
        # Through GNU time, since a child of this process would inherit its peak size.
        words = ["/usr/bin/time", "-f", "%M", *map(str, argv)]
        result = subprocess.run(
            words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True
        )
        costs.append(Cost(time.monotonic() - start, int(result.stderr.split()[-1]) * 1024 / 1e6))
    return Cost(statistics.median(c.seconds for c in costs), max(c.memory_mb for c in costs))


def record_million(directory: Path) -> Path:
    load, file = (
        compile_workload("call_paths", directory / "paths", *FRAME_POINTERS),
        directory / "data",
    )
    options = ["-e", "cpu-clock", "-F", 25000, "--call-graph", "fp", "-o", file]
    run(PERFKEEP, "record", *options, "--", "sh", "-c", f"{load} 21 & {load} 21; wait", timeout=600)
    return file


def query_million(directory: Path) -> Iterator[Figure]:
    """top and convert on a million samples, in stacks 10 to 40 deep of which many are new"""
    file = record_million(directory)
    samples = json.loads(run(PERFKEEP, "top", "--json", "--by", "cpu", file).stdout)["samples"]
    yield Figure("samples, millions", samples / 1e6, at_least=1)

    report = measure("perf", "report", "--stdio", "--children", "-g", "none", "-i", file, turns=1)
    top = measure(PERFKEEP, "top", "--limit", 0, file)
    yield Figure("top: seconds", top.seconds, report.seconds, max_ratio=1 / 5)
    yield Figure("top: memory, MB", top.memory_mb, report.memory_mb)

    script = measure("perf", "script", "-i", file, turns=1)
    folded = measure(PERFKEEP, "convert", "--to", "folded", file)
    yield Figure("convert --to folded: seconds", folded.seconds, script.seconds, max_ratio=1 / 10)
    yield Figure("convert --to folded: memory, MB", folded.memory_mb, script.memory_mb)

    fivefold = measure(PERFKEEP, "top", *[file] * 5, turns=1)
    growth = fivefold.memory_mb / top.memory_mb
    yield Figure("top: memory for the same stacks 5 times", growth, at_most=1.1)


def record_minute(directory: Path) -> Path:
    """As many samples as a minute of 16 busy CPUs gives at 99 Hz. Returns the store."""
    load = compile_workload("call_paths", directory / "paths", *FRAME_POINTERS)
    with running_daemon(directory) as daemon, background(load, 1000) as busy:
        daemon("start", "default", "-F", 20000, "--call-graph", "fp", "-p", busy.pid)
        wait_for(
            lambda: int(daemon.status("default")["samples"]) >= SAMPLES_A_MINUTE, "the samples"
        )
        daemon("stop", "default")
    return daemon.store


def moved(segment: bytes, second: int) -> bytes:
    """The same samples, as if recorded from that second on."""
    start_ns = int(re.findall(rb'"start_ns": ?(\d+)', segment)[0])
    shift_ns = wall_ns(second) - start_ns
    segment = segment.replace(struct.pack("=Q", start_ns), struct.pack("=Q", wall_ns(second)))
    return re.sub(rb'(_ns": ?)(\d{19})', lambda m: m[1] + b"%d" % (int(m[2]) + shift_ns), segment)


def query_week(directory: Path) -> Iterator[Figure]:
    """top over 5 minutes of a store with 10,080 one-minute segments, each of 16 busy CPUs"""
    store = record_minute(directory)
    (recorded,) = (store / "sessions/default").iterdir()
    data = recorded.read_bytes()
    recorded.unlink()
    wanted = range(5000, 5005)
    for minute in range(MINUTES_IN_A_WEEK):
        # A query that opened any of the others would call it damaged.
        file = segment_path(store, "default", minute + 1, 60 * minute)
        file.write_bytes(moved(data, 60 * minute + 1) if minute in wanted else b"")
        os.utime(file, ns=(wall_ns(60 * minute + 58),) * 2)

    selection = [
        "--state-dir",
        store,
        "--since",
        at(60 * wanted[0]),
        "--until",
        at(60 * wanted.stop),
    ]
    answer = json.loads(run(PERFKEEP, "top", "--json", *selection).stdout)
    damaged = sum(flaw["kind"] == "damage" for flaw in answer["flaws"])
    yield Figure("samples, thousands", answer["samples"] / 1e3, at_least=5 * SAMPLES_A_MINUTE / 1e3)
    yield Figure("segments opened", answer["files"] + damaged, at_most=5)
    yield Figure("seconds", measure(PERFKEEP, "top", *selection).seconds, at_most=1)


ROWS: dict[str, Row] = {"query-million": query_million, "query-week": query_week}
