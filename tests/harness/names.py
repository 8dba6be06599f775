# SPDX-License-Identifier: LGPL-2.1-or-later
"""Recording the test's own processes, to see what their frames are called."""

import contextlib
import os
import signal
import subprocess
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterator, Sequence

from harness.daemon import running_daemon
from harness.perf import Perf, Sample
from harness.programs import PATIENCE_S, PERFKEEP, Process, background, run, wait_for

# Runs a command in a pid namespace with its own /tmp. What the mount covers stays within reach as
# descriptors: 3 for the program, and 4 for the working directory.
PRIVATE_TMP = (
    *("unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c"),
    'exec 3<"$0" 4<. && mount -t tmpfs none /tmp && cd /tmp && exec /proc/self/fd/3 "$@"',
)


@dataclass
class Recorder:
    """A session of a daemon, or else perfkeep record with ~/.debug."""

    directory: Path
    daemon: bool
    status: Any = field(default=None, init=False)  # a session's, shortly before it stopped
    cpu_seconds: float = field(default=0, init=False)  # the daemon's, while it sampled

    @property
    def archive(self) -> Path:
        return self.directory / "store/symbols" if self.daemon else Path.home() / ".debug"

    @property
    def files(self) -> list[Path]:
        return sorted(self.directory.glob("store/sessions/*/*.data" if self.daemon else "*.data"))

    def record_command(self) -> list[object]:
        return [PERFKEEP, "record", "-F999", "-o", self.directory / "recorded.data"]

    @contextlib.contextmanager
    def watching(self, pid: int | None = None, *options: object) -> Iterator[None]:
        """Samples a process, or else this one, and whatever it starts within the block."""
        options = ("-p", pid or os.getpid(), *options)
        if self.daemon:
            with running_daemon(self.directory) as daemon:
                daemon("start", "test", "-F999", *options)
                before = cpu_seconds(daemon.process.pid)
                yield
                self.cpu_seconds = cpu_seconds(daemon.process.pid) - before
                daemon("pause", "test", status=None)
                self.status = daemon.status("test")
                daemon("stop", "test", status=None)
            return
        with background(*self.record_command(), *options) as process:
            wait_for(lambda: self.files, "the recording to start")
            yield
            process.send_signal(signal.SIGINT)
            assert process.wait(PATIENCE_S) == 0

    def record(
        self,
        *argv: object,
        options: Sequence[object] = (),
        wrapper: Sequence[object] = (),
        **popen: Any,
    ) -> None:
        """Samples a command. The wrapper goes around perfkeep record."""
        if self.daemon:
            with self.watching(None, *options):
                run(*argv, **popen)
        else:
            run(*wrapper, *self.record_command(), *options, "--", *argv, **popen)

    def samples(self) -> list[Sample]:
        return Perf(self.archive if self.daemon else None).samples(*self.files)

    def stored_bytes(self) -> bytes:
        files = [*self.files, *(path for path in self.archive.rglob("*") if path.is_file())]
        return b"".join(bytes(path) + path.read_bytes() for path in files)


@contextlib.contextmanager
def started(*argv: object) -> Iterator[Process]:
    """A workload, once it has said that it is ready."""
    with background(*argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout and process.stdout.readline() == "ready\n"
        yield process


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def let_run(pid: int, seconds: float = 0.1) -> None:
    """Waits until the process has used that much more CPU time."""
    until = cpu_seconds(pid) + seconds
    wait_for(lambda: cpu_seconds(pid) >= until, "the workload to run")


def leaves(samples: list[Sample], comm: str) -> Counter[str]:
    """Where the threads of that name were."""
    return Counter(s.frames[0].symbol for s in samples if s.comm == comm and s.frames)


def assert_named(samples: list[Sample], *names: str, share: float = 0.7) -> None:
    """Each thread of these names was mostly in the function of its name, and never in another's."""
    for name in names:
        seen = leaves(samples, name)
        assert seen[name] >= max(share * seen.total(), 5), (name, seen)
        assert set(seen) & set(names) == {name}, (name, seen)
