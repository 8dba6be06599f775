# SPDX-License-Identifier: LGPL-2.1-or-later
"""libFuzzer on the reader and the queries, for $PERFKEEP_FUZZ_SECONDS (default: 30)."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from harness.made_up import Store, Taken
from harness.programs import PEERS, PERFKEEP, SOURCE, run

SANITIZERS = "-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all"
BUILD_PATIENCE_S = 1800


def build_fuzzer() -> Path:
    directory = PEERS / "fuzz-build"
    directory.mkdir(parents=True, exist_ok=True)
    options = ["CC=clang", f"CFLAGS=-O1 -g {SANITIZERS}", "--without-scdoc"]
    run(SOURCE / "configure", *options, cwd=directory)
    jobs = f"-j{os.cpu_count()}"
    run("make", jobs, "print-flags", cwd=directory)
    run("make", jobs, "tests/fuzz/query", cwd=directory, timeout=BUILD_PATIENCE_S)
    return directory / "tests/fuzz/query"


def write_seeds(corpus: Path, scratch: Path) -> None:
    samples = [Taken(n / 7, f"a;b c;d{n}", cgroup="/a.slice/b.service", pid=n) for n in range(5)]
    segment = Store(scratch).add(0, 1, samples, lost=[(0.5, 1)], gaps=[(0.1, 0.2, "cause")])
    run(PERFKEEP, "extract", segment, "-o", corpus / "compressed")
    segment.rename(corpus / "segment")

    record = ["perf", "record", "-q", "--no-bpf-event", "-e", "page-faults", "-c", "20"]
    run(*record, "-g", "-d", "-o", corpus / "perf", "true")
    run(*record, "--call-graph", "dwarf,64", "-z", "-o", corpus / "dwarf", "true")
    with (corpus / "piped").open("wb") as piped:
        subprocess.run([*record, "-g", "-o", "-", "true"], stdout=piped, check=True)


@pytest.mark.root
def test_no_input_crashes_hangs_or_fills_memory(tmp_path: Path) -> None:
    seconds = int(os.environ.get("PERFKEEP_FUZZ_SECONDS", 30))
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    write_seeds(corpus, tmp_path / "store")
    limits = [f"-max_total_time={seconds}", "-timeout=20", "-malloc_limit_mb=256", "-max_len=40000"]
    log = run(
        build_fuzzer(), *limits, "-seed=1", corpus, cwd=tmp_path, timeout=seconds + 120
    ).stderr
    print(log[-300:])
    assert int(re.findall(r"Done (\d+) runs", log)[0]) > 1000
