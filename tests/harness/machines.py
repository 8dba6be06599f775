# SPDX-License-Identifier: LGPL-2.1-or-later
"""Running programs in a mount namespace that has tracefs, and maybe another machine's files."""

import ctypes
import shlex
from pathlib import Path
from typing import Mapping

from harness.programs import run

CLONE_NEWNS = 0x20000
DEVICES = "/sys/bus/event_source/devices"
MOUNT_TRACEFS = "mountpoint -q /sys/kernel/tracing || mount -t tracefs tracefs /sys/kernel/tracing"


def in_namespace(*steps: str) -> list[object]:
    """Words to put before a command. The steps are shell commands that run first."""
    return ["unshare", "--mount", "sh", "-ec", "\n".join([*steps, 'exec "$@"']), "sh"]


def with_tracefs() -> list[object]:
    return in_namespace(MOUNT_TRACEFS)


def mount_private_tracefs() -> None:
    """For this process from now on, or perf would mount it for the whole host."""
    assert ctypes.CDLL(None).unshare(CLONE_NEWNS) == 0
    run("sh", "-ec", f"mount --make-rprivate /; {MOUNT_TRACEFS}")


def with_files(directory: Path, files: Mapping[str, str]) -> list[object]:
    """Files under DEVICES take the place of all PMUs, and those under /etc add to it."""
    mounts = {}
    for name, text in files.items():
        path = directory / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
        target = next((top for top in (DEVICES, "/etc") if name.startswith(top)), name)
        source = shlex.quote(f"{directory}{target}")
        overlay = f"mount -t overlay overlay -o lowerdir={source}:/etc /etc"
        mounts[target] = overlay if target == "/etc" else f"mount --bind {source} {target}"
    return in_namespace(MOUNT_TRACEFS, *mounts.values())


def two_sockets(directory: Path) -> list[object]:
    """A ThunderX2 whose memory controllers are really this machine's software and msr PMUs."""
    files = {"/proc/cpuinfo": "CPU implementer\t: 0x43\nCPU part\t: 0x0af"}
    for socket, (real, code) in enumerate([("software", 9), ("msr", 0)]):
        unit = f"{DEVICES}/uncore_dmc_{socket}"
        files[f"{unit}/type"] = Path(DEVICES, real, "type").read_text().strip()
        files[f"{unit}/cpumask"] = str(socket)
        files[f"{unit}/format/event"] = "config:0-4"
        files[f"{unit}/events/read_txns"] = "event=0"
        files[f"{unit}/events/write_txns"] = f"event={code}"
        files[f"/sys/devices/system/cpu/cpu{socket}/topology/physical_package_id"] = str(
            36 + socket
        )
    return with_files(directory, files)
