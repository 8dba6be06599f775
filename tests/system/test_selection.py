# SPDX-License-Identifier: LGPL-2.1-or-later
"""Which samples a query takes from a store, and what it says of those that are missing."""

import collections
import json
import os
import random
import re
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import pytest
from harness.made_up import COUNTER, NOON, UNNAMED, Store, Taken, at, steady, wall_ns
from harness.perf import Perf
from harness.programs import PERFKEEP, background, run

CONTAINER = "0123456789abcdef" * 4
HOSTILE = "a) b,\nc\udcff</script>\x1b[2J"
ESCAPED = r"a) b;\x0ac\xff</script>\x1b[2J"


@pytest.fixture
def store(tmp_path: Path) -> Store:
    return Store(tmp_path / "store")


def add_minutes(store: Store, *minutes: int) -> list[Path]:
    """Each minute has a function of its own, sampled once a second."""
    return [
        store.add(60 * n, 60 * n + 60, steady(60 * n, 60 * n + 60, f"main;minute{n}"))
        for n in minutes
    ]


def flaws(store: Store, *argv: object) -> list[tuple[str, ...]]:
    """Kind, start, end, and the cause or count."""
    return [
        (flaw["kind"], flaw["start"][11:19], flaw["end"][11:19], flaw.get("cause") or flaw["count"])
        for flaw in store.json("top", *argv)["flaws"]
    ]


def test_a_range_spans_segments_and_leaves_out_its_end(store: Store) -> None:
    add_minutes(store, 0, 1, 2, 3)
    selection = ("--since", "2026-01-01 12:00:50", "--until", "12:02:05")
    assert store.top(*selection) == {"minute0": 10, "minute1": 60, "minute2": 5}
    heading, _, _, first, *_ = store("top", *selection).stdout.splitlines()
    assert heading.startswith("75 samples of cpu-clock, 2026-01-01 12:00:50 to 12:02:05")
    assert first.split() == ["80.00%", "80.00%", "60", "0.008", "[kernel.kallsyms]", "minute1"]


def test_top_adds_up_more_stacks_than_it_holds_at_once(store: Store) -> None:
    dice = random.Random(1)
    stacks = [[f"f{dice.randrange(40 + i // 500)}" for _ in range(5)] for i in range(20000)]
    store.add(0, 60, [Taken(i / 1000, ";".join(stack)) for i, stack in enumerate(stacks)])
    selves = collections.Counter(stack[-1] for stack in stacks)
    totals = collections.Counter(name for stack in stacks for name in set(stack))
    rows = {row["name"]: (row["self"], row["total"]) for row in store.json("top")["rows"]}
    assert rows == {name: (selves[name], total) for name, total in totals.items()}


def test_segments_outside_the_range_are_not_opened(store: Store) -> None:
    files = add_minutes(store, *range(6))
    for file in files[:2] + files[4:]:
        modified = file.stat().st_mtime
        file.write_text("junk")
        os.utime(file, (modified, modified))
    result = store("top", "--since", at(130), "--until", at(230))
    assert result.stdout.startswith("100 samples") and result.stderr == ""


def test_a_copy_without_file_times_gives_the_same_answer(store: Store) -> None:
    for file in add_minutes(store, 0, 1, 2):
        file.touch()
    assert store.top("--since", at(70), "--until", at(125)) == {"minute1": 50, "minute2": 5}


def test_a_clock_that_was_set_back_hides_no_sample(store: Store) -> None:
    store.add(0, 60, steady(0, 60, "first"))
    store.add(60, 120, steady(60, 120, "second"))
    store.add(20, 80, steady(20, 80, "again"))
    assert store.top("--since", at(50), "--until", at(100)) == {
        "first": 10,
        "second": 40,
        "again": 30,
    }


def test_an_empty_selection_says_what_there_is(store: Store) -> None:
    add_minutes(store, 0, 1)
    held = "the store holds default from 2026-01-01 12:00:00 to 2026-01-01 12:02:00"
    assert held in store("top", "--since", at(3600), status=1).stderr
    assert held in store("flamegraph", "--session", "typo", status=1).stderr
    assert held in store("top", "--since", at(0.2), "--until", at(0.4), status=1).stderr
    assert "120 samples of cpu-clock" in store("top", "--pid", 7, status=1).stderr
    output = store.path / "out"
    assert "choose with --event" in store("extract", "--event", "x", "-o", output, status=1).stderr
    assert not output.exists()


def test_sessions_are_never_added_up(store: Store) -> None:
    store.add(0, 60, steady(0, 60, "of_a"), session="a")
    store.add(30, 90, steady(30, 90, "of_b"), session="b")
    assert "choose one with --session" in store("top", status=1).stderr
    assert store.top("--session", "b") == {"of_b": 60}
    assert store.top("--since", at(70)) == {"of_b": 20}
    store.add(0, 60, steady(0, 60, "of_default"))
    assert store.top() == {"of_default": 60}
    assert "this is session default" in store("top").stderr


def test_gaps_and_losses_in_the_range_are_reported(store: Store) -> None:
    store.add(0, 60, steady(0, 60, "f"), lost=[(10, 5), (50, 7)])
    store.add(120, 180, steady(120, 180, "f"), gaps=[(60, 120, "paused")])
    store.add(240, 300, steady(240, 300, "f"), gaps=[(250, 260, "the disk was too slow")])
    nothing = "the store holds nothing of this time"

    assert sorted(flaws(store, "--since", at(30), "--until", at(330))) == [
        ("gap", "12:01:00", "12:02:00", "paused"),
        ("gap", "12:03:00", "12:04:00", nothing),
        ("gap", "12:04:10", "12:04:20", "the disk was too slow"),
        ("gap", "12:05:00", "12:05:30", nothing),
        ("loss", "12:00:50", "12:00:50", 7),
    ]
    assert store.json("top", "--since", at(30))["recorded_seconds"] == 30 + 60 + 50
    # The cause is known only to a segment outside the range.
    assert flaws(store, "--since", at(55), "--until", at(90)) == [
        ("gap", "12:01:00", "12:01:30", "paused")
    ]
    assert flaws(store, "--since", at(-60), "--until", at(5)) == [
        ("gap", "11:59:00", "12:00:00", nothing)
    ]
    assert flaws(store, "--since", at(125), "--until", at(175)) == []
    warnings = store("convert", "--to", "folded").stderr
    assert "12 samples were lost" in warnings and "12:01:00: paused" in warnings


def test_a_range_within_a_gap_gives_its_cause(store: Store) -> None:
    store.add(0, 60, steady(0, 60, "f"))
    store.add(120, 180, steady(120, 180, "f"), gaps=[(60, 120, "paused")])
    errors = store("top", "--since", at(80), "--until", at(90), status=1).stderr
    assert "12:01:20: paused" in errors and "the store holds default" in errors


def test_damaged_segments_are_reported_and_the_rest_is_read(store: Store) -> None:
    _, ruined, holed, _ = add_minutes(store, 0, 1, 2, 3)
    ruined.write_bytes(bytes(5000))
    data = bytearray(holed.read_bytes())
    data[3000:4000] = bytes(1000)
    holed.write_bytes(data)

    counts, warnings = store.top(), store("top").stderr
    assert counts["minute0"] == counts["minute3"] == 60 and 0 < counts["minute2"] < 60
    assert f"damaged: {ruined}: it is not a perf.data file" in warnings
    assert f"damaged: {holed}: " in warnings
    assert "not a perf.data file" in store("top", ruined, status=1).stderr
    assert "minute2" in store("top", holed, status=1).stdout


@pytest.mark.parametrize(
    "offset, value, cause",
    [
        (32, 1 << 33, "its list of events is larger than 64 MiB"),
        (32, 144 * 20000, "more than 16384 events"),
        (248, 1 << 33, "its list of event ids is larger than 64 MiB"),
        (248, 40 << 20, "more than 4194304 event ids"),
        (48, 1 << 33, "is damaged"),
    ],
)
def test_oversized_files_are_refused_with_the_cause(
    store: Store, offset: int, value: int, cause: str
) -> None:
    file = store.add(0, 1, [])
    with file.open("r+b") as data:
        data.truncate(256)
        data.truncate(1 << 34)
        data.seek(72)
        data.write(bytes(32))
        data.seek(offset)
        data.write(value.to_bytes(8, sys.byteorder))
    assert cause in store("top", file, status=1).stderr


def test_slow_reading_shows_progress_at_a_terminal(store: Store, tmp_path: Path) -> None:
    files, slow = add_minutes(store, 0, 1), tmp_path / "slow"
    os.mkfifo(slow)
    terminal, device = os.openpty()
    argv = [PERFKEEP, "top", files[0], slow, files[1]]
    with background(*argv, stdout=subprocess.DEVNULL, stderr=device) as top:
        with slow.open("w"):
            time.sleep(0.6)  # progress shows from half a second on
        assert top.wait() == 0
    os.close(device)
    with open(terminal, "rb", buffering=0) as shown:
        assert re.search(rb"reading: +\d\d%\r", shown.read(4096))


def test_owners_select_and_group(store: Store) -> None:
    web, docker = "/system.slice/web.service/pool", f"/system.slice/docker-{CONTAINER}.scope"
    store.add(
        0,
        10,
        steady(0, 1, "serve", comm="a-very-long-nam", pid=1, cgroup=web, cpu=3)
        + steady(1, 3, "store", comm="postgres", pid=2, cgroup=docker)
        + steady(3, 7, "idle", comm="kworker/0:1", pid=3),
    )
    for selection, expected in (
        (("--pid", "1,3"), {"serve", "idle"}),
        (("--comm", "kworker*"), {"idle"}),
        (("--comm", "a-very-long-name-indeed"), {"serve"}),
        (("--unit", "web"), {"serve"}),
        (("--unit", "system.slice"), {"serve", "store"}),
        (("--cgroup", "/sys/fs/cgroup/system.slice/web.service/"), {"serve"}),
    ):
        assert set(store.top(*selection)) == expected, selection
    store("top", "--cgroup", "/system.slice/web", status=1)

    assert store.top("--by", "process") == {"a-very-long-nam": 1, "postgres": 2, "kworker/0:1": 4}
    assert store.top("--by", "unit") == {"web.service": 1, Path(docker).name: 2, "[none]": 4}
    assert store.top("--by", "container") == {CONTAINER: 2, "[none]": 5}
    assert store.top("--by", "cpu") == {"3": 1, "0": 6}
    assert store.top("--by", "library") == {"[kernel.kallsyms]": 7}


@pytest.mark.parametrize(
    "stack, context",
    [
        ("entry_SYSCALL_64;do_syscall_64;read", "task"),
        ("kthread;run_ksoftirqd", "task"),
        ("kthread;run_ksoftirqd;handle_softirqs;net_rx", "softirq"),
        ("idle;asm_common_interrupt;irq_exit_rcu;__do_softirq.cold;net_rx", "softirq"),
        ("idle;handle_softirqs;asm_sysvec_call_function;flush", "hardirq"),
        ("idle;asm_sysvec_reschedule_ipi;irqentry_exit;schedule", "task"),
        ("idle;el1_interrupt;asm_exc_nmi;watchdog", "nmi"),
        (f"idle;asm_common_interrupt;{UNNAMED};work", "unknown"),
        ("lone_frame", "unknown"),
        (";".join(["deep"] * 127), "unknown"),
    ],
)
def test_contexts(store: Store, stack: str, context: str) -> None:
    store.add(0, 1, [Taken(0, stack)])
    assert store.top("--by", "context") == {context: 1}
    assert sum(store.top("--context", context).values()) == 1
    store("top", "--context", "softirq" if context == "task" else "task", status=1)


def test_events_and_counters_are_kept_apart(store: Store) -> None:
    samples = steady(0, 3, "spin") + steady(3, 9, "read", event=COUNTER)
    samples += [Taken(9, name, event="page-faults", period=n) for name, n in (("a", 1), ("b", 9))]
    store.add(0, 10, samples, events=[COUNTER, "cpu-clock", "page-faults"])
    assert store.top() == {"spin": 3}
    assert "such as page-faults" in store("top").stderr
    rows = store.json("top", "--event", "page-faults")["rows"]
    assert [(row["name"], row["self_percent"]) for row in rows] == [("b", 90), ("a", 10)]
    folded = ("convert", "--to", "folded", "--event", "page-faults")
    assert store(*folded).stdout == "worker;a 1\nworker;b 9\n"
    assert store(*folded, "--values", "samples").stdout == "worker;a 1\nworker;b 1\n"


def test_time_spent_on_other_events_is_a_gap(store: Store, tmp_path: Path) -> None:
    """Counted as recorded, it would dilute every rate."""
    store.add(0, 60, steady(0, 60, "spin"))
    store.add(60, 90, steady(60, 90, "fault", event="page-faults"), events=["page-faults"])
    store.add(90, 120, steady(90, 120, "spin"))
    extract = tmp_path / "clock.data"
    store("extract", "--event", "cpu-clock", "-o", extract)
    for source in (["--session", "default"], [str(extract)]):
        assert store.json("top", *source)["recorded_seconds"] == 90
        assert flaws(store, *source) == [
            ("gap", "12:01:00", "12:01:30", "only other events were recorded")
        ]
    assert store.json("top", "--event", "page-faults")["recorded_seconds"] == 30
    assert all(row["before"] == row["after"] for row in store.json("diff", "--at", at(30))["rows"])


def test_random_stacks_add_up(store: Store) -> None:
    chance = random.Random(1)
    stacks = [";".join(chance.choices("abcdefg", k=chance.randint(1, 9))) for _ in range(2000)]
    for n in range(4):
        samples = [Taken(i / 100, stacks[i]) for i in range(500 * n, 500 * n + 500)]
        store.add(5 * n, 5 * n + 5, samples, boot=n // 2)

    lines = [line.split() for line in store("convert", "--to", "folded").stdout.splitlines()]
    expected = collections.Counter(f"worker;{stack}" for stack in stacks)
    assert sorted(lines) == sorted([stack, str(n)] for stack, n in expected.items())
    assert {row["name"]: (row["self"], row["total"]) for row in store.json("top")["rows"]} == {
        name: (sum(s.endswith(name) for s in stacks), sum(name in s for s in stacks))
        for name in "abcdefg"
    }


def test_memory_follows_stacks_and_not_samples(store: Store) -> None:
    file = store.add(0, 100, [Taken(n / 100, f"main;f{n % 100};g{n % 7}") for n in range(10000)])
    environment = os.environ | {"ASAN_OPTIONS": "quarantine_size_mb=0"}
    once, often = (
        int(run("time", "-f", "%M", PERFKEEP, "top", *[file] * n, env=environment).stderr)
        for n in (2, 100)
    )
    assert (often - once) * 1024 < 4 * 10**6, "4 bytes for each of a million samples"


def test_hostile_names_stay_text(store: Store) -> None:
    store.add(0, 1, [Taken(0, f"main;{HOSTILE}", comm="x;\ty 1\n")])
    assert store.top() == {ESCAPED: 1}
    assert ESCAPED in store("top").stdout
    expected = "x:\\x09y 1\\x0a;main;" + ESCAPED.replace(";", ":") + " 1\n"
    assert store("convert", "--to", "folded").stdout == expected
    assert store("flamegraph").stdout.count("</script>") == 2


def test_diff_is_normalised_for_the_time_recorded(store: Store) -> None:
    store.add(0, 30, steady(0, 30, "main;same", 10) + steady(0, 30, "main;old", 20, pid=1))
    after = steady(60, 120, "main;same", 10) + steady(60, 120, "main;new", 50, pid=2)
    store.add(60, 120, after, boot=1, gaps=[(30, 60, "a reboot")])

    def rates(*argv: object) -> list[tuple[str, float, float]]:
        rows = store.json("diff", *argv)["rows"]
        return [(row["name"], row["before"]["self"], row["after"]["self"]) for row in rows]

    expected = [("new", 0, 0.5), ("old", 0.2, 0), ("main", 0, 0), ("same", 0.1, 0.1)]
    assert rates("--at", at(60)) == expected
    assert rates("--since", "2026-01-01 12:00", "--at", "12:01", "--until", "12:02") == expected
    assert rates("--until", at(20), "--vs", "--since", at(100)) == expected
    assert rates(*sorted(store.path.glob("sessions/*/*"))) == expected
    by_pid = rates("--since", at(60), "--pid", 100, "--vs", "--pid", 2)
    assert by_pid == [("new", 0, 0.5), ("same", 0.1, 0), ("main", 0, 0)]
    assert rates("--comm", "w*", "--until", at(20), "--vs", "--comm", "*r", "--since", at(100)) == (
        expected
    )
    assert rates("--at", at(60), "--by", "process") == [("worker", 0.3, 0.6)]
    assert re.search(r"0.000 +0.500 +\+0.500 +new .* new\n", store("diff", "--at", at(60)).stdout)
    assert "the side after" in store("diff", "--at", at(500), status=1).stderr


@pytest.mark.parametrize("compression", [(), ("--no-compress",)])
def test_an_extract_has_exactly_the_samples_in_its_range(
    store: Store, tmp_path: Path, compression: tuple[str, ...]
) -> None:
    """The session was restarted with other events, and then the host was."""
    faults = steady(70, 100, "fault", event="page-faults")
    store.add(0, 60, steady(0, 60, "first", 3), lost=[(5, 1), (55, 2)])
    store.add(70, 100, faults + steady(70, 100, "second"), events=["page-faults", "cpu-clock"])
    store.add(200, 260, steady(200, 260, "third"), boot=1)
    output = tmp_path / "out.data"
    store("extract", "--since", at(50), "--until", at(210), "-o", output, *compression)

    def seen(file: Path) -> list[tuple[int, str]]:
        return sorted((sample.time_ns, sample.event) for sample in Perf().samples(file))

    booted = wall_ns(-(10**6))
    seconds = [(n / 3, "cpu-clock") for n in range(150, 180)]
    seconds += [(n, event) for n in range(70, 100) for event in ("cpu-clock", "page-faults")]
    assert seen(output) == [(wall_ns(second) - booted, event) for second, event in seconds]
    assert len(seen(tmp_path / "out.data.2")) == 10
    assert Perf().lost(output) == 2
    assert (Perf().count(output, "COMPRESSED") == 0) == bool(compression)
    assert output.stat().st_mode & 0o077 == 0

    assert store.top(output) == {"first": 30, "second": 30}
    assert [flaw[:3] for flaw in flaws(store, output) if flaw[0] == "gap"] == [
        ("gap", "12:01:00", "12:01:10")
    ]


def test_report_and_bundle_give_each_boot_its_kallsyms(store: Store, tmp_path: Path) -> None:
    deep = ";".join(f"level{n}" for n in range(300))
    store.add(0, 60, steady(0, 60, f"{deep};first_boot"))
    store.add(100, 160, steady(100, 160, "main;second_boot"), boot=1)
    report = store("report", "--", "--stdio", "-g", "none").stdout
    assert all(f"[k] {name}" in report for name in ("first_boot", "second_boot", "level250"))

    store("bundle", "-o", tmp_path / "my case.tar.gz")
    with tarfile.open(tmp_path / "my case.tar.gz") as archive:
        archive.extractall(tmp_path)
    assert "[k] level250" in run(tmp_path / "my case/report", "--stdio").stdout
    assert "[k] second_boot" in run(tmp_path / "my case/report-2", "--stdio").stdout
    assert Store(tmp_path / "none").top(tmp_path / "my case/perf-2.data") == {"second_boot": 60}


@pytest.mark.parametrize("name", ["case.zip", "case.7z", "case.TAR.GZ"])
def test_a_bundle_is_not_written_under_another_formats_name(store: Store, name: str) -> None:
    output = store.path.with_name(name)
    assert "is a tar archive" in store("bundle", "-o", output, status=2).stderr
    assert not output.exists()


@pytest.mark.parametrize("command", ["extract", "bundle"])
def test_kernel_addresses_stay_private(store: Store, tmp_path: Path, command: str) -> None:
    add_minutes(store, 0)
    new, old = tmp_path / "new", tmp_path / "old"
    old.touch()
    old.chmod(0o644)
    for output in (new, old):
        store(command, "-o", output)
        assert output.stat().st_size > 0 and output.stat().st_mode & 0o777 == 0o600


def test_follow_takes_in_new_segments(store: Store) -> None:
    add_minutes(store, 0)
    argv = ["top", "--follow", "--json", "--state-dir", store.path, "--since", f"@{NOON}"]
    with background(PERFKEEP, *argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as top:
        assert top.stdout
        totals = (json.loads(line)["samples"] for line in top.stdout)
        assert next(totals) == 60
        add_minutes(store, 1)
        assert next(total for total in totals if total != 60) == 120


@pytest.mark.parametrize(
    "argv, message",
    [
        (["top", "--since", "1403"], 'cannot read "1403" as a time'),
        (["top", "--since", "5m", "--until", "10m"], "is empty"),
        (["top", "--by", "proces"], 'the nearest is "process"'),
        (["top", "--pid", "nginx"], "--pid takes numbers"),
        (["top", "--context", "irq"], "--context takes"),
        (["top", "--unit", "web", "--unit", "db"], "--unit can be given only once"),
        (["top", "--context", "task", "--context", "nmi"], "--context can be given only once"),
        (["convert"], "--to pprof"),
        (["extract"], "-o"),
        (["diff", "a"], "two files"),
        (["convert", "--to", "folded", __file__, "-o", __file__], "would overwrite"),
    ],
)
def test_wrong_usage(store: Store, argv: list[str], message: str) -> None:
    assert message in store(*argv, status=2).stderr


def test_a_full_disk_is_a_failure(store: Store) -> None:
    add_minutes(store, 0)
    for command in (["flamegraph"], ["extract"], ["convert", "--to", "pprof"]):
        assert "No space left" in store(*command, "-o", "/dev/full", status=1).stderr
