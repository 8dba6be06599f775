# SPDX-License-Identifier: LGPL-2.1-or-later
"""Chosen allocations, writes and syncs, failed one in a run. tests/interop fails them all."""

import functools
import re
import subprocess
from pathlib import Path

import pytest

from harness import fault_scenarios
from harness.exportd import EXPORTD
from harness.faults import Faults
from harness.programs import PERFKEEP, PERFKEEPD

pytestmark = pytest.mark.root


def fail_first_of_each(faults: Faults, *patterns: str) -> None:
    sites = faults.calls()
    chosen = {p: next((site for site in sites if re.search(p, str(site))), None) for p in patterns}
    assert all(chosen.values()), [pattern for pattern in patterns if not chosen[pattern]]
    faults.fail_each([site for site in chosen.values() if site])


@pytest.fixture(scope="module")
def store(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return fault_scenarios.make_old_store(tmp_path_factory.mktemp("faults") / "old")


def test_recorder(tmp_path: Path, store: Path) -> None:
    scenario = functools.partial(fault_scenarios.recorder, store, "uring", False)
    fail_first_of_each(
        Faults(tmp_path, PERFKEEPD, scenario),
        "uring_write #3 .* commit ",
        "uring_write #4 .* commit ",
        "uring_fsync #1 .* make_durable ",
        "futimens #1 .* make_durable ",
        "decompress_more .* segment_audit_records ",  # once taken for damage, and cut off
        "feature_set_host ",
        "strdup .* saved_session_list ",
        "encode_sealed_part .* file_encoder_seal ",
        "json_set_text .* recording_options_to_json ",
    )


def test_record(tmp_path: Path) -> None:
    fail_first_of_each(
        Faults(tmp_path, PERFKEEP, functools.partial(fault_scenarios.record, "aio")),
        "aio_write #1 ",
        "aio_write #4 ",
        "aio_fsync #1 ",
        "renameat .* publish ",
        "file_encoder_begin ",
        "pthread_create .* segment_writer_new ",
    )


def test_exporter(tmp_path: Path, store: Path) -> None:
    fail_first_of_each(
        Faults(tmp_path, EXPORTD, functools.partial(fault_scenarios.exporter, store)),
        "text_printable .* otlp_dictionary_string ",
        "json_parse .* ledger_load ",
        "write .* ledger_save ",
        "sync .* ledger_save ",
    )


@pytest.mark.parametrize(
    "command, patterns",
    [
        ("top --json", ["json_set_u64 ", "json_format_indented ", "check_id ", "entries_add "]),
        ("flamegraph -o out.html", ["json_append .* summarize ", "json_format "]),
        ("convert --to pprof -o out", ["text_printable .* add_string "]),
    ],
)
def test_query(tmp_path: Path, store: Path, command: str, patterns: list[str]) -> None:
    scenario = fault_scenarios.query_scenario(store, command.split())
    fail_first_of_each(Faults(tmp_path, PERFKEEP, scenario), *patterns)


@pytest.mark.parametrize("command", ["top", "segments --json", "flamegraph", "convert --to pprof"])
def test_output_that_cannot_be_written(store: Path, command: str) -> None:
    with open("/dev/full", "w") as full:
        argv = [str(PERFKEEP), *command.split(), f"--state-dir={store}"]
        result = subprocess.run(argv, stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1 and "No space left" in result.stderr
