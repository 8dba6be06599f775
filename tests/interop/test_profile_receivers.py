# SPDX-License-Identifier: LGPL-2.1-or-later
"""Exported profiles in the OpenTelemetry Collector's receiver and in Pyroscope."""

import collections
import contextlib
import json
import os
import subprocess
import time
import urllib.request
from pathlib import Path
from typing import Any, Iterator

import pytest

from harness.daemon import running_daemon
from harness.exportd import fetch
from harness.exporting import add_minutes, add_sealed, assert_equals_top, export_all
from harness.made_up import NOON, Store, Taken
from harness.programs import PATIENCE_S, PEERS, PERFKEEP, SOURCE, Workload
from harness.programs import background, free_ports, gated_shell, run, wait_for

pytestmark = pytest.mark.root

CPU_PERIOD_NS = 10**6
CPU_TYPES = {
    "pyroscope": ("process_cpu:samples:count:cpu:nanoseconds", 1),
    "otlp": ("process_cpu:cpu:nanoseconds:cpu:nanoseconds", CPU_PERIOD_NS),
}
OFF_CPU_TYPES = {
    "pyroscope": "off_cpu:off_cpu:nanoseconds:off_cpu:nanoseconds",
    "otlp": "off_cpu:off_cpu:nanoseconds::",
}
PYROSCOPE_ADDRESSES = """
    server.http-listen-address server.grpc-listen-address memberlist.bind-addr
    memberlist.advertise-addr compactor.ring.instance-addr distributor.ring.instance-addr
    ingester.lifecycler.addr overrides-exporter.ring.instance-addr query-frontend.instance-addr
    query-scheduler.ring.instance-addr segment-writer.lifecycler.addr
    store-gateway.sharding-ring.instance-addr
""".split()


@pytest.fixture(scope="module")
def recorded(tmp_path_factory: pytest.TempPathFactory, workload: Workload) -> Path:
    """The CPU time and page faults of a few programs, in three segments."""
    script = f"{workload('call_paths')} 1 >/dev/null; /usr/bin/python3 -c 'import asyncio'"
    with running_daemon(tmp_path_factory.mktemp("recorded")) as daemon:
        with gated_shell(script) as (pid, go):
            daemon("start", "default", "-F", 1000, "-e", "cpu-clock,page-faults", "-p", pid)
            for ending in "rotate", "rotate", "stop":
                go()
                daemon(ending, "default")
    return daemon.store


def fresh_export(store: Path, kind: str, url: str, *more: str) -> Any:
    (store / "export/fleet.json").unlink(missing_ok=True)
    return export_all(store, "\n".join(["[export fleet]", f"type = {kind}", f"url = {url}", *more]))


def total_period(store: Path, event: str) -> int:
    argv = ["top", "--json", "--state-dir", store, "--event", event]
    return int(json.loads(run(PERFKEEP, *argv).stdout)["period"])


@pytest.fixture(scope="module")
def collector() -> Path:
    program = PEERS / "otlp_receiver"
    for step in (["vet"], ["build", "-o", str(program)]):
        run("go", *step, cwd=SOURCE / "tests/interop/otlp_receiver", timeout=1800)
    return program


@pytest.mark.parametrize("limit", [20 << 20, 30_000])
def test_the_collector_gets_what_top_shows(
    tmp_path: Path, recorded: Path, collector: Path, limit: int
) -> None:
    address, output = f"127.0.0.1:{free_ports(1)[0]}", tmp_path / "samples"
    with output.open("w") as out:
        with background(collector, address, limit, stdin=subprocess.PIPE, stdout=out):
            figures = fresh_export(recorded, "otlp", f"http://{address}", "label = env=test")
    assert figures["refused_requests"] == 0
    assert (figures["sent_requests"] > 3) == (limit < 1 << 20)

    by_type: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for sample in map(json.loads, output.read_text().splitlines()):
        assert sample["resource"].keys() >= {"service.name", "host.name", "env"}
        assert sample["attributes"].keys() == {"process.executable.name"}
        assert sample["type"] != "samples/count" or sample["period"] == CPU_PERIOD_NS
        by_type[sample["type"]][";".join(sample["stack"][::-1])] += sum(sample["values"])
    assert by_type.keys() == {"samples/count", "page_faults/count"}
    assert_equals_top(by_type["samples/count"], recorded, "--event", "cpu-clock")
    assert by_type["page_faults/count"].total() == total_period(recorded, "page-faults")


def is_ready(url: str) -> bool:
    with contextlib.suppress(OSError):
        return "ready" in fetch(f"{url}/ready")
    return False


@pytest.fixture(scope="module")
def pyroscope(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    if not (program := os.environ.get("PERFKEEP_PYROSCOPE")):
        pytest.skip("PERFKEEP_PYROSCOPE names no Pyroscope binary")
    directory, (http, grpc, gossip, raft) = tmp_path_factory.mktemp("pyroscope"), free_ports(4)
    flags = dict.fromkeys(PYROSCOPE_ADDRESSES, "127.0.0.1") | {
        "usage-stats.enabled": "false",
        "self-profiling.disable-push": "true",
        "symbolizer.enabled": "false",
        "architecture.storage": "v2",
        "server.http-listen-port": str(http),
        "server.grpc-listen-port": str(grpc),
        "memberlist.bind-port": str(gossip),
        "memberlist.advertise-port": str(gossip),
        "metastore.address": f"127.0.0.1:{grpc}",
        "query-backend.address": f"127.0.0.1:{grpc}",
        "metastore.raft.server-id": f"127.0.0.1:{raft}",
        "metastore.raft.bind-address": f"127.0.0.1:{raft}",
        "metastore.raft.advertise-address": f"127.0.0.1:{raft}",
    }
    flags |= {f"{part}.min-ready-duration": "0s" for part in ("ingester", "metastore")}
    flags |= {"segment-writer.min-ready-duration": "0s"}
    argv = [program, *(f"-{name}={value}" for name, value in flags.items())]
    url, log = f"http://127.0.0.1:{http}", directory / "log"
    with log.open("w") as out, background(*argv, cwd=directory, stderr=out) as server:
        wait_for(lambda: server.poll() is not None or is_ready(url), "Pyroscope")
        assert server.poll() is None, log.read_text()
        yield url


def flame_graph(url: str, profile_type: str, selector: str) -> collections.Counter[str]:
    """The value of each stack, from the query that Grafana draws."""
    now_ms = int(time.time() * 1000)
    query = {"profileTypeID": profile_type, "labelSelector": selector, "maxNodes": 1 << 20}
    request = urllib.request.Request(
        f"{url}/querier.v1.QuerierService/SelectMergeStacktraces",
        json.dumps(query | {"start": now_ms - 3 * 3600_000, "end": now_ms}).encode(),
        {"Content-Type": "application/json"},
    )
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(request, timeout=PATIENCE_S) as response:
        graph = json.load(response)["flamegraph"]

    stacks: collections.Counter[str] = collections.Counter()
    above: list[tuple[int, list[str]]] = [(0, [])]
    for level in graph["levels"][1:]:
        numbers, left, row = [int(number) for number in level["values"]], 0, []
        for gap, width, own, name in zip(*[iter(numbers)] * 4):
            left += gap
            path = [*next(p for start, p in reversed(above) if start <= left), graph["names"][name]]
            stacks[";".join(path)] += own
            row.append((left, path))
            left += width
        above = row
    return +stacks


@pytest.mark.parametrize("kind", CPU_TYPES)
def test_pyroscope_draws_what_top_shows(recorded: Path, pyroscope: str, kind: str) -> None:
    # Until it has compacted them, Pyroscope finds profiles only by their service.
    figures = fresh_export(recorded, kind, pyroscope, f"label = service.name=all-{kind}")
    assert (figures["refused_requests"], figures["sent_segments"]) == (0, 3)
    (cpu_type, unit), selector = CPU_TYPES[kind], f'{{service_name="all-{kind}"}}'
    stacks = flame_graph(pyroscope, cpu_type, selector)
    samples = collections.Counter({stack: value // unit for stack, value in stacks.items()})
    assert_equals_top(samples, recorded, "--event", "cpu-clock")
    faults = total_period(recorded, "page-faults")
    fault_type = "page_faults:page_faults:count:page_faults:count"
    assert flame_graph(pyroscope, fault_type, selector).total() == faults


@pytest.mark.parametrize("kind", CPU_TYPES)
def test_a_change_of_rate_survives_compaction(tmp_path: Path, pyroscope: str, kind: str) -> None:
    """Twenty requests set one off. Only then is a profile found by more than its service."""
    store, now = Store(tmp_path / "store"), int(time.time() - NOON) // 60
    samples = [Taken(1, "fast", period=CPU_PERIOD_NS), Taken(2, "slow", period=4 * CPU_PERIOD_NS)]
    for minute in range(now - 25, now - 1):
        add_sealed(store, minute, samples)
    fresh_export(
        store.path, kind, pyroscope, f"label = service_name=rates-{kind}", f"label = rates={kind}"
    )
    cpu_time = CPU_TYPES["otlp"][0]
    wait_for(lambda: flame_graph(pyroscope, cpu_time, f'{{rates="{kind}"}}'), "compaction")
    stacks = flame_graph(pyroscope, cpu_time, f'{{service_name="rates-{kind}"}}')
    assert stacks == {"fast": 24 * CPU_PERIOD_NS, "slow": 96 * CPU_PERIOD_NS}


@pytest.mark.parametrize("kind", CPU_TYPES)
def test_pyroscope_refuses_the_old_and_takes_the_rest(
    tmp_path: Path, pyroscope: str, kind: str
) -> None:
    store, now = Store(tmp_path / "store"), int(time.time() - NOON) // 60
    add_minutes(store, now - 120, now - 119)
    wait = Taken(1, "main;wait", cgroup=f"/{kind}.service", event="offcpu-time", period=705)
    add_sealed(store, now - 58, [wait], events=["offcpu-time"])
    figures = fresh_export(store.path, kind, pyroscope, "backfill = all", "min-backoff = 1h")
    assert figures["refused_samples"] == 2 and "ingestion window" in figures["last_error"]
    selector = f'{{service_name="{kind}"}}'
    assert flame_graph(pyroscope, OFF_CPU_TYPES[kind], selector) == {"main;wait": 705}
