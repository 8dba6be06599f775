# SPDX-License-Identifier: LGPL-2.1-or-later
"""Recording user stacks, and two judges of them."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness.perf import Frame, Perf, Sample
from harness.programs import BUILD, PERFKEEP, background, run, wait_for

CUT = "/[stack cut]"
KERNEL_START = 1 << 63


@dataclass(frozen=True)
class Stack:
    """The user part of a sample, the leaf first, without the mark of a cut."""

    tid: int
    comm: str
    frames: tuple[Frame, ...]
    whole: bool

    @classmethod
    def of(cls, sample: Sample) -> "Stack":
        user = [frame for frame in sample.frames if frame.address < KERNEL_START]
        frames = tuple(frame for frame in user if frame.file != CUT)
        return cls(sample.tid, sample.comm, frames, len(frames) == len(user))

    @property
    def symbols(self) -> tuple[str, ...]:
        return tuple(frame.symbol for frame in self.frames)


def record_stacks(directory: Path, *arguments: object) -> list[Stack]:
    """Records at 999 Hz with the default call graph. Leaves out samples without a user part."""
    file = directory / "stacks.perf.data"
    file.unlink(missing_ok=True)
    run(PERFKEEP, "record", "-F", "999", "-o", file, *arguments)
    return [stack for stack in map(Stack.of, Perf().samples(file)) if stack.frames]


def stacks_in(stacks: list[Stack], leaf: str) -> list[Stack]:
    found = [stack for stack in stacks if stack.symbols[0] == leaf]
    assert found, f"no sample in {leaf}, of {len(stacks)}"
    return found


def locate(pid: int, address: int) -> tuple[str, int]:
    """The file and the offset into it, which is how perf shows a frame."""
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        span, _, offset, _, _, *path = line.split()
        start, end = (int(edge, 16) for edge in span.split("-"))
        if start <= address < end:
            return path[0], address - start + int(offset, 16)
    raise AssertionError(f"{address:#x} is not mapped")


def eu_stack_callers(pid: int, tid: int) -> list[tuple[str, int]]:
    text = run("eu-stack", "--quiet", "-n", "0", "-1", "-p", tid, status=None).stdout
    addresses = re.findall(r"^#\d+\s+0x([0-9a-f]+)", text, re.MULTILINE)
    return [locate(pid, int(address, 16)) for address in addresses[1:]]


def assert_equal_to_eu_stack(directory: Path, leaf: str, *argv: object) -> None:
    """The program says "ready", and then stays in a function whose name contains leaf."""
    environment = {**os.environ, "STAY": "1", "GODEBUG": "asyncpreemptoff=1"}
    with background(*argv, env=environment, stdout=subprocess.PIPE) as process:
        assert process.stdout and process.stdout.readline() == "ready\n"

        def sampled() -> list[Stack]:
            stacks = record_stacks(directory, "-p", process.pid, "--duration", "100ms")
            return [stack for stack in stacks if leaf in stack.symbols[0]]

        stack = wait_for(sampled, f"a sample in {leaf}")[-1]
        expected = eu_stack_callers(process.pid, stack.tid)

    assert len(expected) >= 3
    assert [(frame.file, frame.address) for frame in stack.frames[1:]] == expected
    assert stack.whole


@dataclass(frozen=True)
class Steps:
    """What tests/tools/unwind_steps found: a line for each stack that was not whole."""

    whole: int
    cut: list[str]
    wrong: list[str]

    @classmethod
    def through(cls, *argv: object) -> "Steps":
        # The dynamic loader's work grows with the environment, and each step is a system call.
        environment = {"PATH": "/usr/bin", "ASAN_OPTIONS": "detect_leaks=0"}
        output = run(BUILD / "tests/tools/unwind_steps", *argv, env=environment).stdout
        *lines, total = output.splitlines()
        return cls(
            int(total.removeprefix("whole ")),
            [line for line in lines if line.startswith("cut")],
            [line for line in lines if not line.startswith("cut")],
        )
