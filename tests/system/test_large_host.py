# SPDX-License-Identifier: LGPL-2.1-or-later
"""The whole recording on 256 CPUs' rings."""

from collections import Counter
from itertools import accumulate
from pathlib import Path

import pytest
from harness.perf import Perf
from harness.programs import compile_workload
from harness.replay import replay

pytestmark = pytest.mark.root

CPUS = 256
RUN_NS = 500_000  # by which a sample may be older than one before it


@pytest.mark.parametrize("frequency, call_graph", [(99, "dwarf"), (10000, "fp")])
def test_each_sample_is_stored_in_order_and_named(
    tmp_path: Path, frequency: int, call_graph: str
) -> None:
    # Without PIE both lie at one address, so a mapping applied out of turn gives a wrong name.
    flags = ("-O0", "-no-pie")
    one, two = (compile_workload("call_paths", tmp_path / name, *flags) for name in ("one", "two"))
    script, each = f"for i in 1 2 3; do {one} 0.01; {two} 0.01; done", 50
    store = tmp_path / "store"
    outcome = replay(store, CPUS, each / frequency, "wait", [f"frequency={frequency}"], script)
    assert outcome["after"]["call_graph"] == call_graph
    assert outcome["samples"] == outcome["offered"] == pytest.approx(CPUS * each, abs=CPUS)
    assert outcome["lost"] == outcome["unnamed"] == outcome["after"]["lost_sideband"] == 0

    perf, segment = Perf(store / "symbols"), sorted(store.glob("sessions/default/*"))[1]
    samples = perf.samples(segment)
    assert len(samples) == outcome["offered"]
    inside = [(s, f) for s in samples for f in s.frames if Path(f.file) in (one, two)]
    assert {sample.comm for sample, _ in inside} == {"one", "two"}
    assert all(sample.comm == Path(frame.file).name for sample, frame in inside)
    spinning = [s for s in samples if s.frames and s.symbols[0].startswith("function_")]
    assert len(spinning) > len(samples) / 2
    assert sum("main" in sample.symbols for sample in spinning) > 0.95 * len(spinning)

    by_cpu = Counter(perf("script", "-G", "-F", "cpu", "-i", segment).split())
    assert len(by_cpu) == CPUS and max(by_cpu.values()) - min(by_cpu.values()) <= 1

    dump = perf("report", "-D", "--disable-order", "-i", segment).splitlines()
    times = [int(line.split()[1]) for line in dump if "PERF_RECORD_SAMPLE" in line]
    assert len(times) == len(samples)
    newest: list[int] = list(accumulate(times, lambda a, b: max(a, b)))
    assert max(latest - time for latest, time in zip(newest, times)) <= RUN_NS
