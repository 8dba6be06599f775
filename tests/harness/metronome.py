# SPDX-License-Identifier: LGPL-2.1-or-later
"""A process that causes exactly as many events as it is told to."""

import contextlib
import subprocess
import sys
from dataclasses import dataclass
from typing import Iterator

from harness.programs import Process, background

EVENT = "syscalls:sys_enter_getppid"
SCRIPT = """
import os, sys
for line in sys.stdin:
    for _ in range(int(line)):
        os.getppid()
    print(flush=True)
"""


@dataclass
class Metronome:
    process: Process
    total: int = 0

    @property
    def options(self) -> list[object]:
        """To record each of its events, and nothing else."""
        return ["-e", EVENT, "-c", 1, "-p", self.process.pid]

    def beat(self, count: int) -> None:
        assert self.process.stdin and self.process.stdout
        print(count, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline()
        self.total += count


@contextlib.contextmanager
def running_metronome() -> Iterator[Metronome]:
    argv = [sys.executable, "-I", "-S", "-c", SCRIPT]
    with background(*argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        metronome = Metronome(process)
        metronome.beat(0)
        yield metronome
