# SPDX-License-Identifier: LGPL-2.1-or-later
"""Running perfkeep, workloads and other programs."""

import contextlib
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path
from typing import Any, Callable, Iterator, TypeVar

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PERFKEEP_BUILD", SOURCE / "build")).resolve()
PERFKEEP = BUILD / "perfkeep"
PERFKEEPD = BUILD / "perfkeepd"
WORKLOADS = SOURCE / "tests/system/workloads"
PEERS = Path(os.environ.get("PERFKEEP_PEERS", Path.home() / ".cache/perfkeep-peers"))

# Bounds a hang. No test should pass or fail by coming near it.
PATIENCE_S = 120
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
FRAME_POINTERS = ("-fno-omit-frame-pointer", "-fno-optimize-sibling-calls")  # for gcc
EVERY_FAULT = ("-e", "page-faults", "-c", 1)  # for a recorder

Result = subprocess.CompletedProcess[str]
Process = subprocess.Popen[str]
Workload = Callable[[str], Path]  # the fixture "workload"
T = TypeVar("T")


def run(*argv: object, status: int | None = 0, **options: Any) -> Result:
    """Runs to the end and checks the exit status, unless that is None."""
    options.setdefault("timeout", PATIENCE_S)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    words = [str(word) for word in argv]
    result = subprocess.run(
        words, capture_output=True, encoding="utf-8", errors="backslashreplace", **options
    )
    assert status in (None, result.returncode), (
        f"{' '.join(words)} exited with {result.returncode}:\n"
        f"{result.stdout[-2000:]}{result.stderr[-4000:]}"
    )
    return result


@contextlib.contextmanager
def background(*argv: object, **options: Any) -> Iterator[Process]:
    """A program that runs until the block ends."""
    with subprocess.Popen([str(word) for word in argv], encoding="utf-8", **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition: Callable[[], T | None], what: str) -> T:
    """Polls until the condition yields something true, and returns that."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def compile_workload(name: str, output: Path, *flags: str) -> Path:
    """Builds tests/system/workloads/NAME.c, with -O2 unless the flags say otherwise."""
    run("gcc", "-O2", "-D_GNU_SOURCE", "-pthread", WORKLOADS / f"{name}.c", "-o", output, *flags)
    return output


@contextlib.contextmanager
def gated_shell(script: str, **options: Any) -> Iterator[tuple[int, Callable[[], None]]]:
    """A shell's pid, to attach to, and a function that has it run the script to its end."""
    with background(
        "bash", "-c", f"while echo; read -r; do {script}\ndone", **PIPES, **options
    ) as shell:
        assert shell.stdin and shell.stdout
        commands, answers = shell.stdin, shell.stdout

        def go() -> None:
            print(file=commands, flush=True)
            assert answers.readline() == "\n", "the script must print nothing"

        answers.readline()
        yield shell.pid, go


def from_conda(program: str, package: str, version: str) -> Path:
    """conda-forge's build, for what Debian lacks. Kept under PEERS."""
    directory = PEERS / f"{package}-{version}"
    if not (directory / "bin" / program).exists():
        assert shutil.which("micromamba"), f"micromamba is needed to install {package}"
        create = ["micromamba", "create", "-y", "-p", directory, "-c", "conda-forge"]
        run(*create, f"{package}={version}", timeout=600)
    return directory / "bin" / program


def free_ports(count: int) -> list[int]:
    """On loopback, for servers that cannot choose their own."""
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        ports = [server.getsockname()[1] for server in held]
    return ports
