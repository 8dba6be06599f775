# SPDX-License-Identifier: LGPL-2.1-or-later
"""A real systemd in throw-away namespaces, with perfkeep as "make install" leaves it."""

import contextlib
import ctypes
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ContextManager, Iterator, TypeVar

from harness.cgroups import cgroup
from harness.perf import Perf, Sample
from harness.programs import BUILD, SOURCE, Process, Result, background, run, wait_for

STORE = Path("/var/lib/perfkeep")
T = TypeVar("T")


@dataclass
class Container:
    init: int  # its pid on the host

    @property
    def enter(self) -> list[object]:
        return ["nsenter", "--all", "--target", self.init, "env", "-u", "TMPDIR", "HOME=/root"]

    def __call__(self, *argv: object, status: int | None = 0) -> Result:
        return run(*self.enter, *argv, status=status)

    def path(self, inside: Path | str) -> Path:
        return Path(f"/proc/{self.init}/root{inside}")

    def serve(self, server: ContextManager[T], stack: contextlib.ExitStack) -> T:
        """Starts it on the container's loopback. Only the thread that does so goes there."""

        def start() -> T:
            with open(f"/proc/{self.init}/ns/net") as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
            return stack.enter_context(server)

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(start).result()

    def show(self, key: str, unit: str = "perfkeep.service") -> str:
        return self("systemctl", "show", "--value", "-p", key, unit).stdout.strip()

    def journal(self, *matches: str) -> list[Any]:
        self("journalctl", "--sync")
        lines = self("journalctl", "--quiet", "-o", "json", *matches).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def status(self, *session: str) -> Any:
        return json.loads(self("perfkeep", "status", "--json", *session).stdout)

    def samples(self, session: str) -> list[Sample]:
        """All that the session has recorded so far, as stock perf reads it."""
        self("perfkeep", "rotate", session)
        directory = STORE / "sessions" / session
        names = sorted(path.name for path in self.path(directory).glob("*.perf.data"))
        perf = Perf(STORE / "symbols", [*self.enter, "perf"])
        return perf.samples(*(directory / name for name in names[:-1]))


def find_init(launcher: Process, group: Path, log: Path) -> int | None:
    assert launcher.poll() is None, log.read_text()
    for members in group.glob("payload/init.scope/cgroup.procs"):
        for pid in members.read_text().split():
            if Path(f"/proc/{pid}/root/run/systemd/private").exists():
                return int(pid)
    return None


@contextlib.contextmanager
def booted_systemd(directory: Path) -> Iterator[Container]:
    """Nothing of perfkeep's is enabled or running yet."""
    tree, root, log = directory / "tree", directory / "root", directory / "boot.log"
    root.mkdir()
    run("make", "-C", BUILD, "install", f"DESTDIR={tree}", umask=0o022)
    with cgroup(f"-{directory.stat().st_ino}") as group, log.open("w") as output:
        with background(
            *("sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', group),
            *("unshare", "-mCnpf", "--mount-proc", "--kill-child"),
            *(SOURCE / "tests/harness/boot-systemd", tree, root),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        ) as launcher:
            container = Container(wait_for(lambda: find_init(launcher, group, log), "systemd"))
            container("systemctl", "start", "basic.target")
            yield container
