# SPDX-License-Identifier: LGPL-2.1-or-later
"""--off-cpu: waits are recorded once, with the right weights and stacks, and can be queried."""

import contextlib
import gzip
import json
import re
import time
from pathlib import Path
from typing import Any, Iterator

import pytest

from harness.cgroups import cgroup, inside
from harness.daemon import Daemon, running_daemon
from harness.machines import in_namespace
from harness.perf import Perf
from harness.programs import PERFKEEP, PIPES, Process, background, gated_shell, run, wait_for
from harness.programs import compile_workload
from harness.waits import FILTER_FUNCTIONS, RUNNABLE, assert_attributed, compile_busy_filter
from harness.waits import compile_known_waits, measured, time_in

pytestmark = pytest.mark.root

OFF_CPU = ("--event", "offcpu-time")
FOLD = ("convert", "--to", "folded", "--values", "period")


@pytest.fixture(scope="module")
def waits(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return compile_known_waits(tmp_path_factory.mktemp("waits"))


@pytest.fixture
def calls(waits: Path, tmp_path: Path) -> tuple[Path, str]:
    """A recording of the three kinds of wait, and what the workload measured."""
    return tmp_path / "perf.data", record(tmp_path, "--", waits, "calls", 4)[1]


def record(directory: Path, *argv: object, wrapper: tuple[object, ...] = ()) -> tuple[str, str]:
    """The folded waits, and the command's output."""
    data = directory / "perf.data"
    result = run(*wrapper, PERFKEEP, "record", "--off-cpu", "-o", data, *argv)
    assert ", 0 lost" in result.stderr
    return run(PERFKEEP, *FOLD, *OFF_CPU, data).stdout, result.stdout


def top(*argv: object) -> Any:
    return json.loads(run(PERFKEEP, "top", "--json", *argv).stdout)


def row(answer: Any, name: str) -> Any:
    (found,) = (row for row in answer["rows"] if row["name"] == name)
    return found


@contextlib.contextmanager
def hanging(waits: Path, threads: int) -> Iterator[Process]:
    with background(waits, "hang", threads, **PIPES) as process:
        assert process.stdout and process.stdout.readline() == "hanging\n"
        states = [task / "stat" for task in Path(f"/proc/{process.pid}/task").iterdir()]
        wait_for(lambda: all(") S " in state.read_text() for state in states), "all to sleep")
        yield process


def let_record(daemon: Daemon, session: str) -> None:
    sealed = int(daemon.status(session)["sealed_segments"])
    wait_for(lambda: int(daemon.status(session)["sealed_segments"]) >= sealed + 3, "rotations")


def test_known_waits_go_to_their_callers(calls: tuple[Path, str]) -> None:
    data, output = calls
    folded = run(PERFKEEP, *FOLD, *OFF_CPU, data).stdout
    assert_attributed(folded, output)
    assert re.search(r";wait_for_pipe;.*sys_read;.*pipe_read ", folded)


def test_stock_perf_shows_the_event(calls: tuple[Path, str]) -> None:
    data, output = calls
    assert "of event 'offcpu-time'" in Perf()("report", "--stdio", "-i", data)
    samples = [sample for sample in Perf().samples(data) if sample.event == "offcpu-time"]
    assert_attributed("".join(f"{';'.join(s.symbols)} {s.period}\n" for s in samples), output)


def test_queries_take_the_event(calls: tuple[Path, str], tmp_path: Path) -> None:
    data, output = calls
    answer = top(*OFF_CPU, data)
    pipe_ns = measured(output)["wait_for_pipe"]
    assert row(answer, "wait_for_pipe")["total_period"] == pytest.approx(pipe_ns, rel=0.05)
    assert "THREADS" in run(PERFKEEP, "top", *OFF_CPU, data).stdout

    diff = json.loads(run(PERFKEEP, "diff", "--json", *OFF_CPU, data, data).stdout)
    threads = pipe_ns / 1e9 / answer["recorded_seconds"]
    assert diff["unit"] == "threads"
    assert row(diff, "wait_for_pipe")["after"]["total"] == pytest.approx(threads, rel=0.05)

    run(PERFKEEP, "flamegraph", *OFF_CPU, "-o", tmp_path / "page.html", data)
    assert re.search(r'"hasWaits": ?true', (tmp_path / "page.html").read_text())
    run(PERFKEEP, "convert", "--to", "pprof", *OFF_CPU, "-o", tmp_path / "waits.gz", data)
    assert re.search(
        b"(?s)off_cpu.*nanoseconds", gzip.decompress((tmp_path / "waits.gz").read_bytes())
    )


def test_runnable_time_is_told_apart_and_wall_time_has_it_all(waits: Path, tmp_path: Path) -> None:
    folded, output = record(tmp_path, "-F", 999, "--", waits, "crowd", 400)
    data, waited_ns = tmp_path / "perf.data", measured(output)["compute"]
    assert time_in(folded, "compute", RUNNABLE) == pytest.approx(waited_ns, rel=0.1)
    assert any(RUNNABLE in sample.symbols[:1] for sample in Perf().samples(data))

    assert [found["name"] for found in top(*OFF_CPU, "--by", "context", data)["rows"]] == ["task"]

    on_cpu, wall = top(data), top("--wall", data)
    assert (on_cpu["event"], wall["event"]) == ("cpu-clock", "wall-time")
    assert wall["period"] == on_cpu["period"] + top(*OFF_CPU, data)["period"]
    assert row(wall, "compute")["total_period"] == pytest.approx(waited_ns + 400e6, rel=0.1)


def test_wall_time_needs_a_recording_of_waits(waits: Path, tmp_path: Path) -> None:
    run(PERFKEEP, "record", "-o", tmp_path / "cpu.data", "--", waits, "crowd", 50)
    assert (
        "with --off-cpu" in run(PERFKEEP, "top", "--wall", tmp_path / "cpu.data", status=1).stderr
    )


def test_short_waits_are_sampled_with_matching_weights(waits: Path, tmp_path: Path) -> None:
    """The tolerance is over five times the error of sampling."""
    folded, output = record(tmp_path, "--off-cpu-rate", 100000, "--", waits, "naps", 4000)
    assert_attributed(folded, output, tolerance=0.25)
    samples = [s for s in Perf().samples(tmp_path / "perf.data") if s.event == "offcpu-time"]
    assert min(sample.period for sample in samples if "short_nap" in sample.symbols) == 1_000_000


def test_the_rate_cap_holds_and_keeps_the_total(waits: Path, tmp_path: Path) -> None:
    script = f"for i in $(seq 20); do {waits} naps 3000 & done; wait"
    folded, output = record(tmp_path, "--off-cpu-rate", 500, "--", "sh", "-c", script)
    napped_ns = sum(int(line.split()[1]) for line in output.splitlines())
    assert time_in(folded, "naps") == pytest.approx(napped_ns, rel=0.25)

    samples = [s for s in Perf().samples(tmp_path / "perf.data") if s.event == "offcpu-time"]
    n_waits = len({(sample.tid, sample.time_ns) for sample in samples})
    assert n_waits <= 500 * (top(*OFF_CPU, tmp_path / "perf.data")["recorded_seconds"] + 1)


def test_a_hang_is_in_every_segment_and_counted_once(daemon: Daemon, waits: Path) -> None:
    with hanging(waits, 5) as process:
        marks = [time.monotonic_ns()]
        daemon("start", "s", "--off-cpu", "-p", process.pid, "--rotate", "200ms")
        for request in "pause", "resume", "stop":
            marks.append(time.monotonic_ns())
            if request == "resume":
                time.sleep(0.5)  # time that must not be counted
            else:
                let_record(daemon, "s")
            marks.append(time.monotonic_ns())
            daemon(request, "s")
        marks.append(time.monotonic_ns())

    at_least = marks[2] - marks[1] + marks[6] - marks[5]
    at_most = marks[3] - marks[0] + marks[7] - marks[4]
    stretches: dict[int, list[tuple[int, int]]] = {}
    for segment in daemon.segments("s"):
        hung = [sample for sample in daemon.perf.samples(segment) if "hang" in sample.symbols]
        assert len(hung) == len({sample.tid for sample in hung}) == 5
        for sample in hung:
            assert "libc.so" in sample.frames[-1].file
            stretches.setdefault(sample.tid, []).append((sample.time_ns, sample.period))
    for stretch in stretches.values():
        assert at_least <= sum(period for _, period in stretch) <= at_most


def test_waits_that_end_around_rotations_are_counted_once(daemon: Daemon, waits: Path) -> None:
    with gated_shell(f"{waits} calls 8 >{daemon.store}/../calls.txt") as (pid, go):
        daemon(
            "start", "s", "--off-cpu", "--off-cpu-threshold", "10us", "-p", pid, "--rotate", "10ms"
        )
        go()
        daemon("stop", "s")
    output = (daemon.store / "../calls.txt").read_text()
    assert_attributed(daemon(*FOLD, *OFF_CPU).stdout, output, tolerance=0.02)


def test_interrupts_and_censuses_mix_up_no_stacks(daemon: Daemon, waits: Path) -> None:
    """Timers wake threads and take samples while other waits are being recorded and split."""
    places = {"wait_asleep": "nanosleep", "wait_for_pipe": "pipe_read", "short_nap": "nanosleep"}
    script = f"for kind in 'calls 3' 'naps 1000' 'ping-pong 30000'; do {waits} $kind & done; wait"
    every_wait = ["--off-cpu-threshold", "1us", "--off-cpu-rate", 20000]
    with gated_shell(f"({script}) >/dev/null") as (pid, go):
        daemon("start", "s", "--off-cpu", *every_wait, "-p", pid, "-F", 10000, "--rotate", "20ms")
        go()
        daemon("stop", "s")
    folded = daemon(*FOLD, *OFF_CPU).stdout
    for caller, place in places.items():
        assert re.search(rf";{caller};.*;do_syscall_64;.*{place}", folded)
        for other in set(places.values()) - {place}:
            assert not re.search(rf";{caller};.*{other}", folded)
    assert not re.search(r";(ping_pong|echo);.*nanosleep", folded)


def test_rotation_by_size_splits_waits_too(daemon: Daemon, waits: Path) -> None:
    with hanging(waits, 1):
        daemon("start", "s", "--off-cpu", "--rotate-size", "4K")
        wait_for(lambda: run(waits, "naps", 200) and len(daemon.segments("s")) > 1, "a rotation")
        daemon("stop", "s")
    assert any("hang" in sample.symbols for sample in daemon.perf.samples(daemon.segments("s")[0]))


def test_a_stack_that_cannot_be_read_holds_up_no_samples(daemon: Daemon, tmp_path: Path) -> None:
    program = compile_workload("stalled_stack", tmp_path / "stalled_stack")
    (tmp_path / "file").touch()
    with background(program, tmp_path / "file", **PIPES) as process:
        assert process.stdout and process.stdout.readline() == "hanging\n"
        daemon("start", "s", "--off-cpu", "-p", process.pid)
        wait_for(lambda: daemon("rotate", "s") and daemon.status("s")["lost"], "it to be stuck")
        before = int(daemon.status("s")["samples"])
        assert process.stdin
        process.stdin.write("a line ends a wait\n")
        process.stdin.flush()
        wait_for(lambda: int(daemon.status("s")["samples"]) > before, "a sample")
        daemon("stop", "s")


def test_a_range_has_its_share_of_a_wait(waits: Path, tmp_path: Path) -> None:
    with hanging(waits, 3) as process:
        record(tmp_path, "-p", process.pid, "--duration", "1s")
    data = tmp_path / "perf.data"
    answer = top(*OFF_CPU, data)
    start = int(run("date", "+%s%3N", "-d", answer["start"]).stdout) + 400
    since, until = (f"@{ms // 1000}.{ms % 1000:03}" for ms in (start, start + 200))
    part = top(*OFF_CPU, "--since", since, "--until", until, data)
    assert row(part, "hang")["total_period"] == pytest.approx(3 * 200e6, rel=0.001)


def test_thousands_of_sleepers_take_few_bytes(daemon: Daemon, waits: Path) -> None:
    """The low cap keeps the rest of a busy host from filling the ring."""
    with hanging(waits, 3000) as process:
        daemon("start", "s", "--off-cpu", "--off-cpu-rate", 50)
        daemon("rotate", "s")
        assert daemon.status("s")["lost"] == 0
    first = daemon.segments("s")[0]
    answer = json.loads(daemon("top", "--json", *OFF_CPU, "--pid", process.pid, first).stdout)
    assert row(answer, "hang")["total"] == 3000
    assert first.stat().st_size < 60 * daemon.perf.count(first)


@pytest.mark.parametrize("kind", ["pid", "cgroup", "unit"])
def test_targets_are_chosen_in_the_kernel(daemon: Daemon, waits: Path, kind: str) -> None:
    report = daemon.store / "../calls.txt"
    with cgroup(".service") as group, hanging(waits, 1):
        (group / "below").mkdir()
        command = " ".join(f"'{word}'" for word in [*inside(group / "below"), waits, "calls", 2])
        with gated_shell(f"{command} >{report}") as (pid, go):
            daemon("start", "s", "--off-cpu", f"--{kind}", pid if kind == "pid" else group.name)
            go()
            run(waits, "naps", 200)
            daemon("stop", "s")
    folded = daemon(*FOLD, *OFF_CPU).stdout
    assert_attributed(folded, report.read_text())
    assert time_in(folded, "hang") == time_in(folded, "naps") == 0


def test_a_pid_namespace_has_its_own_numbers_and_no_outsiders(waits: Path, tmp_path: Path) -> None:
    with hanging(waits, 1):
        wrapper = ("unshare", "--pid", "--fork", "--mount-proc")
        folded, output = record(tmp_path, "-a", "--", waits, "calls", 2, wrapper=wrapper)
    assert_attributed(folded, output)
    processes = top(*OFF_CPU, "--by", "process", tmp_path / "perf.data")["rows"]
    assert {process["name"] for process in processes} <= {"perfkeep", "known_waits"}
    assert all(0 < process["pid"] < 100 for process in processes)


def test_threads_in_a_nested_pid_namespace_are_found(waits: Path, tmp_path: Path) -> None:
    assert_attributed(*record(tmp_path, "--", "unshare", "--pid", "--fork", waits, "calls", 2))


def test_no_stack_bytes_are_stored(waits: Path, tmp_path: Path) -> None:
    """The environment lies at the top of the stack, and so within the copy."""
    secret = "SECRET=only-on-the-stack"
    with gated_shell(":", env=dict([secret.split("=")])) as (pid, _):
        folded, _output = record(tmp_path, "-z0", "-p", pid, "--duration", "100ms")
    assert time_in(folded, "_start") > 0
    assert b"only-on-the-stack" not in (tmp_path / "perf.data").read_bytes()


def test_without_call_graphs_the_place_of_the_wait_is_left(waits: Path, tmp_path: Path) -> None:
    folded, _ = record(tmp_path, "--call-graph", "none", "--", waits, "calls", 1)
    assert re.search(r"(?m)^known_waits;\w*pipe_read \d+$", folded)


@pytest.mark.parametrize(
    "wrapper, missing",
    [
        (in_namespace("mount -t tmpfs none /sys/kernel/btf"), "CONFIG_DEBUG_INFO_BTF"),
        (["setpriv", "--bounding-set=-bpf,-sys_admin"], "CAP_BPF"),
        (in_namespace("mount --bind /dev/null $(realpath /usr/lib/*/libbpf.so.1)"), "libbpf1"),
    ],
)
def test_what_is_missing_is_named(tmp_path: Path, wrapper: list[object], missing: str) -> None:
    command = [*wrapper, PERFKEEP, "record", "-o", tmp_path / "perf.data"]
    assert missing in run(*command, "--off-cpu", "--", "true", status=1).stderr
    run(*command, "--", "true")


def test_cap_bpf_and_cap_perfmon_suffice(waits: Path, tmp_path: Path) -> None:
    wrapper = ("setpriv", "--bounding-set=-all,+bpf,+perfmon")
    assert_attributed(*record(tmp_path, "--", waits, "calls", 1, wrapper=wrapper))


@pytest.mark.parametrize(
    "options, message",
    [
        (["--off-cpu", "--overwrite"], "cannot go with overwrite"),
        (["--off-cpu-rate", "100"], "off-cpu-rate needs off-cpu"),
        (["--off-cpu", "--off-cpu-rate", "0"], "from 50 to"),
        (["--off-cpu", "--off-cpu-threshold", "0"], "from 1us to 10s"),
    ],
)
def test_bad_options_are_refused(options: list[str], message: str) -> None:
    assert message in run(PERFKEEP, "record", *options, "--", "true", status=2).stderr


def test_a_killed_daemon_leaves_nothing_attached(daemon: Daemon) -> None:
    def loaded() -> set[int]:
        programs = json.loads(run("/usr/sbin/bpftool", "--json", "prog", status=None).stdout)
        return {program["id"] for program in programs}

    daemon("start", "s", "--off-cpu")
    details = run("sh", "-c", f"cat /proc/{daemon.process.pid}/fdinfo/*", status=None).stdout
    ours = {int(number) for number in re.findall(r"prog_id:\s+(\d+)", details)}
    assert len(ours) == 5 and ours <= loaded()
    daemon.process.kill()
    daemon.process.wait()
    wait_for(lambda: not ours & loaded(), "the programs to go")


def test_libbpf_does_not_stay_in_memory(daemon: Daemon) -> None:
    daemon("start", "s", "--off-cpu")
    pid = daemon.process.pid
    for member in pid, Path(f"/proc/{pid}/task/{pid}/children").read_text().strip():
        assert "libbpf" not in Path(f"/proc/{member}/maps").read_text()


def test_a_bpf_program_loaded_before_the_daemon_is_named(tmp_path: Path) -> None:
    with background(*compile_busy_filter(tmp_path), **PIPES) as runner:
        assert runner.stdout and runner.stdout.readline() == "loaded\n"
        with running_daemon(tmp_path) as daemon:
            daemon("start", "s", "-F", 999, "-p", runner.pid)
            wait_for(lambda: int(daemon.status("s")["samples"]) > 100, "samples")
            daemon("stop", "s")
            folded = daemon(*FOLD).stdout
            samples = daemon.perf.samples(*daemon.segments("s"))
    assert re.search(";".join(rf"bpf_prog_\w{{16}}_{name}" for name in FILTER_FUNCTIONS), folded)
    assert any(sample.symbols[0].endswith(FILTER_FUNCTIONS[1]) for sample in samples)
