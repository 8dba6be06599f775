# SPDX-License-Identifier: LGPL-2.1-or-later
"""Stores with samples at chosen times, written without perfkeep: weeks, reboots, gaps and losses.

Their frames are all the kernel's, since a kallsyms is easily made up too.
"""

import hashlib
import json
import os
import re
import struct
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Sequence

from harness.programs import PERFKEEP, Result, run

NS = 10**9
NOON = 1767268800  # 2026-01-01T12:00:00Z
TEXT = 0xFFFFFFFF81000000
JIT = 0xFFFFFFFFC0000000
FUNCTION_BYTES = 256
KERNEL_CONTEXT = 2**64 - 128
UNNAMED = "?"  # a frame that no symbol covers

# IP, TID, TIME, CALLCHAIN, CPU, PERIOD, IDENTIFIER and CGROUP
SAMPLE_TYPE = 0x1 | 0x2 | 0x4 | 0x20 | 0x80 | 0x100 | 0x10000 | 0x200000
SOFTWARE_EVENTS = {"cpu-clock": 0, "page-faults": 2, "context-switches": 3, "offcpu-time": 10}
COUNTER = "context-switches"  # stored as counter readings


@dataclass(frozen=True)
class Taken:
    second: float  # after NOON
    stack: str  # "outer;inner", where "," stands for a ";" within a name
    comm: str = "worker"
    pid: int = 100
    cgroup: str = "/"
    cpu: int = 0
    event: str = "cpu-clock"
    period: int = 10**7

    @property
    def frames(self) -> list[str]:
        return [name.replace(",", ";") for name in reversed(self.stack.split(";"))]


def wall_ns(second: float) -> int:
    return NOON * NS + round(second * NS)


def at(second: float) -> str:
    """For --since and --until."""
    return "@%d.%09d" % divmod(wall_ns(second), NS)


def segment_path(store: Path, session: str, number: int, second: float) -> Path:
    began = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(NOON + second))
    return store / "sessions" / session / f"{number:010}-{began}.perf.data"


def padded(text: str) -> bytes:
    raw = os.fsencode(text)
    return raw + bytes(8 - len(raw) % 8)


def attr(event: str) -> bytes:
    frequency, sample_id_all = 1 << 10, 1 << 18
    rate, flags = (0, sample_id_all) if event == COUNTER else (100, sample_id_all | frequency)
    packed = struct.pack("=IIQQQQQ", 1, 128, SOFTWARE_EVENTS[event], rate, SAMPLE_TYPE, 0, flags)
    return packed.ljust(128, b"\0")


def perf_data(events: Sequence[str], records: bytes, features: dict[int, bytes]) -> bytes:
    """An event's id is its index plus one."""
    ids = struct.pack(f"={len(events)}Q", *range(1, len(events) + 1))
    attrs = b"".join(
        attr(name) + struct.pack("=QQ", 104 + 8 * i, 8) for i, name in enumerate(events)
    )
    names = struct.pack("=II", len(events), 128) + b"".join(
        attr(name)
        + struct.pack("=II", 1, len(padded(name)))
        + padded(name)
        + ids[8 * i : 8 * i + 8]
        for i, name in enumerate(events)
    )
    features = dict(sorted({**features, 12: names}.items()))
    data_offset = 104 + len(ids) + len(attrs)
    offset, table = data_offset + len(records) + 16 * len(features), b""
    for body in features.values():
        table += struct.pack("=QQ", offset, len(body))
        offset += len(body)
    sections = (104 + len(ids), len(attrs), data_offset, len(records), 0, 0)
    bits = sum(1 << bit for bit in features).to_bytes(32, "little")
    header = b"PERFILE2" + struct.pack("=8Q", 104, 144, *sections) + bits
    return header + ids + attrs + records + table + b"".join(features.values())


@dataclass
class Store:
    path: Path
    n_segments: int = 0
    functions: dict[str, int] = field(default_factory=dict)

    def __call__(self, *argv: object, status: int | None = 0) -> Result:
        environment = {"PERFKEEP_STATE_DIR": str(self.path), "TZ": "UTC"}
        return run(PERFKEEP, *argv, status=status, env=os.environ | environment)

    def json(self, *argv: object) -> Any:
        return json.loads(self(*argv, "--json").stdout)

    def top(self, *argv: object) -> dict[str, int]:
        """The samples in each row itself."""
        return {row["name"]: row["self"] for row in self.json("top", *argv)["rows"] if row["self"]}

    def address(self, name: str, boot: int) -> int:
        """Each boot moves the kernel. A name that kallsyms cannot hold is a BPF program's."""
        if name == UNNAMED:
            return JIT - FUNCTION_BYTES
        number = self.functions.setdefault(name, len(self.functions) + 1)
        base = TEXT + (boot << 24) if re.fullmatch(r"[\w.]+", name, re.ASCII) else JIT
        return base + number * FUNCTION_BYTES

    def keep_kallsyms(self, boot: int) -> str:
        build = hashlib.sha1(b"%d" % boot).hexdigest()
        entry = self.path / "symbols/[kernel.kallsyms]" / build
        link = self.path / "symbols/.build-id" / build[:2] / build[2:]
        if not entry.exists():
            entry.mkdir(parents=True)
            link.parent.mkdir(parents=True)
            link.symlink_to(f"../../[kernel.kallsyms]/{build}")
        addresses = {"_text": TEXT + (boot << 24)}
        addresses |= {name: self.address(name, boot) for name in self.functions}
        addresses["_etext"] = addresses["_text"] + (len(addresses) + 1) * FUNCTION_BYTES
        lines = [f"{address:x} T {name}\n" for name, address in addresses.items() if address < JIT]
        (entry / "kallsyms").write_text("".join(lines))
        return build

    def add(
        self,
        start: float,
        end: float,
        samples: Sequence[Taken],
        *,
        session: str = "default",
        boot: int = 0,
        events: Sequence[str] = ("cpu-clock",),
        lost: Sequence[tuple[float, int]] = (),
        gaps: Sequence[tuple[float, float, str]] = (),
    ) -> Path:
        """Writes a sealed segment."""
        booted_ns = wall_ns(-(10**6) + boot)
        records: list[tuple[float, bytes]] = []

        def add_record(second: float, kind: int, misc: int, body: bytes) -> None:
            trailer = struct.pack("=8xQ8xQ", wall_ns(second) - booted_ns, 1) if kind != 9 else b""
            header = struct.pack("=IHH", kind, misc, 8 + len(body) + len(trailer))
            records.append((second, header + body + trailer))

        text = TEXT + (boot << 24)
        kernel = struct.pack("=iiQQQB3x20s8x", -1, 0, text, 1 << 24, text, 20, b"kernel" * 4)
        add_record(start, 10, 1 | 1 << 14, kernel + padded("[kernel.kallsyms]_text"))
        told: set[bytes] = set()
        for taken in samples:
            cgroup = int.from_bytes(hashlib.sha1(padded(taken.cgroup)).digest()[:4], "little")
            chain = [self.address(name, boot) for name in taken.frames]
            context = [
                (3, struct.pack("=ii", taken.pid, taken.pid) + padded(taken.comm)),
                (19, struct.pack("=Q", cgroup) + padded(taken.cgroup)),
            ] + [
                (17, struct.pack("=QIHH", address, FUNCTION_BYTES, 1, 0) + padded(name))
                for name, address in zip(taken.frames, chain)
                if address >= JIT
            ]
            for kind, body in context:
                if body not in told:
                    add_record(taken.second, kind, 0, body)
                told.add(body)
            head = (events.index(taken.event) + 1, chain[0] + 4, taken.pid, taken.pid)
            middle = (wall_ns(taken.second) - booted_ns, taken.cpu, taken.period, len(chain) + 1)
            tail = (KERNEL_CONTEXT, *(address + 4 for address in chain), cgroup)
            layout = f"=QQiiQI4xQQ{len(tail)}Q"
            add_record(taken.second, 9, 1, struct.pack(layout, *head, *middle, *tail))
        for second, count in lost:
            add_record(second, 2, 0, struct.pack("=QQ", 1, count))

        info = {
            "version": 1,
            "boot_id": f"boot-{boot}",
            "kallsyms_id": self.keep_kallsyms(boot),
            "start_ns": wall_ns(start),
            "end_ns": wall_ns(end),
            "sealed": True,
            "samples": sum(taken.event != COUNTER for taken in samples),
            "gaps": [
                {"start_ns": wall_ns(first), "end_ns": wall_ns(last), "cause": cause}
                for first, last, cause in gaps
            ],
        }
        features = {
            7: struct.pack("=II", 64, 64),
            29: struct.pack("=IIQQ", 1, time.CLOCK_MONOTONIC, booted_ns, 0),
            200: json.dumps(info).encode(),
        }
        data = b"".join(record for _, record in sorted(records, key=lambda pair: pair[0]))
        self.n_segments += 1
        file = segment_path(self.path, session, self.n_segments, start)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(perf_data(events, data, features))
        os.utime(file, ns=(wall_ns(end), wall_ns(end)))
        return file


def steady(start: int, end: int, stack: str, per_second: int = 1, **fields: Any) -> list[Taken]:
    steps = range(start * per_second, end * per_second)
    return [Taken(step / per_second, stack, **fields) for step in steps]
