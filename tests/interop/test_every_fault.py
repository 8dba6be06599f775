# SPDX-License-Identifier: LGPL-2.1-or-later
"""Fails each distinct allocation, write and sync of each program, one in a run."""

import functools
from pathlib import Path

import pytest

from harness import fault_scenarios
from harness.exportd import EXPORTD
from harness.faults import Faults
from harness.programs import PERFKEEP, PERFKEEPD

pytestmark = pytest.mark.root
QUERIES = [
    "top --json",
    "top --by line",
    "report -- --quiet",  # or else perf ends with a random tip
    "flamegraph -o out.html",
    "diff --session old --vs --session old",
    "extract -o out",
    "convert --to pprof -o out",
    "convert --to folded",
    "bundle -o bundle",
    "segments --json",
    "verify --json",
    "events --json --cpu thunderx2",
]


@pytest.mark.parametrize("io", ["uring", "aio"])
def test_recorder(tmp_path: Path, io: str) -> None:
    scenario = fault_scenarios.recorder_scenario(tmp_path, io, host_wide=io == "uring")
    faults = Faults(tmp_path, PERFKEEPD, scenario)
    faults.fail_each([site for site in faults.sites() if io == "uring" or "aio" in str(site)])


@pytest.mark.parametrize("io", ["uring", "aio"])
def test_record(tmp_path: Path, io: str) -> None:
    faults = Faults(tmp_path, PERFKEEP, functools.partial(fault_scenarios.record, io))
    faults.fail_each([site for site in faults.sites() if io == "uring" or "aio" in str(site)])


@pytest.fixture(scope="module")
def store(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return fault_scenarios.make_old_store(tmp_path_factory.mktemp("queries") / "old")


@pytest.mark.parametrize("command", QUERIES)
def test_query(tmp_path: Path, store: Path, command: str) -> None:
    faults = Faults(tmp_path, PERFKEEP, fault_scenarios.query_scenario(store, command.split()))
    faults.fail_each(faults.sites())


def test_exporter(tmp_path: Path, store: Path) -> None:
    faults = Faults(tmp_path, EXPORTD, functools.partial(fault_scenarios.exporter, store))
    faults.fail_each(faults.sites())
