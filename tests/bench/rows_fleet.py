# SPDX-License-Identifier: LGPL-2.1-or-later
"""What a host sends to each type of destination, and what the archive and a scrape cost it."""

import os
import time
from pathlib import Path
from typing import Iterator

from bench import recorders
from bench.figures import Figure, Row
from bench.rows_recording import gcc_python_xz
from harness.bucket import running_bucket, s3_section
from harness.daemon import running_daemon
from harness.exportd import running_exportd
from harness.made_up import segment_path
from harness.profiles import unpacked_size
from harness.programs import background, compile_workload, gated_shell, run
from harness.receiver import running_receiver

SAMPLES_A_CPU_MINUTE = 99 * 60


def record_minutes(directory: Path, busy_cpus: list[int]) -> Path:
    """For each number, a session whose one segment has about a minute of such a host's samples."""
    script = gcc_python_xz(directory)
    before = os.times()
    run("bash", "-c", script, cwd=directory)
    seconds = sum(os.times()[2:4]) - sum(before[2:4])
    config = "[daemon]\ncpu-budget = off\n"
    with running_daemon(directory, config=config) as daemon:
        with gated_shell(script, cwd=directory) as (pid, go):
            for cpus in busy_cpus:
                rate = round(cpus * SAMPLES_A_CPU_MINUTE / seconds)
                options = ["-F", rate, "--call-graph=dwarf", "--rotate=1h", "-p", pid]
                daemon("start", f"busy{cpus}", *options)
            go()
            for cpus in busy_cpus:
                daemon("stop", f"busy{cpus}")
    return daemon.store


def bytes_a_host(directory: Path) -> Iterator[Figure]:
    """a minute of gcc, python3 and xz on 1 and 8 busy CPUs, at 99 Hz"""
    store = record_minutes(directory, [1, 8])
    for cpus in 1, 8:
        only = f"sessions = busy{cpus}"
        with running_receiver() as otlp, running_receiver() as push:
            with running_bucket(directory / f"bucket{cpus}") as bucket:
                config = s3_section(directory, bucket.url, "web", only)
                config += otlp.section("otlp", only, name="o") + push.section("pyroscope", only)
                with running_exportd(store, config) as exportd:
                    exportd.catch_up()
                    samples = exportd.scrape()("perfkeep_export_sent_samples_total", type="s3")
        run("rm", "-r", store / "export")
        assert samples
        to_kb = cpus * SAMPLES_A_CPU_MINUTE / samples / 1000
        yield Figure(f"{cpus}: samples, of those of a minute", 1 / to_kb / 1000)
        for name, receiver in ("OTLP", otlp), ("Pyroscope", push):
            sent = receiver.requests
            unpacked = sum(unpacked_size(request.path, request.body) for request in sent)
            yield Figure(f"{cpus}: {name}, kB", to_kb * sum(len(request.body) for request in sent))
            yield Figure(f"{cpus}: {name}, kB unpacked", to_kb * unpacked)
            yield Figure(f"{cpus}: {name}, requests", len(sent))
        sizes = {key: (bucket.directory / key).stat().st_size for key in bucket.keys}
        yield Figure(f"{cpus}: S3, kB", to_kb * sizes.pop(bucket.keys[-1]))
        yield Figure(f"{cpus}: S3, MB of symbols, once", sum(sizes.values()) / 1e6)


def s3_backlog(directory: Path) -> Iterator[Figure]:
    """a day of segments of a busy CPU, to S3 on loopback; and a scrape while that is down"""
    busy = compile_workload("call_paths", directory / "call_paths")
    with running_daemon(directory) as daemon, gated_shell(f"{busy} 6") as (pid, go):
        daemon("start", "default", "-F", 990, "-p", pid)
        go()
        daemon("stop", "default")
    [segment] = daemon.segments("default")
    for minute in range(1, 24 * 60):
        os.link(segment, segment_path(daemon.store, "default", 1 + minute, 60 * minute))

    with running_bucket(directory / "bucket") as bucket:
        config = s3_section(directory, bucket.url, "web")
        bucket.script = lambda key: (503, "SlowDown")
        with running_exportd(daemon.store, f"{config}\nmin-backoff=1h\nmax-backoff=1h") as exportd:
            exportd.scrape()
            before_s = recorders.cpu_s(exportd.process.pid)
            for _ in range(100):
                exportd.scrape()
            yield Figure("CPU a scrape, ms", 10 * (recorders.cpu_s(exportd.process.pid) - before_s))

        bucket.script = lambda key: None
        started = time.monotonic()
        with running_exportd(daemon.store, config) as exportd:
            while sum(key.startswith("segments/") for key in bucket.keys) < 24 * 60:
                time.sleep(0.1)
            yield Figure("catching up, s", time.monotonic() - started, at_most=60)
            yield Figure("memory, MB", recorders.memory_mb(exportd.process.pid), at_most=48)


def scraping(directory: Path) -> Iterator[Figure]:
    """S3, and a scrape every 5 s, of the defaults with two counters and a busy process"""
    busy = compile_workload("call_paths", directory / "call_paths")
    with running_daemon(directory) as daemon, running_bucket(directory / "bucket") as bucket:
        daemon("start", "default", "--count", "task-clock,context-switches")
        config = s3_section(directory, bucket.url, "web")
        with background(busy, 1e6), running_exportd(daemon.store, config) as exportd:
            time.sleep(2)
            daemon("rotate", "default")
            exportd.catch_up()
            before_s = recorders.cpu_s(exportd.process.pid)
            for _ in range(12):
                time.sleep(5)
                assert exportd.scrape().series("perfkeep_event_rate")
            used_s = recorders.cpu_s(exportd.process.pid) - before_s
            yield Figure("CPU, % of a core", used_s / 60 * 100, at_most=0.1)


ROWS: dict[str, Row] = {
    "bytes-a-host": bytes_a_host,
    "s3-backlog": s3_backlog,
    "scraping": scraping,
}
