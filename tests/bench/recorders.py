# SPDX-License-Identifier: LGPL-2.1-or-later
"""perfkeepd and perf record behind one interface. Neither one's start-up is counted."""

import contextlib
import os
import re
import signal
import statistics
import tempfile
import time
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Callable, ContextManager, Iterator, Sequence

from harness.daemon import running_daemon
from harness.perf import Perf
from harness.programs import background, gated_shell


def family(pid: int) -> list[int]:
    children = map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
    return [pid] + [member for child in children for member in family(child)]


def cpu_s(pid: int) -> float:
    """Of all threads, those that have exited too, of the process and its children."""
    process_cpu_clock = 2
    return sum(time.clock_gettime(~member << 3 | process_cpu_clock) for member in family(pid))


def memory_mb(pid: int) -> float:
    """The peak resident size, and the rings, which that may leave out."""
    kib = 0
    for member in family(pid):
        status, maps = (Path(f"/proc/{member}/{name}").read_text() for name in ("status", "smaps"))
        kib += int(re.findall(r"VmHWM:\s+(\d+)", status)[0])
        for size, resident in re.findall(r"(?s)\[perf_event\]\nSize:\s+(\d+).*?Rss:\s+(\d+)", maps):
            kib += int(size) - int(resident)
    return kib * 1024 / 1e6


@dataclass
class Recorder:
    pid: int
    files: Callable[[], list[Path]]
    stop: Callable[[], float]  # returns the CPU time used in all
    symbols: Path | None = None

    def size(self) -> int:
        return sum(file.stat().st_size for file in self.files())


@contextlib.contextmanager
def perfkeep(directory: Path, options: Sequence[object]) -> Iterator[Recorder]:
    # Like perf, it is to keep the rate that it is given.
    config = "[daemon]\ncpu-budget = off\n"
    with running_daemon(Path(tempfile.mkdtemp(dir=directory)), config=config) as daemon:

        def stop() -> float:
            daemon("stop", "bench")
            return cpu_s(daemon.process.pid)

        daemon("start", "bench", *options)
        yield Recorder(
            daemon.process.pid, lambda: daemon.segments("bench"), stop, daemon.store / "symbols"
        )


@contextlib.contextmanager
def perf(directory: Path, options: Sequence[object]) -> Iterator[Recorder]:
    output = Path(tempfile.mkdtemp(dir=directory))
    (commands, to_perf), (from_perf, answers) = os.pipe(), os.pipe()
    argv = ["perf", "record", "-z", "-q", "-o", output / "perf.data", *options]
    with background(
        *argv, f"--control=fd:{commands},{answers}", pass_fds=(commands, answers)
    ) as process:

        def stop() -> float:
            process.send_signal(signal.SIGINT)
            usage = os.wait4(process.pid, 0)[2]
            process.returncode = 0
            return float(usage.ru_utime + usage.ru_stime)

        os.close(commands)
        os.close(answers)
        os.write(to_perf, b"ping\n")
        assert os.read(from_perf, 16).startswith(b"ack"), "perf did not start"
        yield Recorder(process.pid, lambda: list(output.iterdir()), stop)
    os.close(to_perf)
    os.close(from_perf)


Tool = Callable[[Path, Sequence[object]], ContextManager[Recorder]]


@dataclass(frozen=True)
class Cost:
    cpu_us: float  # for each stored sample
    size: float  # likewise
    lost: float
    memory_mb: float
    inspected: float


def record_script(
    tool: Tool,
    directory: Path,
    options: Sequence[object],
    script: str,
    inspect: Callable[[Perf, list[Path]], float],
) -> Cost:
    """Attaches to a shell, which then runs the script."""
    with gated_shell(script, cwd=directory) as (pid, go):
        with tool(directory, [*options, "-p", pid]) as recorder:
            before_s = cpu_s(recorder.pid)
            go()
            memory = memory_mb(recorder.pid)
            used_s = recorder.stop() - before_s

    reader, files = Perf(recorder.symbols), recorder.files()
    samples = sum(reader.count(file) for file in files)
    lost = reader.lost(*(file for file in files if reader.count(file, "LOST")))
    size = recorder.size()
    return Cost(used_s * 1e6 / samples, size / samples, lost, memory, inspect(reader, files))


def compare(
    directory: Path,
    ours: Sequence[object],
    perfs: Sequence[object],
    script: str,
    inspect: Callable[[Perf, list[Path]], float] = lambda reader, files: 0,
) -> tuple[Cost, Cost]:
    """The medians of three turns each, taken alternately; but the most that any turn lost."""
    turns = [
        (
            record_script(perfkeep, directory, ours, script, inspect),
            record_script(perf, directory, perfs, script, inspect),
        )
        for _ in range(3)
    ]

    def summary(costs: Sequence[Cost]) -> Cost:
        medians = Cost(*(statistics.median(column) for column in zip(*map(astuple, costs))))
        return replace(medians, lost=max(cost.lost for cost in costs))

    return summary([turn[0] for turn in turns]), summary([turn[1] for turn in turns])
