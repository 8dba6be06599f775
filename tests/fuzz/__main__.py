# SPDX-License-Identifier: LGPL-2.1-or-later
"""Runs the chosen targets one after the other, and exits with 1 if any finds a fault."""

import argparse
import contextlib
import os
import re
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterable

from fuzz import binary_seeds, text_seeds
from harness.programs import BUILD, run

FUZZ_BUILD = BUILD.with_name("build-fuzz")
KEPT = FUZZ_BUILD / "inputs"
LIMITS = ["-timeout=20", "-malloc_limit_mb=256"]
# What a program compares would guide the mutations, and json-c's hashes are seeded at random.
REPEATABLE = ["-seed=1", "-reload=0", "-use_cmp=0", "-use_memmem=0"]


@dataclass(frozen=True)
class Target:
    seeds: Callable[[], Iterable[bytes]]
    short_runs: int  # about a second's worth
    max_bytes: int
    sources: str  # a pattern for the files whose coverage counts

    @property
    def name(self) -> str:
        return self.seeds.__name__


TARGETS = [
    Target(
        text_seeds.configuration,
        5000,
        2000,
        "/config_file|recorder/(config|daemon_l)|record/options",
    ),
    Target(text_seeds.control, 5000, 2000, "lib/control/(server|protocol)"),
    Target(binary_seeds.elf_names, 2000, 8000, "symbols/(elf_|symbol_|plt|mini|finger|debug)"),
    Target(text_seeds.event_syntax, 3000, 300, "event/(parse|terms|modif|resolve|generic)"),
    Target(text_seeds.event_tables, 1000, 2000, "event/(table|metric|catalog)"),
    Target(text_seeds.export_ledger, 3000, 2000, "export/ledger"),
    Target(text_seeds.export_responses, 10000, 1000, "exporter/(verdict|excerpt)"),
    Target(text_seeds.export_settings, 5000, 2000, "exporter/(settings|section|keys|http_s)"),
    Target(text_seeds.formulas, 30000, 600, "event/formula"),
    Target(binary_seeds.gopclntab, 3000, 1000, "go_table|go_frames"),
    Target(text_seeds.kallsyms, 5000, 3000, "symbols/kallsyms"),
    Target(binary_seeds.perf_data, 1000, 40000, "lib/perfdata/(input|decode|reader|sorter|rec)"),
    Target(text_seeds.perf_map, 5000, 3000, "symbols/(perf_map|jit_)"),
    Target(text_seeds.quantities, 20000, 100, "quantity|cpu_list|wall_time"),
    Target(binary_seeds.ring_records, 400, 8000, "ring_merge|record/(pipe|sideb|sample_w|back)"),
    Target(binary_seeds.unwinder, 1000, 8000, "lib/unwind/"),
]


def write_seeds(target: Target, corpus: Path, timed: bool) -> None:
    seeds = list(target.seeds())
    if timed and target.name == "perf_data":
        seeds += binary_seeds.recorded_by_perf()
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)


def coverage(target: Target, log: str) -> str:
    """By functions, since many of the edges lead only to a sanitizer's report."""
    functions = re.findall(r"COVERED_FUNC: hits: (\d+) edges: \S+ \S+ (\S+)", log)
    reached = [int(hits) > 0 for hits, file in functions if re.search(target.sources, file)]
    return f", {sum(reached)} of its parser's {len(reached)} functions"


def fuzz(target: Target, scratch: Path, seconds: int | None) -> bool:
    """A timed run goes on from the inputs that earlier ones have kept."""
    corpus = (KEPT if seconds else scratch) / target.name
    write_seeds(target, corpus, bool(seconds))
    options = [f"-max_len={target.max_bytes}", f"-artifact_prefix={FUZZ_BUILD}/{target.name}-"]
    if seconds:
        options += [f"-max_total_time={seconds}", "-print_coverage=1"]
    else:
        options += [f"-runs={target.short_runs}", *REPEATABLE]

    # Some tables are hashed by address.
    program = ["setarch", "--addr-no-randomize", FUZZ_BUILD / "tests/fuzz" / target.name]
    began = time.monotonic()
    with tempfile.TemporaryDirectory(dir=scratch) as empty:
        result = run(*program, *LIMITS, *options, corpus, status=None, cwd=empty, timeout=None)
    if result.returncode:
        lines = [
            line for line in result.stderr.splitlines() if not re.match(r"#\d|.*COVERED", line)
        ]
        print(f"{target.name}: FAILED", *lines[-80:], sep="\n")
        return False
    runs, edges = re.findall(r"#(\d+)\s+DONE\s+cov: (\d+)", result.stderr)[0]
    share = coverage(target, result.stderr) if seconds else ""
    print(f"{target.name}: {runs} runs in {time.monotonic() - began:.0f} s, {edges} edges{share}")
    return True


def main() -> int:
    targets = {target.name: target for target in TARGETS}
    parser = argparse.ArgumentParser(prog="scripts/fuzz")
    parser.add_argument("--seconds", type=int, help="for each target, in place of the short pass")
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(targets))
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(targets):
        parser.error(f"no target {', '.join(unknown)}")

    # In memory, since some targets sync a file for each input.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch, contextlib.chdir(scratch):
        os.environ |= {"HOME": scratch, "DEBUGINFOD_URLS": ""}
        chosen = [targets[name] for name in arguments.targets or targets]
        passed = [fuzz(target, Path(scratch), arguments.seconds) for target in chosen]
    return 0 if all(passed) else 1


sys.exit(main())
