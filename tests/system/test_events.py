# SPDX-License-Identifier: LGPL-2.1-or-later
"""Events mean what they mean to perf, and their samples say what happened."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pytest
from harness.machines import DEVICES, in_namespace, with_files, with_tracefs
from harness.perf import Perf
from harness.programs import PERFKEEP, compile_workload, run

Attr = dict[str, int]

# What an event's text selects. The rest of an attr is the recorder's choice.
SELECTED = """type config config1 config2 bp_type exclude_user exclude_kernel exclude_hv
    exclude_idle exclude_host exclude_guest precise_ip pinned exclusive sample_max_stack""".split()
SYNONYMS = {"bp_addr": "config1", "bp_len": "config2", "sample_freq": "sample_period"}

PMUS = {
    f"{DEVICES}/{path}": text
    for path, text in {
        "cpu/type": "4",
        "cpu/format/event": "config:0-7,32-35",
        "cpu/format/umask": "config:8-15",
        "cpu/format/edge": "config:18",
        "cpu/format/inv": "config:23",
        "cpu/format/cmask": "config:24-31",
        "cpu/format/ldlat": "config1:0-15",
        "cpu/format/spread": "config2:1,4-5,63",
        "cpu/events/mem-ld": "event=0xcd,umask=0x1,ldlat=3",
        "cpu/events/open": "event=0x10,umask=?",
        "software/type": "1",
    }.items()
}

CORPUS = """
    cpu-clock task-clock faults cs migrations minor-faults major-faults alignment-faults
    emulation-faults cgroup-switches cycles instructions cache-references cache-misses branches
    branch-misses bus-cycles idle-cycles-frontend stalled-cycles-backend ref-cycles
    L1-dcache-loads L1-dcache-store-misses L1-icache-prefetches LLC-load-misses dTLB-prefetch-misses
    iTLB-load-misses branch-loads node-stores l1d-miss Data-TLB-write-access L2 btb-misses
    r1a8 rffffffffffffffff 1:2
    cycles:u cycles:k cycles:h cycles:uk cycles:G cycles:H cycles:GH cycles:uG cycles:kH cycles:I
    cycles:p cycles:kppp cs:D cs:e cs:uD {cs}:u {cs:k}:u {cs}:k {cycles:p}:p name{cs}:G
    cs/period=1000/ cpu-clock/freq=250/u faults/name=mine,period=7/ cs/max-stack=5/ cycles/config=3/
    cpu/event=0x3c/ cpu/event=0x1c0,umask=1,edge,inv,cmask=12/k cpu/config=0x12,config1=3,config2=4/
    cpu/spread=0xb/ cpu/mem-ld/ cpu/mem-ld,ldlat=4/pp cpu/MEM-LD/ mem-ld mem-ld:u
    cpu/open,umask=5/ cpu/r1a8/ cpu/r0x1a8/ cpu/event=1,config=0x100/ software/config=3/
    mem:0x1000 mem:0x1000:w mem:0x1000/8:rw mem:0x1000:x mem:4096/2:w:u
    sched:sched_switch sched:sched_switch:k sched:sched_switch/max-stack=5/
    syscalls:sys_enter_lseek:u
""".split()


def parse_attr(text: str) -> Attr:
    """From "name value" or "name=value" pairs, as perf and strace print them."""
    number = r"(?:0x[0-9a-f]+|\d+)(?:<<\d+)?"
    pairs = re.findall(rf"(\w+)(?: }})?(?:[ =]|: ) *({number}(?:\|{number})*)\b", text)
    attr = dict.fromkeys([*SELECTED, "sample_period", "freq"], 0)
    for key, value in pairs:
        if (key := SYNONYMS.get(key, key)) in attr:
            parts = [(part + "<<0").split("<<") for part in value.split("|")]
            attr[key] = sum(int(number, 0) << int(shift) for number, shift, *_ in parts)
    return attr


@pytest.fixture(scope="module")
def known_events(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return compile_workload("known_events", tmp_path_factory.mktemp("bin") / "known", "-no-pie")


def first_opened(machine: list[object], *options: object) -> Attr:
    """What "perfkeep record" passes to the kernel for its first event."""
    trace = ["strace", "-vXraw", "-etrace=perf_event_open", "-EASAN_OPTIONS=detect_leaks=0"]
    record = [PERFKEEP, "record", "--call-graph=none", *options]
    traced = run(*machine, *trace, *record, status=None).stderr
    call = re.search(r".*sample_(period|freq)=[1-9].*sample_id_all=1.*", traced)
    assert call, traced
    return parse_attr(call[0])


def differences_from_perf(machine: list[object], event: str, out: Path) -> dict[str, object]:
    # Neither can start the command, by which time both have tried to open the event.
    common = ["-e", event, "-F", "99", "-m", "2", "-o", out, "--", "/none"]
    perf = ["perf", "record", "-vv", "--no-bpf-event", "-B", "--tail-synthesize"]
    told = run(*machine, *perf, *common, status=None).stderr
    blocks = re.findall(r"^perf_event_attr:\n(.*?)^---", told, re.M | re.S)

    assert blocks, told
    theirs, ours = parse_attr(blocks[0]), first_opened(machine, *common)
    assert theirs["sample_period"]
    return {f"{event} {key}": (ours[key], theirs[key]) for key in ours if ours[key] != theirs[key]}


@pytest.mark.root
def test_attrs_are_those_that_perf_opens(tmp_path: Path) -> None:
    machines = [with_files(tmp_path / "machine", PMUS)] * len(CORPUS)
    outputs = [tmp_path / str(index) for index in range(len(CORPUS))]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        assert not list(filter(None, pool.map(differences_from_perf, machines, CORPUS, outputs)))


@pytest.mark.root
@pytest.mark.parametrize(
    "events", ["sched:sched_wak*,cs:u,faults/name=mine/", "{cs,faults:k}:uD,dummy"]
)
def test_lists_are_stored_as_perf_stores_them(tmp_path: Path, events: str) -> None:
    def stored(*recorder: object) -> list[tuple[str, Attr]]:
        run(*with_tracefs(), *recorder, "-e", events, "-c", "9", "-o", tmp_path / "out", "true")
        lines = Perf()("evlist", "-v", "-i", tmp_path / "out").splitlines()
        rows = [line.split(": ", 1) for line in lines if not line.startswith("#")]
        # perf leaves a group's modifiers out of its members' names.
        return sorted(((re.sub(":[kuD]+$", "", name), parse_attr(a)) for name, a in rows), key=str)

    assert stored(PERFKEEP, "record") == stored("perf", "record", "--no-bpf-event")


@pytest.mark.root
def test_every_segment_prints_a_filtered_tracepoint(tmp_path: Path, known_events: Path) -> None:
    run(
        *with_tracefs(),
        *[PERFKEEP, "record", "-o", tmp_path / "out", "--rotate-size", "16K"],
        *["-e", "syscalls:sys_enter_lseek", "--filter", "offset >= 4000", "-e", "cpu-clock"],
        *["--", known_events, "seeks", 5000],
    )
    segments = sorted(tmp_path.glob("out.*"))
    text = "".join(Perf()("script", "-G", "-i", segment) for segment in segments)
    offsets = re.findall(r"sys_enter_lseek: fd: 0xffffffff, offset: (0x\w+), whence: 0x0+\b", text)
    assert len(segments) > 1
    assert [int(offset, 16) for offset in offsets] == list(range(4000, 5000))


@pytest.mark.root
def test_tracefs_need_not_be_mounted(tmp_path: Path, known_events: Path) -> None:
    hidden = in_namespace("mount -t tmpfs tmpfs /sys/kernel/tracing")
    record = [PERFKEEP, "record", "-o", tmp_path / "out", "-e", "syscalls:sys_enter_lseek"]
    run(*hidden, *record, known_events, "seeks", 10)
    assert Perf().count(tmp_path / "out") == 10

    without_mounting = ["setpriv", "--bounding-set=-sys_admin"]
    assert "mount -t tracefs" in run(*hidden, *without_mounting, *record, "true", status=1).stderr


@pytest.mark.root
def test_a_breakpoint_sees_every_write(tmp_path: Path, known_events: Path) -> None:
    address = re.findall(r"(\w+) B watched", run("nm", known_events).stdout)[0]
    event = f"mem:0x{address}/8:w:u"
    run(PERFKEEP, "record", "-o", tmp_path / "out", "-e", event, known_events, "writes", 50)
    assert Perf().count(tmp_path / "out") == 50


@pytest.mark.root
@pytest.mark.parametrize("scope", [[], ["-a"]])
def test_members_are_read_when_their_leader_samples(
    tmp_path: Path, known_events: Path, scope: list[str]
) -> None:
    group = "{faults/period=100,name=leader/,minor-faults/name=member/}:S"
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0)), known_events]
    run(PERFKEEP, "record", "-o", tmp_path / "out", *scope, "-e", group, *pinned, "faults", 20000)
    samples = [s for s in Perf().samples(tmp_path / "out") if s.comm == "known"]
    leaders, members = ([s for s in samples if s.event == name] for name in ("leader", "member"))
    assert len(leaders) >= 190 and {s.period for s in leaders} == {100}
    assert [(s.time_ns, s.frames) for s in members] == [(s.time_ns, s.frames) for s in leaders]
    assert sum(s.period for s in members) == pytest.approx(100 * len(leaders), rel=0.05)


@pytest.mark.root
def test_a_term_chooses_the_call_graph_of_its_event(tmp_path: Path, known_events: Path) -> None:
    events = "faults/call-graph=dwarf,name=whole/,faults/call-graph=no,name=bare/"
    run(
        PERFKEEP,
        "record",
        "-o",
        tmp_path / "out",
        "-e",
        events,
        "-c",
        500,
        known_events,
        "faults",
        5000,
    )
    samples = Perf().samples(tmp_path / "out")
    assert any("_start" in s.symbols and "main" in s.symbols for s in samples if s.event == "whole")
    assert {len(s.frames) for s in samples if s.event == "bare"} == {1}


@pytest.mark.root
@pytest.mark.parametrize(
    "options, message",
    [
        (["-e", "cs,cpu-clok"], r'column 4 of "cs,cpu-clok".*\n.*nearest: cpu-clock'),
        (["-e", "msr/tsc/"], r"only counts\n.*use --count"),
        (
            ["-e", "sched:sched_switch", "--filter", "pid == 1"],
            r"its fields are prev_comm, prev_pid",
        ),
        (["-e", "cs", "--filter", "a == 1"], "must follow a tracepoint"),
        (["--count", "sched:sched_switch", "--filter", "a == 1"], "cannot be filtered"),
        (
            ["-e", "sched:sched_switch", "--count", "cs", "--filter", "prev_pid == 1"],
            "cannot be filtered",
        ),
        (["-e", "uncore_dmc/read_txns/"], r'is named "uncore_dmc"\n(?!.*nearest:.*uprobe)'),
        (["-e", "{cs,sched:sched_switch}:S"], "must lead its group"),
        (["--count", "1000"], "use -c"),
        (["--count", "msr/tsc/u"], "takes no modifiers"),
        (["--count", "cs", "--overwrite"], "cannot go with overwrite"),
        (["--count", "cs", "--unit", "cron"], "-G system.slice/cron.service"),
        (["--metric", "ipx"], "nearest: ipc"),
    ],
)
def test_refusals_leave_no_file(tmp_path: Path, options: list[str], message: str) -> None:
    result = run(
        *with_tracefs(), PERFKEEP, "record", "-o", tmp_path / "out", *options, "true", status=None
    )
    assert result.returncode in (1, 2) and re.search(message, result.stderr), result.stderr
    assert not (tmp_path / "out").exists()


def listed(*options: object) -> Any:
    return json.loads(run(PERFKEEP, "events", "--json", *options).stdout)


@pytest.mark.parametrize(
    "model, count, name, configs",
    [
        ("zhaoxin-zxc", 1, "cpu-cycles", ["0x82"]),
        ("zhaoxin-wudaokou", 27 + 2, "branch-instructions", ["0x700"]),
        ("zhaoxin-lujiazui", 27 + 2, "cache-misses", ["0x51a"]),
        ("zhaoxin-yongfeng", 26 + 9 + 3, "cache-references", ["0x51a"]),
        ("zhaoxin-shijidadao", 26 + 14 + 7, "uncore_homestop/config=0xff/", ["0xff"]),
        ("zhaoxin-kh50000", 26, "stalled-cycles-frontend", ["0x1800102"]),
        ("thunderx2", 161 + 16, "data_pktsent", ["0x105"]),
        ("sparc-ultra12", 12 + 12 - 2, "EC_ic_hit", ["0xf0001"]),
        ("sparc-ultra3", 29 + 39 - 2, "Instr_cnt", ["0x10003"]),
        ("sparc-ultra3+", 32 + 41 - 2, "EC_miss_mtag_remote", ["0x1b0002", "0x280001"]),
        ("sparc-ultra3i", 29 + 37 - 2, "MC_reads", ["0x210001"]),
        ("sparc-ultra4+", 51 + 54 - 2, "SW_count_NOP", ["0x140002", "0x1c0001"]),
    ],
)
def test_any_table_lists_on_any_host(model: str, count: int, name: str, configs: list[str]) -> None:
    events = listed("--cpu", model)
    assert len(events) == count and all(event["pmu"] for event in events)
    assert [event["config"] for event in events if event["name"] == name] == configs


@pytest.mark.root
def test_what_the_host_lists_can_be_counted(tmp_path: Path) -> None:
    generic = [e["name"] for e in listed() if e["kind"] in ("software", "hardware", "cache")]
    assert "cpu-clock" in generic and listed("TSC")[0]["pmu"] == "msr"
    run(PERFKEEP, "record", "-o", tmp_path / "out", "--count", ",".join(generic), "true")
    assert "sched:sched_switch" in run(*with_tracefs(), PERFKEEP, "events", "sched:*").stdout
    assert (
        "no event or metric matches"
        in run(*with_tracefs(), PERFKEEP, "events", "zzz", status=1).stderr
    )


@pytest.mark.root
def test_a_missing_driver_is_explained(tmp_path: Path) -> None:
    cpuinfo = "vendor_id\t:   Shanghai  \ncpu family\t: 7\nmodel\t\t: 107"
    machine = with_files(tmp_path, {**PMUS, "/proc/cpuinfo": cpuinfo})
    result = run(*machine, PERFKEEP, "events", "uncore_mc")
    assert result.stdout.count("[unavailable]") == 8
    assert result.stderr.count("zhaoxin_pmc_uncore=on") == 1


@pytest.mark.root
@pytest.mark.parametrize(
    "cpuinfo, event, config",
    [
        ("vendor_id\t: CentaurHauls\ncpu family\t: 7\nmodel\t\t: 59", "cpu/dTLB-stores/u", 0x669),
        ("CPU implementer\t: 0x42\nCPU part\t: 0x516", "WFIWFE_SLEEP:u", 0x108),
        ("pmu\t\t: ultra3+", "{EC_miss_mtag_remote,DC_rd}:u", 0x280001),
    ],
)
def test_a_table_s_event_is_sampled_by_its_code(
    tmp_path: Path, cpuinfo: str, event: str, config: int
) -> None:
    machine = with_files(tmp_path, {"/proc/cpuinfo": cpuinfo, f"{DEVICES}/cpu/type": "4"})
    attr = first_opened(machine, "-e", event, "-o", tmp_path / "out", "/none")
    assert (attr["type"], attr["config"], attr["exclude_kernel"]) == (4, config, 1)
