# SPDX-License-Identifier: LGPL-2.1-or-later
"""A recording on a made-up host with many CPUs, by tests/tools/replay."""

import json
from pathlib import Path
from typing import Any, Sequence

from harness.programs import BUILD, run


def replay(
    store: Path, cpus: int, seconds: float, when_full: str, options: Sequence[str], script: str
) -> Any:
    """What the tool prints, with the growth of some of the status's counters added."""
    store.mkdir()
    tool, length_ms = BUILD / "tests/tools/replay", round(seconds * 1000)
    outcome = json.loads(
        run(tool, store, cpus, length_ms, when_full, *options, "--", "sh", "-c", script).stdout
    )
    for key in ("samples", "lost", "unnamed", "bytes"):
        outcome[key] = outcome["after"][key] - outcome["before"][key]
    return outcome
