# SPDX-License-Identifier: LGPL-2.1-or-later
"""Queries against outside peers: go tool pprof, samply and the newest perf."""

import collections
import gzip
import json
import os
import re
from pathlib import Path
from typing import Any

import pytest
from harness.debian import sysroot
from harness.made_up import Store, Taken, steady
from harness.perf import Perf
from harness.programs import PEERS, PERFKEEP, compile_workload, from_conda, run
from interop.test_other_readers import PACKAGES, unpacked


def pprof(file: Path, *options: str) -> str:
    """Newer versions of Go build the tool when it is first run."""
    environment = os.environ | {"GOCACHE": str(PEERS / "go-build")}
    argv = ["go", "tool", "pprof", "-symbolize=none", *options, file]
    return run(*argv, env=environment, timeout=600).stdout


def pprof_top(file: Path, *options: str) -> dict[str, tuple[int, int]]:
    text = pprof(file, "-top", "-sample_index=samples", "-nodefraction=0", *options)
    rows = re.findall(r"(?m)^ *(\d+) +\S+% +\S+% +(\d+) +\S+% +(.*)$", text)
    return {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}


@pytest.fixture
def recording(tmp_path: Path) -> Path:
    program, file = compile_workload("call_paths", tmp_path / "paths"), tmp_path / "perf.data"
    run(PERFKEEP, "record", "-F", 999, "-o", file, "--", program, 0.5)
    return file


def top(file: Path) -> Any:
    return json.loads(run(PERFKEEP, "top", "--json", file).stdout)


@pytest.mark.root
def test_pprof_counts_as_top_does(tmp_path: Path, recording: Path) -> None:
    run(PERFKEEP, "convert", "--to", "pprof", recording, "-o", tmp_path / "cpu.pb.gz")
    theirs = pprof_top(tmp_path / "cpu.pb.gz")
    rows = top(recording)["rows"]
    assert len(rows) > 100
    for row in rows:
        if row["library"] == "paths":
            assert theirs[row["name"]] == (row["self"], row["total"])
    assert sum(flat for flat, _ in theirs.values()) == top(recording)["samples"]


def test_pprof_reads_labels_times_and_hostile_names(tmp_path: Path) -> None:
    store, file = Store(tmp_path / "store"), tmp_path / "cpu.pb.gz"
    web = steady(0, 30, "main;serve", comm="web", cgroup="/system.slice/web.service")
    store.add(0, 60, [*web, Taken(40, "main;a\udcff\nb", comm="\udcfe", pid=0)])
    store("convert", "--to", "pprof", "-o", file)

    assert pprof_top(file, "-tagfocus=unit=web.service") == {"serve": (30, 30), "main": (0, 30)}
    assert pprof_top(file, "-tagfocus=pid=^0$") == {r"a\xff\x0ab": (1, 1), "main": (0, 1)}
    heading = pprof(file, "-top")
    assert "Type: cpu" in heading and "Duration: 60s, Total samples = 310ms" in heading


@pytest.mark.root
def test_samply_reads_an_uncompressed_extract(tmp_path: Path, recording: Path) -> None:
    plain, profile = tmp_path / "plain.data", tmp_path / "profile.json.gz"
    run(PERFKEEP, "extract", "--no-compress", recording, "-o", plain)
    run(from_conda("samply", "samply", "0.13.1"), "import", "--save-only", "-o", profile, plain)

    imported = json.loads(gzip.decompress(profile.read_bytes()))
    threads = imported["threads"]
    assert sum(thread["samples"]["length"] for thread in threads) == top(recording)["samples"]
    assert "paths" in {library["name"] for library in imported["libs"]}
    assert max(thread["stackTable"]["length"] for thread in threads) > 500


@pytest.mark.root
def test_the_newest_perf_writes_what_we_read_and_reads_our_bundle(tmp_path: Path) -> None:
    newest = Perf(command=unpacked(sysroot("amd64", PACKAGES["sid"], "sid"), "usr/bin/perf"))
    program, file = compile_workload("call_paths", tmp_path / "paths"), tmp_path / "perf.data"
    newest("record", "-e", "cpu-clock:u", "-g", "-z", "--buildid-mmap", "-o", file, program, 0.3)
    assert newest.count(file, "COMPRESSED2") > 0

    def functions(perf: Perf, file: Path) -> dict[str, int]:
        leaves = (sample.symbols[0] for sample in perf.samples(file))
        return collections.Counter(name for name in leaves if name.startswith("function_"))

    expected = functions(newest, file)
    rows = [row for row in top(file)["rows"] if row["name"].startswith("function_") and row["self"]]
    assert {row["name"]: row["self"] for row in rows} == expected and len(expected) > 100

    run(PERFKEEP, "bundle", file, "-o", tmp_path / "case.tar")
    run("tar", "xf", "case.tar", cwd=tmp_path)
    program.unlink()
    for command in (newest.command, ["perf"]):
        perf = Perf(tmp_path / "case/symbols", command)
        assert functions(perf, tmp_path / "case/perf.data") == expected
