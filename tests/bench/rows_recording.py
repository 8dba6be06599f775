# SPDX-License-Identifier: LGPL-2.1-or-later
"""What recording costs, against perf record -z with the same options."""

import contextlib
import sysconfig
import time
from pathlib import Path
from typing import Iterator

from bench import recorders
from bench.figures import Figure, Row
from bench.inherited_maps import without_inherited_maps
from harness.perf import Perf
from harness.programs import FRAME_POINTERS, SOURCE, background, compile_workload, run


def always_on(directory: Path, rotate_s: int, segments: int) -> list[tuple[float, float, float]]:
    """CPU, bytes and memory of perf, of frame-pointer stacks and of whole ones, all at once."""
    busy = compile_workload("call_paths", directory / "call_paths", *FRAME_POINTERS)
    options = ["-a", "-g", "-F", 99, f"--switch-output={rotate_s}s"]
    with contextlib.ExitStack() as stack:
        for _ in range(200):
            stack.enter_context(background("sleep", "infinity"))
        stack.enter_context(background(busy, 1e6))
        running = [
            stack.enter_context(recorders.perf(directory, options)),
            stack.enter_context(recorders.perfkeep(directory, [*options, "--call-graph", "fp"])),
            stack.enter_context(recorders.perfkeep(directory, options)),
        ]
        # From the middle of one rotation to the middle of another.
        time.sleep(2.5)
        before = [(recorders.cpu_s(each.pid), each.size()) for each in running]
        seconds = rotate_s * segments
        time.sleep(seconds)
        costs = [
            (
                (recorders.cpu_s(each.pid) - cpu_s) / seconds * 100,
                (each.size() - size) / seconds / 1000,
                recorders.memory_mb(each.pid),
            )
            for each, (cpu_s, size) in zip(running, before)
        ]
    return costs


def always_on_5s(directory: Path) -> Iterator[Figure]:
    """-a -g -F 99, 5 s segments, 200 idle processes and a busy one"""
    perfs, plain, whole = always_on(directory, 5, 8)
    for label, ours in (("frame pointers", plain), ("whole stacks", whole)):
        yield Figure(f"{label}: CPU, % of a core", ours[0], perfs[0], max_ratio=1 / 10)
        yield Figure(f"{label}: kB/s", ours[1], perfs[1], max_ratio=1 / 10)
    yield Figure("frame pointers: memory, MB", plain[2], perfs[2], max_ratio=1)
    yield Figure("whole stacks: memory, MB", whole[2], perfs[2], at_most=32)


def always_on_60s(directory: Path) -> Iterator[Figure]:
    """the same with 60 s segments"""
    perfs, plain, whole = always_on(directory, 60, 2)
    for label, ours, cpu_ratio in (("frame pointers", plain, 1 / 2), ("whole stacks", whole, 1)):
        yield Figure(f"{label}: CPU, % of a core", ours[0], perfs[0], max_ratio=cpu_ratio)
        yield Figure(f"{label}: kB/s", ours[1], perfs[1], max_ratio=1 / 2)
    yield Figure("whole stacks: memory, MB", whole[2], perfs[2], at_most=32)


def ten_khz(directory: Path) -> Iterator[Figure]:
    """-F 10000 --call-graph fp, stacks 10 to 40 deep on two cores"""
    load = compile_workload("call_paths", directory / "call_paths", *FRAME_POINTERS)
    options = ["-e", "cpu-clock", "-F", 10000, "--call-graph", "fp"]
    ours, perfs = recorders.compare(directory, options, options, f"{load} 5 & {load} 5; wait")
    yield Figure("CPU a sample, us", ours.cpu_us, perfs.cpu_us, max_ratio=1)
    yield Figure("bytes a sample", ours.size, perfs.size, max_ratio=2 / 3)
    yield Figure("samples lost", ours.lost, perfs.lost, at_most=0)


def page_faults(directory: Path) -> Iterator[Figure]:
    """-e page-faults -c 1 on two cores"""
    load = compile_workload("faults", directory / "faults")
    options, script = ["-e", "page-faults", "-c", 1], f"{load} 1500000 & {load} 1500000; wait"
    # By default perfkeep records stacks and perf does not, so there are three ways to be alike.
    ways: list[tuple[str, list[str], list[str]]] = [
        ("defaults", [], []),
        ("both with stacks", ["-g"], ["-g"]),
        ("neither", ["--call-graph", "none"], []),
    ]
    for label, our_stacks, perfs_stacks in ways:
        ours, perfs = recorders.compare(
            directory, [*options, *our_stacks], [*options, *perfs_stacks], script
        )
        yield Figure(f"{label}: CPU a sample, us", ours.cpu_us, perfs.cpu_us, max_ratio=1)
        yield Figure(f"{label}: bytes a sample", ours.size, perfs.size)
        yield Figure(f"{label}: samples lost", ours.lost, perfs.lost, at_most=0)


def lag(directory: Path) -> Iterator[Figure]:
    """how far the live segment is behind, with the defaults"""
    busy = compile_workload("call_paths", directory / "call_paths")
    copies: list[tuple[int, bytes]] = []
    with background(busy, 1e6), recorders.perfkeep(directory, []) as recorder:
        time.sleep(2)
        for _ in range(60):
            time.sleep(0.17)
            copies.append((time.monotonic_ns(), recorder.files()[-1].read_bytes()))

    def behind_s(now_ns: int, content: bytes) -> float:
        (directory / "copy").write_bytes(content)
        return (now_ns - Perf().samples(directory / "copy")[-1].time_ns) / 1e9

    yield Figure("at worst, s", max(behind_s(*copy) for copy in copies), at_most=2)


def whole_percent(reader: Perf, files: list[Path]) -> float:
    """Judged alike for both, by what perf prints: of user stacks, those that reach the start."""
    starts = {"_start", "_dl_start_user", "__libc_start_main", "__libc_start_main_impl"}
    starts |= {"__clone", "clone", "__clone3", "clone3"}
    if reader.symbols is None:  # perf's own recording
        files = [without_inherited_maps(file) for file in files]
    stacks = [
        {symbol.partition("@")[0].removeprefix("__GI_") for symbol in sample.symbols}
        for sample in reader.samples(*files)
        if any(not frame.file.startswith("[kernel") for frame in sample.frames)
    ]
    return 100 * sum(not starts.isdisjoint(stack) for stack in stacks) / len(stacks)


def gcc_python_xz(directory: Path) -> str:
    """A script to run in that directory."""
    library = sysconfig.get_path("stdlib")
    run("tar", "-cf", directory / "text.tar", "--exclude=__pycache__", "-C", library, ".")
    compile_all = (
        f"for file in {SOURCE}/lib/{{base,capture,process,record}}/*.c; do /usr/bin/gcc -O2 "
        f"-D_GNU_SOURCE -I{SOURCE}/lib -I/usr/include/json-c -c $file -o unit.o; done"
    )
    parse_all = (
        f"for file in {library}/[a-m]*.py; do /usr/bin/python3 -m ast $file >/dev/null; done"
    )
    return f"{{ {compile_all}; {compile_all}; }} & {parse_all}; xz -9 <text.tar >/dev/null; wait"


def dwarf(directory: Path) -> Iterator[Figure]:
    """Debian's gcc, python3 and xz at 999 Hz, against --call-graph dwarf"""
    script = gcc_python_xz(directory)
    options = ["-e", "cpu-clock", "-F", 999]
    ours, perfs = recorders.compare(
        directory, options, [*options, "--call-graph", "dwarf"], script, whole_percent
    )
    yield Figure("whole stacks, %", ours.inspected, perfs.inspected, at_least=99)
    yield Figure("CPU a sample, us", ours.cpu_us, perfs.cpu_us, max_ratio=1 / 3)
    yield Figure("bytes a sample", ours.size, perfs.size, max_ratio=1 / 12)
    yield Figure("samples lost", ours.lost, perfs.lost, at_most=0)
    yield Figure("memory, MB", ours.memory_mb, perfs.memory_mb)


ROWS: dict[str, Row] = {
    "always-on-5s": always_on_5s,
    "always-on-60s": always_on_60s,
    "lag": lag,
    "10khz": ten_khz,
    "page-faults": page_faults,
    "dwarf": dwarf,
}
