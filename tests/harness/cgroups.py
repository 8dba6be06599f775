# SPDX-License-Identifier: LGPL-2.1-or-later
"""Cgroups of a test's own."""

import contextlib
import os
from pathlib import Path
from typing import ContextManager, Iterator

from harness.programs import run, wait_for


def unified_root() -> Path:
    return Path(run("findmnt", "-nft", "cgroup2", "-o", "TARGET").stdout.strip())


@contextlib.contextmanager
def cgroup_at(directory: Path) -> Iterator[Path]:
    """Ends all that is still in it when the block does."""
    directory.mkdir()
    try:
        yield directory
    finally:
        (directory / "cgroup.kill").write_text("1")
        wait_for(lambda: "populated 0" in (directory / "cgroup.events").read_text(), "it to empty")
        run("find", directory, "-depth", "-type", "d", "-delete")


def cgroup(suffix: str = "") -> ContextManager[Path]:
    """One at the top of the hierarchy."""
    return cgroup_at(unified_root() / f"perfkeep-test-{os.getpid()}{suffix}")


def inside(directory: Path) -> list[object]:
    """What to put before a command to run it there."""
    return ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', directory]
