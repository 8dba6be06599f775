# SPDX-License-Identifier: LGPL-2.1-or-later
"""Where the fuzzing of each text format starts. A form feed parts an input's two halves."""

import itertools
import json
from typing import Iterable, Iterator

from harness.programs import SOURCE

SETTINGS = [
    {"event": "{cpu-clock,page-faults}:S", "frequency": "1.5k", "cpu": "0-3,8", "io": "aio"},
    {"event": "sched:sched_switch", "filter": 'comm == "a"', "period": "10", "pid": "1,2"},
    {"unit": "a.service", "call-graph": "dwarf,8192", "mmap-pages": "4M", "rotate": "1h 30m"},
    {"cgroup": "/a,b", "compression-level": "3", "rotate-size": "1.5 GiB", "duration": "7 days"},
    {"count": "cycles", "metric": "ipc", "interval": "500ms", "keep-binaries": "yes"},
    {"overwrite": "on", "trigger": "cpu some 150ms/1s", "all-cpus": "true", "stacks": "1"},
]


def encoded(texts: Iterable[str]) -> Iterator[bytes]:
    return (text.encode() for text in texts)


def table_entries() -> list[dict[str, object]]:
    tables = sorted((SOURCE / "lib/event/tables").glob("*.json"))
    return [entry for table in tables for entry in json.loads(table.read_text())]


def quantities() -> Iterator[bytes]:
    yield from encoded(["1.5M", "16 EiB", "1h 30min", "yes", "0-3,8", "memory full 150ms/1s"])
    yield from encoded(["10 min ago\fnow", "yesterday 14:03\f14:05:30", "@1798898580.25\ftoday"])
    yield from encoded(["2027-01-02T14:03:00.250+01:00\f2027-03-28 02:30", "é\u202e\x1b[0m"])


def event_syntax() -> Iterator[bytes]:
    texts = [
        "cpu-clock:u,cycles:ppH,r1a8,L1-dcache-load-misses",
        "{cycles,instructions,branches}:SW",
        "cpu/event=0x3c,umask=1,inv,name='a,b',period=1000,call-graph=dwarf/k",
        "cpu_core/cycles/,cpu_atom/config=0x10/,power/energy-pkg/,uncore_imc/event=4/",
        "uncore_dmc/read_txns/,uncore_l3c_0/event=1/,uncore/event=0xff/",
        "mem:0x1000/8:rw",
        "sched:sched_*\fprev_pid != 0",
        "ipc,cache_miss_rate",
    ]
    # The length picks the machine.
    return encoded(text + "\f" * n for text in texts for n in range(4))


def event_tables() -> Iterator[bytes]:
    """One entry of each shape that the built-in tables have, for a model of its own."""
    context = [
        {"Model": "model", "Cpuinfo": [{"vendor_id": "a;!(b|c)"}]},
        {"Unit": "cpu", "Counters": 2, "Format": {"event": "config:0-7", "umask": "config1:8,10"}},
        {"EventName": "a.b", "EventCode": "0x3c", "UMask": "1", "Counter": "0,1"},
        {"MetricName": "m", "MetricExpr": "a.b / duration_time", "ScaleUnit": "1e-6MB"},
    ]
    yield json.dumps([context[0], context[3]]).encode()  # without any PMU
    shapes = {tuple(entry): entry for entry in table_entries() if "Model" not in entry}
    for entry in shapes.values():
        scope = {"Compat": "model"} if "Compat" in entry else {}
        yield json.dumps([*context, entry | scope]).encode()


def formulas() -> Iterator[bytes]:
    return encoded(str(entry["MetricExpr"]) for entry in table_entries() if "MetricExpr" in entry)


def configuration() -> Iterator[bytes]:
    shipped = (SOURCE / "systemd/perfkeep.conf").read_text().splitlines()
    yield "\n".join(line.lstrip("#") for line in shipped if line[:2] != "# ").encode()
    for settings in SETTINGS:
        keys = "".join(f"{key} = {value}\n" for key, value in settings.items())
        yield f"[session a]\n{keys}\f[session a]\n{next(iter(settings))} =\n".encode()
    text = '\ufeff[Session "b"] ; c\r\nCall_Graph: "fp" # c\r\nevent = a,\\\n b\noverwrite\n'
    yield from (text.encode(encoding) for encoding in ("utf-8", "utf-16-le"))


def control() -> Iterator[bytes]:
    for settings in SETTINGS:
        options = [{"key": key, "value": value} for key, value in settings.items()]
        call = {"method": "io.perfkeep.Start", "parameters": {"name": "a", "options": options}}
        yield json.dumps(call).encode() + b"\0"
    yield b'{"method":"a","oneway":true}\0{"method":"b"}\0[]\0'
    yield b'{"error":"a","parameters":{"message":"b","remedy":"c","errno":2}}\0'


def export_ledger() -> Iterator[bytes]:
    cursor = {"session": "a", "segment": "0000000042-20270102T140300Z.perf.data", "position": 7}
    ledger = {"version": 1, "type": "otlp", "url": "http://a", "sessions": "a b*", "sent_bytes": 1}
    failure = {"failing": True, "last_error": "a", "remedy": "b", "last_error_ns": 1}
    yield json.dumps(ledger | failure | {"cursors": [cursor, cursor | {"session": "b"}]}).encode()


def export_responses() -> Iterator[bytes]:
    yield from (b"200\x0a\x06\x08\x02\x12\x02no", b"302", b"413", b"500a", b"400plain HTTP")
    yield b'401{"message": "Bearer c2VjcmV0IHRva2Vu or Basic YTpi"}'
    yield b"400<Error><Code>EntityTooLarge</Code></Error>"


def export_settings() -> Iterator[bytes]:
    sections = [
        "type = otlp\nheader = A: b\nlabel = a=b\ntoken-file = a\nbackfill = 1h\ntimeout = 5s",
        "type = pyroscope\nuser = a\npassword-file = /b\nproxy = a:1\nsessions = a*\ntenant = a",
        "type = s3\naccess-key = a\nsecret-key-file = b\nregion = a-1\nhost = a\nenabled = yes",
    ]
    for keys in sections:
        yield f"[metrics]\nlisten = [::1]:1\n[export a]\nurl = https://a/b/\n{keys}\n".encode()


def perf_map() -> Iterator[bytes]:
    yield b"1000 20 a\n0x1010 0x40 b c\r\n2000 b py::d\n\f1000 10 e\n1008 8 f\n3000 1"
    yield "".join(f"{n * 7 % 31:x}0 18 f{n}\n" + "\f" * (n == 29) for n in range(40)).encode()


def kallsyms() -> Iterator[bytes]:
    names = ["_text", "_stext", "__cpuidle_text_start", "a", "__cpuidle_text_end", "_etext"]
    names += ["__irqentry_text_start", "__softirqentry_text_end", "$x", "b\t[module]", "c\t[bpf]"]
    kinds = itertools.cycle("TtWw")
    lines = [f"ffffffff81{n * 2 // 3:02}0000 {next(kinds)} {a}\n" for n, a in enumerate(names)]
    yield "".join(lines).encode()
