# SPDX-License-Identifier: LGPL-2.1-or-later
"""Queries on real recordings, perf's and ours, with stock perf as the judge."""

import collections
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tarfile
import time
import urllib.request
from pathlib import Path
from typing import Any

import pytest
from harness.daemon import Daemon
from harness.machines import with_tracefs
from harness.perf import Perf
from harness.programs import (
    FRAME_POINTERS,
    PERFKEEP,
    WORKLOADS,
    background,
    compile_workload,
    run,
    wait_for,
)

pytestmark = pytest.mark.root

KERNEL_WORK = "dd if=/dev/urandom of=/dev/null bs=64k count=300 status=none"


@pytest.fixture(scope="module")
def call_paths(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return compile_workload("call_paths", tmp_path_factory.mktemp("bin") / "paths", *FRAME_POINTERS)


def top(*argv: object, **options: Any) -> list[Any]:
    rows: list[Any] = json.loads(run(PERFKEEP, "top", "--json", *argv, **options).stdout)["rows"]
    return rows


def is_symbol(name: str) -> bool:
    """Without one, perf gives an address, and perfkeep a file or an offset.

    PLT stubs count as none, since perf 6.1 takes them for part of _init.
    """
    return not re.search(r"^\[|\+0x|^0x|^0+$|@plt$|^_init$", name)


def our_counts(rows: list[Any], column: str = "self") -> collections.Counter[str]:
    counts: collections.Counter[str] = collections.Counter()
    for row in rows:
        counts[row["name"] if is_symbol(row["name"]) else ""] += row[column]
    return +counts


def perf_counts(report: str) -> collections.Counter[str]:
    counts: collections.Counter[str] = collections.Counter()
    for samples, name in re.findall(r"(?m)^ *(\d+) +\[.\] (.*?) *$", report):
        counts[name if is_symbol(name) else ""] += int(samples)
    return counts


COUNT_OPTIONS = ("--stdio", "--no-children", "-g", "none", "--no-inline", "-F", "sample,symbol")


def assert_counts_equal(file: Path, perf: Perf = Perf()) -> None:
    rows = top(file)
    assert our_counts(rows) == perf_counts(perf("report", *COUNT_OPTIONS, "-i", file))
    assert sum(row["self"] for row in rows) > 100

    own = {row["name"]: row["total"] for row in rows if row["library"] == "paths"}
    totals = collections.Counter(
        name
        for sample in perf.samples(file)
        for name in {frame.symbol for frame in sample.frames if frame.file.endswith("/paths")}
    )
    assert {name: totals[name] for name in own if is_symbol(name)} == {
        name: total for name, total in own.items() if is_symbol(name)
    }


@pytest.mark.parametrize(
    "options",
    [
        ["-g"],
        ["-g", "-z", "--buildid-mmap", "-k", "mono", "--all-cgroups"],
        ["-z", "-d", "--sample-cpu", "--intr-regs", "-W", "-s"],
    ],
    ids=" ".join,
)
def test_counts_equal_perfs_on_its_files(
    tmp_path: Path, call_paths: Path, options: list[str]
) -> None:
    file, script = (
        tmp_path / "perf.data",
        f"{KERNEL_WORK} & {call_paths} 0.1 & exec {call_paths} 0.2",
    )
    Perf()("record", "-e", "cpu-clock", "-F", 2000, *options, "-o", file, "sh", "-c", script)
    assert_counts_equal(file)

    run(PERFKEEP, "extract", file, "-o", tmp_path / "copy.data")
    assert Perf().samples(tmp_path / "copy.data") == Perf().samples(file)


def test_stacks_that_perf_copied_are_unwound(tmp_path: Path, call_paths: Path) -> None:
    file = tmp_path / "perf.data"
    Perf()(
        "record", "-e", "cpu-clock", "-F", 999, "--call-graph=dwarf", "-o", file, call_paths, 0.2
    )
    rows = top(file)
    assert our_counts(rows) == perf_counts(Perf()("report", *COUNT_OPTIONS, "-i", file))
    assert our_counts(rows, "total")["main"] > 0.9 * our_counts(rows).total()


@pytest.mark.parametrize("options", [[], ["-z"]])
def test_piped_data(tmp_path: Path, call_paths: Path, options: list[str]) -> None:
    file = tmp_path / "piped"
    record = ["perf", "record", "-q", "-e", "cpu-clock,sched:sched_process_exit", "-g", *options]
    with file.open("wb") as output:
        argv = [*with_tracefs(), *record, "-o", "-", call_paths, 0.1]
        subprocess.run(list(map(str, argv)), stdout=output, check=True)
    report = Perf()("report", *COUNT_OPTIONS, "-i", file).split("sched:sched_process_exit")[0]

    with background("cat", file, stdout=subprocess.PIPE) as cat:
        assert our_counts(top("-", stdin=cat.stdout)) == perf_counts(report)
    assert top(file, "--event", "sched:sched_process_exit", "--by", "context")[0]["name"] == "task"
    run(PERFKEEP, "extract", file, "-o", tmp_path / "copy.data")
    assert Perf().count(tmp_path / "copy.data") == perf_counts(report).total() + 1


def test_perfs_files_say_what_they_lack(tmp_path: Path, call_paths: Path) -> None:
    file = tmp_path / "perf.data"
    Perf()("record", "-e", "cpu-clock:u", "-o", file, call_paths, 0.1)
    assert "-k mono" in run(PERFKEEP, "top", "--since", "1h", file, status=1).stderr
    assert "--all-cgroups" in run(PERFKEEP, "top", "--unit", "a", file, status=1).stderr
    with background("cat", file, stdout=subprocess.PIPE) as cat:
        assert "give its name" in run(PERFKEEP, "top", "-", stdin=cat.stdout, status=1).stderr
    os.truncate(file, 8000)
    cut = run(PERFKEEP, "top", file, status=1)
    assert "cut short" in cut.stderr and "paths" in cut.stdout


def test_another_kernel_gets_no_names_from_this_one(tmp_path: Path) -> None:
    """With -z, perf stores no build id."""
    file, release = tmp_path / "perf.data", os.uname().release.encode()
    Perf()("record", "-e", "cpu-clock:k", "-z", "-o", file, *KERNEL_WORK.split())
    assert is_symbol(top(file)[0]["name"])
    file.write_bytes(file.read_bytes().replace(release + b"\0", b"0" + release[1:] + b"\0"))
    assert not any(is_symbol(row["name"]) for row in top(file))


def test_the_vdso_is_named_without_a_build_id(tmp_path: Path) -> None:
    file, script = tmp_path / "perf.data", "import time\nfor _ in range(10**6): time.time()"
    Perf()("record", "-e", "cpu-clock", "-z", "-o", file, sys.executable, "-c", script)
    in_vdso = [row["name"] for row in top(file) if row["library"] == "[vdso]"]
    assert in_vdso and in_vdso[0] != "[vdso]"


def test_counts_equal_perfs_on_our_files(tmp_path: Path, call_paths: Path) -> None:
    file, script = tmp_path / "perf.data", f"{KERNEL_WORK} & {call_paths} 0.3; wait"
    run(PERFKEEP, "record", "-F", 999, "-o", file, "--", "sh", "-c", script)
    assert_counts_equal(file)


def test_a_store_from_the_live_segment_to_a_bundle(
    tmp_path: Path, daemon: Daemon, call_paths: Path
) -> None:
    program = Path(shutil.copy(call_paths, tmp_path))
    with background(program, 1000) as load:
        for _ in range(2):
            daemon("start", "default", "-F", 999, "-p", load.pid)
            for command in ("rotate", "stop"):
                since = f"@{time.time():.6f}"
                wait_for(
                    lambda: "function_" in daemon("top", "--since", since, status=None).stdout, "it"
                )
                daemon(command, "default")
    program.unlink()

    samples = daemon.perf.samples(*daemon.segments("default"))
    counts = collections.Counter(sample.symbols[0] for sample in samples)
    counts = our_counts([{"name": name, "self": n} for name, n in counts.items()])
    assert our_counts(json.loads(daemon("top", "--json").stdout)["rows"]) == counts
    assert perf_counts(daemon("report", "--", *COUNT_OPTIONS).stdout) == counts

    daemon("bundle", "-o", tmp_path / "case.tar")
    with tarfile.open(tmp_path / "case.tar") as archive:
        archive.extractall(tmp_path)
    shutil.rmtree(daemon.store / "symbols")
    assert Perf(tmp_path / "case/symbols").samples(tmp_path / "case/perf.data") == samples
    assert perf_counts(run(tmp_path / "case/report", *COUNT_OPTIONS).stdout) == counts
    assert f"no symbols for {program}" in daemon("top").stderr


def test_tracepoints_tell_their_context(tmp_path: Path, call_paths: Path) -> None:
    file = tmp_path / "perf.data"
    events = "timer:hrtimer_expire_entry,irq:softirq_entry"
    run(*with_tracefs(), "perf", "record", "-e", events, "-g", "-o", file, call_paths, 0.3)
    timers = top(file, "--by", "context")
    assert timers[0]["name"] == "hardirq"
    assert [row["name"] for row in top(file, "--event=irq:softirq_entry", "--by=context")] == [
        "softirq"
    ]


def test_perf_maps_name_jit_code_in_perfs_files(tmp_path: Path) -> None:
    program, file = compile_workload("mapped_loop", tmp_path / "loop"), tmp_path / "perf.data"
    pid = int(Perf()("record", "-e", "cpu-clock", "-o", file, program))
    try:
        counts = our_counts(top(file))
        assert counts["JS:*spin app.js:1"] > 10
        assert counts == perf_counts(Perf()("report", *COUNT_OPTIONS, "-i", file))
    finally:
        os.unlink(f"/tmp/perf-{pid}.map")


class Stripped:
    """A recording of inlined.cc, whose debug file lies where nothing looks for it."""

    def __init__(self, directory: Path) -> None:
        self.whole, self.file = directory / "debug/whole", directory / "perf.data"
        self.whole.parent.mkdir()
        flags = ["-g", "-O1", "-fno-toplevel-reorder", "-Wl,--build-id"]
        run("g++", *flags, WORKLOADS / "inlined.cc", "-o", self.whole)
        run("strip", self.whole, "-o", directory / "stripped")
        run(PERFKEEP, "record", "-F", 999, "-o", self.file, "--", directory / "stripped")

    def stacks(self, *options: object, **run_options: Any) -> list[str]:
        text = run(PERFKEEP, "convert", "--to=folded", self.file, *options, **run_options).stdout
        return sorted(text.splitlines(), key=lambda line: -int(line.rpartition(" ")[2]))


def test_stripped_code_is_grouped_by_function(tmp_path: Path) -> None:
    recording = Stripped(tmp_path)
    start = re.findall(
        r"(?m)^0*(\w+) . shop::Till<int>::ring", run("nm", "-C", recording.whole).stdout
    )
    hottest = top(recording.file)[0]
    assert hottest["name"] == f"stripped+0x{start[0]}" and hottest["self_percent"] > 40


def test_names_are_demangled_and_debug_files_add_inlined_frames(tmp_path: Path) -> None:
    recording = Stripped(tmp_path)
    run(PERFKEEP, "record", "-F", 999, "-o", recording.file, "--", recording.whole)
    names = set(our_counts(top(recording.file), "total"))
    assert {"shop::Till<int>::ring", "shop::stock::count", "shop::stock::order"} <= names
    assert "never_returns" in names and not {"never_called", "stir"} & names

    assert ";main;never_returns;work_until_exit;shop::Till<int>::ring;stir " in (
        recording.stacks("--inline")[0]
    )
    source = (WORKLOADS / "inlined.cc").read_text().splitlines()
    hottest = top(recording.file, "--by", "line")[0]
    name, line = hottest["name"].split(":")
    assert (name, hottest["function"]) == ("inlined.cc", "stir")
    assert "1000000" in source[int(line) - 1] + source[int(line) - 2]


def test_debuginfod_is_asked_only_on_request(tmp_path: Path) -> None:
    recording = Stripped(tmp_path)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    environment = os.environ | {"DEBUGINFOD_URLS": url, "no_proxy": "127.0.0.1"}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def has_scanned() -> bool:
        try:
            return b"found_debuginfo_total" in direct.open(f"{url}/metrics").read()
        except OSError:
            return False

    server = ["debuginfod", "-p", port, "-d", ":memory:", "-F", recording.whole.parent]
    with background(*server, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        wait_for(has_scanned, "debuginfod")
        assert "stir" not in recording.stacks("--inline", env=environment)[0]
        assert ";main;" in recording.stacks("--debuginfod", env=environment)[0]
        assert "::ring;stir " in recording.stacks("--debuginfod", env=environment)[0]
    assert "names no" in run(PERFKEEP, "top", "--debuginfod", recording.file, status=1).stderr


def test_heavy_libraries_are_not_loaded_unasked() -> None:
    loaded = run(PERFKEEP, "top", "--help", env=os.environ | {"LD_DEBUG": "files"}).stderr
    assert "libzstd" in loaded and not re.search("lib(debuginfod|curl|archive|xml)", loaded)
