# SPDX-License-Identifier: LGPL-2.1-or-later
"""What the exporter costs, at its default settings, on a host whose cores are all busy."""

import contextlib
import os
import signal
import sysconfig
import time
from pathlib import Path
from typing import Iterator

from bench import recorders
from bench.figures import Figure, Row
from harness.daemon import running_daemon
from harness.exportd import Exportd, running_exportd
from harness.exporting import ledger
from harness.made_up import NOON, segment_path
from harness.programs import SOURCE, background, wait_for
from harness.receiver import running_receiver

KINDS = ("otlp", "pyroscope")
MINUTES_IN_A_DAY = 24 * 60
STEADY_MINUTES = 5
SPEED_UP = 10
NO_BUDGET = "[daemon]\ncpu-budget = off\n"


@contextlib.contextmanager
def busy_host() -> Iterator[None]:
    """Debian's gcc on one core and its python3 on another: deep stacks, of which most are new."""
    compile_all = (
        f"for file in {SOURCE}/lib/{{base,capture,process}}/*.c; do /usr/bin/gcc -O2 -S "
        f"-D_GNU_SOURCE -I{SOURCE}/lib -I/usr/include/json-c $file -o -; done"
    )
    library = sysconfig.get_path("stdlib")
    parse_all = f"for file in {library}/*.py; do /usr/bin/python3 -m ast $file; done"
    script = f"exec >/dev/null; while :; do {compile_all}; done & while :; do {parse_all}; done"
    with background("nice", "bash", "-c", script, start_new_session=True) as shell:
        try:
            yield
        finally:
            os.killpg(shell.pid, signal.SIGKILL)


@contextlib.contextmanager
def exporter_of(store: Path, kind: str, backfill: str) -> Iterator[tuple[Exportd, Path]]:
    """On a view of the store, so that each protocol has a process of its own."""
    view = store.with_name(kind)
    view.mkdir()
    for name in "sessions", "symbols":
        (view / name).symlink_to(store / name)
    with running_receiver() as receiver:
        config = f"[export fleet]\ntype = {kind}\nurl = {receiver.url}\nbackfill = {backfill}"
        with running_exportd(view, config) as exportd:
            yield exportd, view


def await_segments(view: Path, count: int) -> None:
    """Without a scrape, which would add to the exporter's cost."""
    while (figures := ledger(view))["sent_segments"] < count:
        assert not figures["last_error"], figures
        time.sleep(0.2)


def follow(directory: Path, speed_up: int) -> Iterator[Figure]:
    """Each segment has the samples of a minute at 99 Hz, and counts as one."""
    (directory / "store/sessions/default").mkdir(parents=True)
    for minute in range(7 * MINUTES_IN_A_DAY):
        segment_path(directory / "store", "default", minute + 1, 60 * minute).touch(0o440)
    config = f"[session default]\nfrequency = {99 * speed_up}\nrotate = {60 // speed_up}s"
    with contextlib.ExitStack() as stack:
        stack.enter_context(busy_host())
        daemon = stack.enter_context(running_daemon(directory, config=NO_BUDGET + config))
        running = [stack.enter_context(exporter_of(daemon.store, kind, "1h")) for kind in KINDS]

        def cpu_after(count: int) -> list[float]:
            for _, view in running:
                await_segments(view, count)
            return [recorders.cpu_s(exportd.process.pid) for exportd, _ in running]

        first, last = cpu_after(1), cpu_after(1 + STEADY_MINUTES)
        for kind, (exportd, view), before, after in zip(KINDS, running, first, last):
            figures, share = ledger(view), (after - before) / (60 * STEADY_MINUTES) * 100
            seconds = 60 * figures["sent_segments"]
            yield Figure(f"{kind}: CPU seconds up to the first segment", before)
            yield Figure(f"{kind}: CPU after that, % of a core", share, at_most=0.1)
            yield Figure(
                f"{kind}: memory, MB", recorders.memory_mb(exportd.process.pid), at_most=48
            )
            yield Figure(f"{kind}: samples a second", figures["sent_samples"] / seconds)
            yield Figure(f"{kind}: kB/s sent", figures["sent_bytes"] / seconds / 1000)


def steady(directory: Path) -> Iterator[Figure]:
    """following the default session for 6 minutes, in a store that holds a week"""
    return follow(directory, 1)


def steady_sped_up(directory: Path) -> Iterator[Figure]:
    """the same at ten times the rate for a tenth of the time, scaled back"""
    return follow(directory, SPEED_UP)


def record_day(directory: Path) -> Path:
    """Eight different segments in turn, each with the samples of a minute at 99 Hz."""
    with busy_host(), running_daemon(directory, config=NO_BUDGET) as daemon:
        daemon("start", "default", "-F", 99 * SPEED_UP, "--rotate", 60 / SPEED_UP)
        wait_for(lambda: len(daemon.segments("default")) > 9, "the segments")
        daemon("stop", "default")
    files = daemon.segments("default")
    minutes = [file.read_bytes() for file in files[1:9]]
    for file in files:
        file.unlink()
    first_second = time.time() - NOON - 60 * MINUTES_IN_A_DAY
    for minute in range(MINUTES_IN_A_DAY):
        file = segment_path(daemon.store, "default", minute + 1, first_second + 60 * minute)
        file.write_bytes(minutes[minute % len(minutes)])
        os.utime(file, (NOON + first_second + 60 * minute + 59,) * 2)
        file.chmod(0o440)
    os.sync()
    return daemon.store


def catch_up(store: Path, kind: str) -> Iterator[Figure]:
    start = time.monotonic()
    with exporter_of(store, kind, "all") as (exportd, view):
        await_segments(view, MINUTES_IN_A_DAY)
        pid, figures = exportd.process.pid, ledger(view)
        yield Figure(f"{kind}: seconds", time.monotonic() - start, at_most=60)
        yield Figure(f"{kind}: CPU seconds", recorders.cpu_s(pid))
        yield Figure(f"{kind}: memory, MB", recorders.memory_mb(pid), at_most=48)
        yield Figure(f"{kind}: samples, millions", figures["sent_samples"] / 1e6)
        yield Figure(f"{kind}: MB sent", figures["sent_bytes"] / 1e6)


def backlog(directory: Path) -> Iterator[Figure]:
    """sending a day of one-minute segments to a receiver that answers at once"""
    store = record_day(directory)
    stored = sum(file.stat().st_size for file in store.glob("sessions/default/*"))
    yield Figure("the day in the store, MB", stored / 1e6)
    for kind in KINDS:
        yield from catch_up(store, kind)


ROWS: dict[str, Row] = {
    "export-steady": steady,
    "export-steady-10x": steady_sped_up,
    "export-backlog": backlog,
}
