# SPDX-License-Identifier: LGPL-2.1-or-later
"""Where the fuzzing of each binary format starts. Files are built in the working directory."""

import functools
import lzma
import struct
from pathlib import Path
from typing import Iterator

from harness import made_up
from harness.made_up import KERNEL_CONTEXT, TEXT, Store, Taken, padded
from harness.programs import PERFKEEP, run

USER_CONTEXT = 2**64 - 512
PROGRAM = r"""
int imported(char *);
__attribute__((noinline)) static int leaf(int n) { return n * n; }
int sized_late(int n) { char a[n]; return imported(a) + leaf(n); }
int aligned(int n) { _Alignas(64) char a[99]; return n ? imported(a) + 1 : sized_late(n); }
int alias(int) __attribute__((weak, alias("aligned")));
void _start(void) { for (;;) imported((char *)(long)aligned(leaf(3))); }
#ifdef GO
/* A table without a function, whose pointer to the text is filled in by a relocation. */
__asm__(".section .gopclntab, \"aw\"; .long 0xfffffff1, 0x08010000;"
        ".quad 0, 0, 1f, 72, 73, 73, 73, 73, 0; .text; 1: ret");
#endif
#ifdef RULES
/* Expressions for the frame's address and a register, and each way to state a rule. */
__asm__(".text; unsized: .cfi_startproc; .cfi_signal_frame; nop; .cfi_remember_state;"
        ".cfi_escape 0x0f,11,0x77,8,0x80,0,0x3f,0x1a,0x3b,0x2a,0x33,0x24,0x22; nop;"
        ".cfi_escape 0x10,6,3,0x77,16,0x06; nop; .cfi_escape 0x16,3,2,0x76,0; nop;"
        ".cfi_restore_state; .cfi_register 16,3; nop; .cfi_same_value 6; .cfi_restore 16; nop;"
        ".cfi_undefined 16; ret; .cfi_endproc");
#endif
"""


def link(name: str, machine: str, *flags: str) -> bytes:
    small = ["-nostdlib", "-shared", "-fPIC", "-Wl,-z,max-page-size=16,--build-id=sha1"]
    compiler = ["clang", f"--target={machine}-linux-gnu", "-fuse-ld=lld", "-O2", *small]
    run(*compiler, *flags, "-xc", "-", "-o", name, input=PROGRAM)
    return Path(name).read_bytes()


@functools.cache
def binaries() -> list[bytes]:
    no_rules = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
    found = [link("i386", "i386"), link("ibt", "x86_64", "-fcf-protection", "-Wl,-z,force-ibt")]
    found += [link("go", "x86_64", "-DGO", "-s")]
    for machine in "aarch64", "x86_64":
        found += [
            link("debug", machine, *no_rules, "-gline-tables-only", "-fdebug-compilation-dir=."),
            link("bare", machine, *no_rules, "-fno-omit-frame-pointer", "-s"),
            link("unindexed", machine, "-Wl,--no-eh-frame-hdr"),
            link("full", machine, "-DRULES"),
        ]
    Path("mini").write_bytes(lzma.compress(found[-1], preset=0, check=lzma.CHECK_NONE))
    extras = ["--add-section", ".gnu_debugdata=mini", "--add-gnu-debuglink=debug"]
    run("objcopy", "-I", "elf64-little", "--strip-all", *extras, "full", "stripped")
    return [*found, Path("stripped").read_bytes()]


def elf_names() -> Iterator[bytes]:
    yield from binaries()


def unwinder() -> Iterator[bytes]:
    state = struct.pack("=129H", *(n * 1237 % 65536 for n in range(129)))
    return (binary + state for binary in binaries())


def gopclntab() -> Iterator[bytes]:
    names = [b"main.main", b"runtime.goexit", b"runtime.sigtramp", b"runtime.systemstack"]
    text = b"\0".join(names) + b"\0"
    frame_sizes = bytes([0, 2, 4, 48, 40, 47, 20, 0])
    for magic, flags_at in (0xFFFFFFF0, 37), (0xFFFFFFF1, 41):
        index, bodies = b"", b""
        for n, name in enumerate(names):
            index += struct.pack("=II", 64 * n, 8 * len(names) + 4 + len(bodies))
            body = struct.pack("=II8xI", 64 * n, text.index(name), 1).ljust(flags_at, b"\0")
            bodies += (body + bytes([n % 3])).ljust(44, b"\0")
        end = 72 + len(text)
        offsets = (72, end, end, end, end + len(frame_sizes))
        header = struct.pack("=IHBB8Q", magic, 0, 1, 8, len(names), 0, 0x401000, *offsets)
        table = header + text + frame_sizes + index + struct.pack("=I", 64 * len(names)) + bodies
        yield from (table, table + b"\0")  # the length picks the architecture


def record(kind: int, misc: int, body: bytes) -> bytes:
    return struct.pack("=IHH", kind, misc, 8 + len(body)) + body


def words(*values: int) -> bytes:
    return struct.pack(f"={len(values)}Q", *values)


def ring_records() -> Iterator[bytes]:
    code, jit, stack, pid = 0x500000, 0x600000, 0x7F0000, 100 << 32 | 100

    def sideband(time: int, kind: int, misc: int, body: bytes) -> bytes:
        return record(kind, misc, body + words(pid, time, 0, 1))

    def sample(time: int, event: int, body: bytes, ip: int = code + 0x900) -> bytes:
        return record(9, 1 if ip >= TEXT else 2, words(event, ip, pid, time, 0) + body + words(5))

    def mapping(time: int, start: int, inode: int, path: str) -> bytes:
        return sideband(time, 10, 2, words(pid, start, 0x2000, 0, 8, inode, 0, 5) + padded(path))

    chain = words(6, KERNEL_CONTEXT, TEXT, USER_CONTEXT, code + 0x900, jit + 8, code + 0x2900)
    registers = words(2, *[stack] * 8, code + 0x900, *[0] * 8)
    copy = words(64, *[stack + 16, code + 0x980] * 4, 64)
    start = [
        sideband(1, 19, 0, words(5) + padded("/system.slice/a.service")),
        sideband(2, 3, 1 << 13, words(pid) + padded("name")),
        mapping(3, code, 1, "/program"),
        mapping(4, code + 0x2000, 2, "/gone"),
        mapping(5, jit, 0, "//anon"),
        sideband(6, 17, 0, words(TEXT, 1 << 32 | 64) + padded("bpf_prog")),
    ]
    samples = [
        b"".join(sample(10 + n, 1, words(1) + chain + registers + copy) for n in range(2)),
        sample(20, 2, chain + struct.pack("=II", 4, 7), TEXT),
        b"".join(sample(30 + n, 3, b"") for n in range(6)),
        sample(40, 4, words(2, 0, 9, 4, 17, 4) + chain),
    ]
    end = [
        sideband(50, 7, 0, struct.pack("=IIIIQ", 101, 100, 101, 100, 50)),
        sideband(51, 2, 0, words(1, 3)) + sideband(52, 2, 0, words(9, 3)),
        sideband(53, 5, 0, words(53, 1, 1)) + record(0, 0, b""),
        sideband(54, 4, 0, struct.pack("=IIIIQ", 100, 1, 100, 1, 54)),
    ]
    end_of_time = samples[2] + sideband(2**64 - 1, 3, 0, words(pid) + padded("last"))
    for n, body in enumerate([*samples, b"".join(samples), end_of_time]):
        settings = struct.pack("=HBBB3x", 8150, n % 2, n == 2, n == 0)
        yield settings + b"".join([*start, body, *end])


def perf_data() -> Iterator[bytes]:
    samples = [Taken(n / 7, f"a;b c;d{n}", cgroup="/a.slice/b.service", pid=n) for n in range(5)]
    store = Store(Path("store"))
    segment = store.add(0, 1, samples, lost=[(0.5, 1)], gaps=[(0.1, 0.2, "cause")])
    run(PERFKEEP, "extract", segment, "-o", "compressed")
    yield from (segment.read_bytes(), Path("compressed").read_bytes())
    yield segment.read_bytes().replace(b'"sealed": true', b'"sealed":false')

    # What perf writes to a pipe, with each field that its samples can have before a stack copy.
    attr = struct.pack("=IIQQQQQ", 1, 128, 0, 1, 0x13FFF, 0xF, 1 << 18).ljust(72, b"\0")
    attr += struct.pack("=QQI", 8, 1, 8).ljust(56, b"\0")
    trailer = words(7, 1, 1, 1, 0, 1)
    head = words(1, 0x1100, 7, 2, 0, 1, 1, 0, 1)
    rest = words(1, 1, 1, 1, 1, 2, USER_CONTEXT, 0x1100, 4, 1, 0, 0, 0, 2, 0, 8, 0, 8)
    yield b"PERFILE2" + words(16) + b"".join(
        [
            record(64, 0, attr + words(1)),
            record(1, 2, words(7, 0x1000, 0x1000, 0) + padded("/program") + trailer),
            record(7, 0, words(8 | 7 << 32, 8 | 7 << 32, 1) + trailer),
            record(9, 2, head + rest),
            record(68, 0, b""),
        ]
    )

    counts = b'{"events": {"%s": {"scale": 1}}, "metrics": []}' % made_up.COUNTER.encode()
    reading = words(1, 0, 0, 9, 0, 5, 0) + struct.pack("=IiQQ", 20, 0, 9, 9) + words(0)
    file = made_up.perf_data([made_up.COUNTER], record(9, 0, reading) * 2, {199: counts})
    with_raw = made_up.SAMPLE_TYPE | 0x400
    yield file.replace(words(made_up.SAMPLE_TYPE), words(with_raw))


def recorded_by_perf() -> Iterator[bytes]:
    """These differ each time, so only a timed run has them."""
    perf = ["perf", "record", "-q", "--no-bpf-event", "-N", "-e", "page-faults:u", "-c", "20"]
    for n, options in enumerate([["-g", "-d"], ["--call-graph", "dwarf,64", "-z"]]):
        run(*perf, *options, "-o", f"perf-{n}", "true")
        yield Path(f"perf-{n}").read_bytes()
    run("sh", "-c", '"$@" >piped', "sh", *perf, "-g", "-o", "-", "true")
    yield Path("piped").read_bytes()
