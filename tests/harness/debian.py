# SPDX-License-Identifier: LGPL-2.1-or-later
"""Debian's packages for another architecture or release, unpacked beside this system."""

import os
import tempfile
from pathlib import Path
from typing import Sequence

from harness.programs import PEERS, run

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def mirror() -> str:
    """The one that this system installs from."""
    wanted = ["Origin: Debian", "Label: Debian", "Created-By: Packages"]
    return run("apt-get", "indextargets", "--format", "$(REPO_URI)", *wanted).stdout.split()[0]


def download(architecture: str, suite: str, packages: Sequence[str], state: Path) -> list[Path]:
    """The packages with all that they depend on, through an apt that knows of nothing installed."""
    for directory in ("lists/partial", "cache/archives/partial", "parts"):
        (state / directory).mkdir(parents=True)
    (state / "status").touch()
    # Backports depend on their release.
    suites = {suite, suite.removesuffix("-backports")}
    lines = (f"deb [signed-by={KEYRING}] {mirror()} {name} main\n" for name in suites)
    (state / "sources.list").write_text("".join(lines))
    settings = {
        "APT::Architecture": architecture,
        "APT::Architectures": architecture,
        "APT::Default-Release": suite,
        "Dir::Cache": state / "cache",
        "Dir::Etc::SourceList": state / "sources.list",
        "Dir::Etc::SourceParts": state / "parts",
        "Dir::State::Lists": state / "lists",
        "Dir::State::Status": state / "status",
    }
    apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
    run(*apt, "update", "--error-on=any", timeout=600)
    run(*apt, "install", "--download-only", "--no-install-recommends", *packages, timeout=1800)
    return sorted(state.glob("cache/archives/*.deb"))


def sysroot(architecture: str, packages: Sequence[str], suite: str = "bookworm") -> Path:
    """Kept under PEERS, and made anew when the list of packages changes."""
    root = PEERS / f"sysroot-{architecture}-{suite}"
    stamp, wanted = root / "packages", " ".join(sorted(packages))
    if stamp.exists() and stamp.read_text() == wanted:
        return root

    run("rm", "-rf", root)
    root.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as state:
        for package in download(architecture, suite, packages, Path(state)):
            run("dpkg-deb", "--extract", package, root)
    for link in root.rglob("*"):
        if link.is_symlink() and (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))
    stamp.write_text(wanted)
    return root
