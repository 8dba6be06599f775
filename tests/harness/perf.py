# SPDX-License-Identifier: LGPL-2.1-or-later
"""Stock perf as the judge of what a file holds."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Sequence

from harness.programs import run

FIELDS = "comm,pid,tid,time,period,event,ip,sym,dso"
SAMPLE = re.compile(r"\s*(.*?)\s+(-?\d+)/(-?\d+)\s+(\d+)\.(\d{9}):\s+(\d+)\s+(\S+):(.*)")
FRAME = re.compile(r"\s+([0-9a-f]+) (.*) \((.*)\)")


@dataclass(frozen=True)
class Frame:
    address: int
    symbol: str
    file: str


@dataclass
class Sample:
    comm: str
    pid: int
    tid: int
    time_ns: int
    period: int
    event: str
    frames: list[Frame] = field(default_factory=list)  # the leaf first

    @property
    def symbols(self) -> list[str]:
        return [frame.symbol for frame in self.frames]


@dataclass(frozen=True)
class Perf:
    """One perf binary, reading names from one build-id cache."""

    symbols: Path | None = None
    command: Sequence[object] = ("perf",)

    def __call__(self, *argv: object) -> str:
        """perf exits with 0 on many a broken file, so its complaints are failures too."""
        cache = ["--buildid-dir", self.symbols] if self.symbols else []
        result = run(*self.command, *cache, *argv)
        complaint = re.search(
            r"(?i)failed to process|out of order|decompress|invalid", result.stderr
        )
        assert not complaint, result.stderr
        return result.stdout

    def samples(self, *files: Path) -> list[Sample]:
        samples: list[Sample] = []
        for file in files:
            options = ["-f", "--ns", "--no-inline", "--max-stack=1024", "-F", FIELDS]
            for line in self("script", *options, "-i", file).splitlines():
                if not line.startswith("\t") and (match := SAMPLE.fullmatch(line)):
                    comm, pid, tid, seconds, nanoseconds, period, event, line = match.groups()
                    time_ns = int(seconds + nanoseconds)
                    samples.append(Sample(comm, int(pid), int(tid), time_ns, int(period), event))
                if match := FRAME.fullmatch(line):
                    samples[-1].frames.append(Frame(int(match[1], 16), match[2], match[3]))
        return samples

    def count(self, file: Path, record: str = "SAMPLE") -> int:
        """The number of records of one type."""
        statistics = self("report", "-f", "--stats", "-i", file)
        assert "TOTAL events" in statistics
        match = re.search(rf"^\s*{record} events:\s+(\d+)", statistics, re.MULTILINE)
        return int(match[1]) if match else 0

    def lost(self, *files: Path) -> int:
        """The samples that LOST records account for."""
        options = ["-f", "--show-lost-events", "-G", "-F", "tid"]
        text = "".join(self("script", *options, "-i", file) for file in files)
        return sum(int(n) for n in re.findall(r"PERF_RECORD_LOST lost (\d+)", text))
