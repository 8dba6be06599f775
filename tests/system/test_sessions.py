# SPDX-License-Identifier: LGPL-2.1-or-later
"""Sessions in the daemon, with stock perf as the judge of what they store."""

import json
import os
import random
import re
import signal
import time
from collections import Counter
from datetime import datetime
from pathlib import Path

import pytest
from harness.cgroups import cgroup, inside
from harness.daemon import Daemon, running_daemon
from harness.perf import Perf, Sample
from harness.programs import EVERY_FAULT, PIPES, Workload, background, gated_shell, run, wait_for

pytestmark = pytest.mark.root


def touches(samples: list[Sample]) -> list[Sample]:
    return [sample for sample in samples if sample.symbols[:1] == ["touch"]]


@pytest.mark.parametrize("io", ["uring", "aio"])
@pytest.mark.parametrize("rotation", ["20ms", "128K"])
def test_rotation_loses_and_repeats_no_sample(
    daemon: Daemon, workload: Workload, io: str, rotation: str
) -> None:
    faults = workload("faults")
    with gated_shell(f"{faults} 15000 5000 & {faults} 15000 5000; wait") as (pid, go):
        daemon("start", "s", *EVERY_FAULT, "-p", pid, "--io", io, "--rotate", rotation)
        assert daemon.status("s")["io"] == io
        go()
        daemon("stop", "s")

    listing = [segment for segment in daemon.listing("s") if segment["samples"]]
    assert len(listing) >= 5
    # Each alone, and without the archive.
    by_segment = [Perf().samples(Path(segment["path"])) for segment in listing]
    assert [len(samples) for samples in by_segment] == [segment["samples"] for segment in listing]
    touched = touches([sample for samples in by_segment for sample in samples])
    assert sorted(Counter((s.comm, s.pid) for s in touched).values()) == [15000, 15000]
    assert len({(sample.tid, sample.time_ns) for sample in touched}) == 30000
    assert sum(segment["lost"] for segment in listing) == 0


def test_a_three_to_one_split_is_reported_so(daemon: Daemon, workload: Workload) -> None:
    split = workload("split")
    daemon("start", "s", "-F", 999)
    run(split, 1.6)
    daemon("stop", "s")

    options = ["--stdio", "--no-children", "-g", "none", "--comm", "split", "-F", "period,sym"]
    report = "".join(Perf()("report", "-i", file, *options) for file in daemon.segments("s"))
    weights: Counter[str] = Counter()
    for period, name in re.findall(r"(\d+)\s+\[\.\] (major|minor)", report):
        weights[name] += int(period)
    assert weights["major"] / weights["minor"] == pytest.approx(3, rel=0.1)


def test_fifty_kills_leave_every_file_readable(tmp_path: Path, workload: Workload) -> None:
    instants = random.Random(1)
    unsealed = 0
    with background(workload("faults"), 10**12, 1000) as load:
        for kill in range(50):
            directory = tmp_path / str(kill)
            directory.mkdir()
            with running_daemon(directory) as daemon:
                options = ["--rotate", "25ms", "--io", ("uring", "aio")[kill % 2]]
                daemon("start", "s", "-e", "page-faults:u", "-c", 1, "-p", load.pid, *options)
                wait_for(lambda: len(daemon.segments("s")) > 1, "a rotation")
                time.sleep(instants.uniform(0, 0.05))
                daemon.process.kill()
                daemon.process.wait()
            for segment in daemon.listing("s"):
                count = Perf().count(Path(segment["path"]))
                assert segment["state"] == "open" or count == segment["samples"]
                unsealed += segment["state"] == "open"
    assert unsealed > 0


def test_the_live_segment_reads_as_it_grows_and_after_a_kill(
    daemon: Daemon, workload: Workload
) -> None:
    def stored() -> int:
        return len(touches(Perf().samples(*daemon.segments("s"))))

    with gated_shell(f"{workload('faults')} 1000") as (pid, go):
        daemon("start", "s", *EVERY_FAULT, "-p", pid, "--rotate", "1h")
        for total in (1000, 2000):
            go()
            wait_for(lambda: stored() == total, "the samples to be committed")
        daemon.process.kill()
        daemon.process.wait()
    assert [segment["state"] for segment in daemon.listing("s")] == ["open"]
    assert stored() == 2000


def test_a_later_segment_opens_alone(daemon: Daemon, workload: Workload) -> None:
    split, perf = workload("split"), Perf()
    with cgroup() as group, background(*inside(group), split, 1000):
        daemon("start", "s", "-F", 999)
        for _ in range(2):
            began = datetime.now()
            daemon("rotate", "s")
            run("dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=5000")
        daemon("stop", "s")
    segment = daemon.segments("s")[-1]

    samples = perf.samples(segment)
    assert any(s.comm == "split" and s.symbols[:2] == ["major", "main"] for s in samples)
    assert any(s.comm == "dd" and "vfs_read" in s.symbols for s in samples)
    build_id = re.findall(r"Build ID: (\w+)", run("readelf", "-n", split).stdout)[0]
    assert f"{build_id} {split}" in perf("buildid-list", "-i", segment)
    by_cgroup = perf("report", "-i", segment, "--stdio", "-g", "none", "--sort", "cgroup,comm")
    assert re.search(rf"/{group.name}\s+split", by_cgroup)
    first = perf("script", "-i", segment, "-G", "-F", "tod,tid").split()[1:3]
    assert began <= datetime.fromisoformat(" ".join(first)) <= datetime.now()


def test_a_segment_tells_only_of_what_it_sampled(daemon: Daemon, workload: Workload) -> None:
    with background(workload("many_threads"), 1, "bystander", **PIPES) as idle:
        assert idle.stdout and idle.stdout.readline() == "started\n"
        daemon("start", "s", *EVERY_FAULT)
        run(workload("faults"), 10)
        daemon("stop", "s")
    told = Perf()("script", "-i", daemon.segments("s")[0], "--show-task-events", "-G", "-F", "tid")
    assert "COMM: faults:" in told and "bystander" not in told


def test_pause_and_resume(daemon: Daemon, workload: Workload) -> None:
    with gated_shell(f"{workload('faults')} 100") as (pid, go):
        daemon("start", "s", *EVERY_FAULT, "-p", pid)
        go()
        daemon("pause", "s")
        assert daemon.status("s")["state"] == "paused"
        go()
        top = ("top", "--json", "--since", "1h", "--event", "page-faults")

        def gap_so_far() -> list[str]:
            return [flaw["cause"] for flaw in json.loads(daemon(*top).stdout)["flaws"][1:]]

        assert wait_for(gap_so_far, "the pause to show") == ["paused"]
        daemon("resume", "s")
        go()
        daemon("stop", "s")
    assert [len(touches(Perf().samples(file))) for file in daemon.segments("s")] == [100, 100]
    assert daemon.gaps("s") == ["paused"]
    assert "no session" in daemon("pause", "s", status=1).stderr


def test_status_agrees_with_the_files(daemon: Daemon, workload: Workload) -> None:
    with gated_shell(f"{workload('faults')} 20000") as (pid, go):
        daemon("start", "s", "-e", "page-faults,major-faults", "-c", 1, "-p", pid)
        before_ns = time.time_ns()
        go()
        daemon("pause", "s")
        status, text = daemon.status("s"), daemon("status").stdout
        own = json.loads(daemon("status", "--json").stdout)["daemon"]
        assert "running already" in daemon("start", "s", status=1).stderr

    (segment,) = daemon.segments("s")
    assert status["events"] == ["page-faults", "major-faults"]
    assert (status["samples"], status["lost"], status["throttled"]) == (Perf().count(segment), 0, 0)
    assert status["bytes"] == segment.stat().st_size
    assert status["compression_ratio"] > 5
    assert before_ns < status["last_sample_ns"] < time.time_ns()
    assert status["call_graph"] == "fp"
    assert f"{status['samples']} stored, 0 lost" in text
    assert own["cpu_seconds"] > 0 and own["memory_bytes"] > 1 << 20


def test_aio_takes_over_where_io_uring_is_denied(tmp_path: Path, workload: Workload) -> None:
    with running_daemon(tmp_path, wrapper=[workload("without_call"), "io_uring"]) as daemon:
        assert "cannot use io_uring" in daemon("start", "s", "--io", "uring", status=1).stderr
        daemon("start", "s", *EVERY_FAULT)
        assert daemon.status("s")["io"] == "aio"
        run(workload("faults"), 100)
        daemon("stop", "s")
    assert len(touches(Perf().samples(*daemon.segments("s")))) >= 100


def test_an_overflow_is_counted_exactly(daemon: Daemon, workload: Workload) -> None:
    """A second session, whose rings are large enough, tells how many samples there were."""
    with background(workload("many_threads"), 1000, **PIPES) as threads:
        assert threads.stdin and threads.stdout and threads.stdout.readline()
        daemon("start", "small", *EVERY_FAULT, "-p", threads.pid, "-m", 4)
        daemon("start", "large", *EVERY_FAULT, "-p", threads.pid)
        daemon.process.send_signal(signal.SIGSTOP)
        os.waitpid(daemon.process.pid, os.WUNTRACED)
        print(file=threads.stdin, flush=True)
        assert threads.stdout.readline() == "touched\n"
        daemon.process.send_signal(signal.SIGCONT)
        for name in ("small", "large"):
            daemon("pause", name)
        small, large = daemon.status("small"), daemon.status("large")

    assert small["lost"] > 500 and large["lost"] == 0
    assert small["samples"] + small["lost"] == large["samples"]
    assert Perf().lost(*daemon.segments("small")) == small["lost"]


def test_mappings_are_read_again_after_their_records_were_lost(
    daemon: Daemon, workload: Workload
) -> None:
    split = workload("split")
    pinned = ("taskset", "-c", min(os.sched_getaffinity(0)))
    daemon("start", "s", "-F", 199, "--call-graph", "fp", "-m", "4M")
    daemon.process.send_signal(signal.SIGSTOP)
    run(*pinned, "sh", "-c", "for i in $(seq 400); do /bin/true; done")
    with background(*pinned, split, 1000) as load:
        wait_for(lambda: str(split) in Path(f"/proc/{load.pid}/maps").read_text(), "the exec")
        daemon.process.send_signal(signal.SIGCONT)

        def named() -> bool:
            samples = Perf().samples(*daemon.segments("s"))
            return any(s.pid == load.pid and s.symbols[:1] == ["major"] for s in samples)

        wait_for(named, "the program to be named")
    run(*pinned, "true")
    wait_for(lambda: int(daemon.status("s")["lost_sideband"]), "the loss to be counted")


def test_a_bpf_program_loaded_later_is_named(daemon: Daemon, workload: Workload) -> None:
    program = workload("socket_filter")
    daemon("start", "s", "-F", 999)
    for name in ("first_filter", "second_filter"):
        run(program, name)
    daemon("stop", "s")

    named = [
        (sample.pid, match[1])
        for sample in Perf().samples(*daemon.segments("s"))
        if sample.symbols
        and (match := re.fullmatch(r"bpf_prog_\w{16}_(\w+_filter)", sample.symbols[0]))
    ]
    assert [name for _, name in dict.fromkeys(named)] == ["first_filter", "second_filter"]


def test_idle_cpus_are_left_out_and_counted(daemon: Daemon) -> None:
    daemon("start", "s", "-F", 999)
    wait_for(lambda: int(daemon.status("s")["idle"]) > 100, "an idle moment")
    daemon("stop", "s")
    for sample in Perf().samples(*daemon.segments("s")):
        assert sample.pid != 0 or re.search("irq|sysvec|interrupt", " ".join(sample.symbols))


def test_churn_leaves_memory_and_descriptors_flat(tmp_path: Path) -> None:
    def usage_after_churn() -> tuple[int, int]:
        churn()
        daemon("pause", "s")
        descriptors = Path(f"/proc/{daemon.process.pid}/fd")
        wait_for(
            lambda: "/bin/" not in run("ls", "-l", descriptors, status=None).stdout, "unpinning"
        )
        status = Path(f"/proc/{daemon.process.pid}/status").read_text()
        usage = int(re.findall(r"RssAnon:\s+(\d+)", status)[0]), len(os.listdir(descriptors))
        daemon("resume", "s")
        return usage

    no_quarantine = {"ASAN_OPTIONS": "quarantine_size_mb=0:thread_local_quarantine_size_kb=0"}
    with (
        running_daemon(tmp_path, env=os.environ | no_quarantine) as daemon,
        gated_shell("for i in {1..1000}; do /bin/true; done") as (pid, churn),
    ):
        daemon("start", "s", "-F", 999, "--rotate", "50ms", "-p", pid)
        usages = [usage_after_churn() for _ in range(5)]
    # The least of several, since caches and buffers fill unevenly. A leak shows in all.
    assert min(b[0] - a[0] for a, b in zip(usages[1:], usages[2:])) < 64
    assert min(b[1] - a[1] for a, b in zip(usages[1:], usages[2:])) <= 0
