# SPDX-License-Identifier: LGPL-2.1-or-later
"""Small file systems in a private mount namespace, to fill, freeze and break."""

import contextlib
import errno
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator

from harness.daemon import Daemon, running_daemon
from harness.programs import background, run, wait_for


@dataclass(frozen=True)
class Mounts:
    pid: int

    @property
    def enter(self) -> list[object]:
        return ["nsenter", "--mount", "--target", self.pid]

    def outside(self, path: Path) -> Path:
        """The path by which the test itself gets there."""
        return Path(f"/proc/{self.pid}/root{path}")

    def tmpfs(self, path: Path, size: str) -> None:
        self.outside(path).mkdir(exist_ok=True)
        run(*self.enter, "mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", path)

    def image(self, image: Path, path: Path, options: str = "defaults") -> None:
        self.outside(path).mkdir(exist_ok=True)
        run(*self.enter, "mount", "-o", f"loop,{options}", image, path)

    def ext4(self, image: Path, path: Path, *features: str, size: str = "256M") -> None:
        eager = "lazy_itable_init=0,lazy_journal_init=0"
        run(*self.enter, "mkfs.ext4", "-q", "-b4096", "-E", eager, *features, image, size)
        self.image(image, path, "errors=continue")

    @contextlib.contextmanager
    def frozen(self, path: Path) -> Iterator[None]:
        run(*self.enter, "fsfreeze", "--freeze", path)
        try:
            yield
        finally:
            run(*self.enter, "fsfreeze", "--unfreeze", path)

    @contextlib.contextmanager
    def filled(self, path: Path) -> Iterator[None]:
        filler = self.outside(path) / "filler"

        def is_archiving() -> bool:
            return any(n.endswith(".tmp") for _, _, names in os.walk(filler.parent) for n in names)

        with filler.open("wb", buffering=0) as file:
            # A file that is being archived gives its room back when it does not fit.
            before = -1
            while before < (before := file.tell()):
                for size in 1 << 20, 4096:
                    try:
                        while True:
                            file.write(bytes(size))
                    except OSError as error:
                        assert error.errno == errno.ENOSPC
                wait_for(lambda: not is_archiving(), "the archive")
        yield
        filler.unlink()

    def free_bytes(self, path: Path) -> int:
        disk = os.statvfs(self.outside(path))
        return disk.f_bavail * disk.f_frsize

    @contextlib.contextmanager
    def daemon(self, directory: Path, **options: Any) -> Iterator[Daemon]:
        """Serves directory/store, on whatever is mounted there."""
        with running_daemon(directory, wrapper=self.enter, **options) as daemon:
            daemon.store = self.outside(daemon.store)
            yield daemon


@contextlib.contextmanager
def private_mounts() -> Iterator[Mounts]:
    holder = ["unshare", "--mount", "--propagation=private", "sh", "-c", "echo; exec cat"]
    with background(*holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout and process.stdout.readline()
        yield Mounts(process.pid)
