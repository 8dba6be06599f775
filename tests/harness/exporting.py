# SPDX-License-Identifier: LGPL-2.1-or-later
"""Stores for the exporter to send, and what it says of each destination."""

import collections
import json
from dataclasses import replace
from pathlib import Path
from typing import Any, Sequence

from harness.exportd import running_exportd
from harness.made_up import Store, Taken
from harness.programs import PERFKEEP, run, wait_for


def add_sealed(store: Store, minute: int, samples: Sequence[Taken], **options: Any) -> Path:
    """The samples' seconds count from that minute."""
    moved = [replace(taken, second=60 * minute + taken.second) for taken in samples]
    file = store.add(60 * minute, 60 * minute + 60, moved, **options)
    file.chmod(0o440)
    return file


def varied(tag: object, count: int = 1) -> list[Taken]:
    """Samples that each have a stack of their own, which the segment itself names."""
    return [Taken(i / count, f"main;work {tag}.{i}") for i in range(count)]


def add_minutes(store: Store, *minutes: int, each: int = 1) -> collections.Counter[str]:
    """Returns the samples by stack."""
    for minute in minutes:
        add_sealed(store, minute, varied(minute, each))
    return collections.Counter(taken.stack for m in minutes for taken in varied(m, each))


def ledger(store: Path, name: str = "fleet") -> Any:
    file = store / "export" / f"{name}.json"
    wait_for(file.exists, "the destination's ledger")
    return json.loads(file.read_text())


def await_error(store: Path, words: str, name: str = "fleet") -> Any:
    def found() -> Any:
        figures = ledger(store, name)
        return words in (figures["last_error"] or "") and figures

    return wait_for(found, f"the error {words!r}")


def export_all(store: Path, config: str, **environment: str) -> Any:
    """Runs an exporter until it has no backlog. Returns the ledger of the destination "fleet"."""
    with running_exportd(store, config, **environment) as exportd:
        exportd.catch_up()
    return ledger(store)


def assert_equals_top(stacks: collections.Counter[str], store: Path, *selection: str) -> None:
    """The same functions, and the same samples in each."""
    arrived = collections.Counter({name: 0 for stack in stacks for name in stack.split(";")})
    for stack, count in stacks.items():
        arrived[stack.rpartition(";")[2]] += count
    argv = ["top", "--json", "--limit", 0, "--state-dir", store, *selection]
    top = json.loads(run(PERFKEEP, *argv).stdout)
    expected: collections.Counter[str] = collections.Counter()
    for row in top["rows"]:
        expected[row["name"]] += row["self"]
    assert dict(arrived) == dict(expected)
    assert stacks.total() == top["samples"] > 0
