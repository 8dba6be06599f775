# SPDX-License-Identifier: LGPL-2.1-or-later
"""Our files, sealed and killed, as newer versions of perf and hotspot's parser read them."""

import re
from pathlib import Path

import pytest
from harness.daemon import running_daemon
from harness.debian import sysroot
from harness.perf import Perf
from harness.programs import Workload, gated_shell, run, wait_for

pytestmark = pytest.mark.root

# The hotspot of Debian 12 is built without zstd.
PACKAGES = {"bookworm-backports": ["linux-perf"], "sid": ["hotspot", "linux-perf"]}


def unpacked(root: Path, program: str) -> list[object]:
    """Runs a program on the libraries of its own release."""
    libraries = [root / "usr/lib/x86_64-linux-gnu", root / "lib/x86_64-linux-gnu"]
    libraries.append(libraries[0] / "libproxy")
    loader = next(path for lib in libraries if (path := lib / "ld-linux-x86-64.so.2").exists())
    return [loader, "--library-path", ":".join(map(str, libraries)), next(root.glob(program))]


@pytest.fixture(scope="module")
def store(tmp_path_factory: pytest.TempPathFactory, workload: Workload) -> Path:
    """Sealed segments and a killed one, of every page fault and of a clock with whole stacks."""
    script = f"{workload('faults')} 20000; {workload('split')} 0.3"
    with running_daemon(tmp_path_factory.mktemp("readers")) as daemon, gated_shell(script) as (
        pid,
        go,
    ):
        daemon("start", "faults", "-e", "page-faults", "-c", 1, "-p", pid, "--rotate", "300K")
        daemon("start", "clock", "-F", 999, "-p", pid)
        go()
        daemon("rotate", "clock")
        go()
        wait_for(lambda: touches(Perf(), daemon.store) == 40000, "a commit")
        wait_for(lambda: Perf().count(daemon.segments("clock")[-1]) > 100, "a commit")
        daemon.process.kill()
        daemon.process.wait()
    return daemon.store


def segments(store: Path, session: str = "*") -> list[Path]:
    return sorted(store.glob(f"sessions/{session}/*.perf.data"))


def touches(perf: Perf, store: Path) -> int:
    return sum(s.symbols[:1] == ["touch"] for s in perf.samples(*segments(store, "faults")))


@pytest.mark.parametrize("suite, version", [("bookworm-backports", r"6\.12"), ("sid", r"7\.")])
def test_a_newer_perf_reads_what_the_stock_one_does(store: Path, suite: str, version: str) -> None:
    command = unpacked(sysroot("amd64", PACKAGES[suite], suite), "usr/bin/perf")
    newer, stock = Perf(store / "symbols", command), Perf(store / "symbols")
    assert re.match(f"perf version {version}", newer("--version"))

    assert touches(newer, store) == 40000
    for segment in segments(store, "clock"):
        read = [(s.comm, s.tid, s.time_ns, s.period) for s in newer.samples(segment)]
        assert read == [(s.comm, s.tid, s.time_ns, s.period) for s in stock.samples(segment)]
        assert any(s.symbols[:2] == ["major", "main"] for s in newer.samples(segment))
        assert any("asm_exc_page_fault" in s.symbols for s in newer.samples(segment))


def test_hotspots_parser_counts_every_sample(store: Path) -> None:
    root = sysroot("amd64", PACKAGES["sid"], "sid")
    parser = unpacked(root, "usr/libexec/hotspot-perfparser")
    for segment in segments(store):
        result = run(*parser, "--print-stats", "--input", segment)
        assert int(re.findall(r"(?m)^samples: (\d+)", result.stdout)[0]) == Perf().count(segment)
        assert re.findall(r"samples time violations: (\d+)", result.stdout) == ["0"]
