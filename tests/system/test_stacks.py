# SPDX-License-Identifier: LGPL-2.1-or-later
"""Stacks of programs without frame pointers: whole, or marked as cut, and never invented."""

import platform
import re
import shutil
from pathlib import Path

import pytest
from harness.perf import Perf
from harness.programs import SOURCE, WORKLOADS, compile_workload, run
from harness.stacks import Stack, Steps, assert_equal_to_eu_stack, record_stacks, stacks_in

pytestmark = pytest.mark.root
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")

NO_TABLES = "-fno-asynchronous-unwind-tables"
LAYOUTS: dict[str, list[str]] = {
    "pie": [],
    "fixed": ["-no-pie"],
    "static": ["-static"],
    "static-pie": ["-static-pie"],
    "lld": ["-fuse-ld=lld"],
    "lld-fixed": ["-fuse-ld=lld", "-no-pie"],
    "mold": ["-fuse-ld=mold"],
    "mold-static": ["-fuse-ld=mold", "-static"],
    "no-index": ["-Wl,--no-eh-frame-hdr"],
    "debug-frame": ["-g", NO_TABLES],
    "debug-frame-zlib": ["-g", "-gz", NO_TABLES],
    "debug-frame-zstd": ["-g", "-Wl,--compress-debug-sections=zstd", NO_TABLES],
    "no-rules": [NO_TABLES],
    "frame-pointers-alone": [NO_TABLES, "-fno-omit-frame-pointer"],
}


@pytest.fixture(scope="module")
def shapes(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return compile_workload("stack_shapes", tmp_path_factory.mktemp("stacks") / "shapes")


def own_frames(stacks: list[Stack]) -> set[tuple[str, ...]]:
    """The distinct stacks, with only the workload's functions: the C library's vary."""
    source = (WORKLOADS / "stack_shapes.c").read_text()
    return {
        tuple(name for name in stack.symbols if f" {name}(" in source.replace("*", " "))
        for stack in stacks
    }


def assert_whole(stacks: list[Stack], *functions: str) -> None:
    assert own_frames(stacks) == {functions}
    assert all(stack.whole for stack in stacks)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_linkers_and_layouts_give_the_same_stack(layout: str, tmp_path: Path) -> None:
    program = compile_workload("stack_shapes", tmp_path / "shapes", *LAYOUTS[layout])
    stacks = stacks_in(record_stacks(tmp_path, "--", program, "callback"), "spin")

    assert_whole(stacks, "spin", "burn", "compare", "shape_callback", "main")
    assert {stack.symbols[-1] for stack in stacks} == {"_start"}


@pytest.mark.parametrize(
    "arguments, callers",
    [
        ("signal", ["handler", "shape_signal", "main"]),
        ("array 51200", ["shape_array", "main"]),
        ("recursion 300", ["shape_recursion"] * 300 + ["main"]),
        ("thread", ["thread"]),
        ("context", ["coroutine"]),
        ("jit", ["shape_jit", "main"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_whole(arguments: str, callers: list[str], shapes: Path, tmp_path: Path) -> None:
    stacks = record_stacks(tmp_path, "--", shapes, *arguments.split())
    assert_whole(stacks_in(stacks, "spin"), "spin", "burn", *callers)


def test_vdso_reaches_main(shapes: Path, tmp_path: Path) -> None:
    stacks = record_stacks(tmp_path, "--", shapes, "vdso")
    inside = [stack for stack in stacks if stack.frames[0].file == "[vdso]"]

    assert inside and all(stack.whole for stack in inside)
    assert {frames[-2:] for frames in own_frames(inside)} == {("shape_vdso", "main")}
    assert "__vdso_clock_gettime" in {s.symbols[0].replace("kernel", "vdso") for s in inside}


def test_stack_deeper_than_the_copy_is_marked(shapes: Path, tmp_path: Path) -> None:
    stacks = stacks_in(record_stacks(tmp_path, "--", shapes, "array", "102400"), "spin")
    assert {(stack.symbols, stack.whole) for stack in stacks} == {
        (("spin", "burn", "shape_array"), False)
    }


def test_frame_pointers_lead_beyond_the_copy(tmp_path: Path) -> None:
    program = compile_workload("stack_shapes", tmp_path / "shapes", "-O0")
    stacks = stacks_in(record_stacks(tmp_path, "--", program, "array", "102400"), "spin")
    assert own_frames(stacks) == {("spin", "burn", "shape_array", "main")}


def record_until_whole(directory: Path, turn_ms: int, *argv: object) -> list[Stack]:
    """The stacks in spin() of the first run that is long enough for the recorder to catch up."""
    for burn_ms in (turn_ms << doublings for doublings in range(5)):
        stacks = stacks_in(
            record_stacks(directory, "--", "env", f"BURN_MS={burn_ms}", *argv), "spin"
        )
        if sum(stack.whole for stack in stacks) > len(stacks) / 3:
            return stacks
    raise AssertionError(f"too few whole stacks: {own_frames(stacks)}")


@pytest.mark.parametrize(
    "arguments, inner, outer",
    [
        ("unwritten 51200", ["shape_unwritten"], ["main"]),
        ("altstack", ["handler"], ["shape_signal", "shape_altstack", "main"]),
    ],
    ids=["untouched pages", "sigaltstack"],
)
def test_a_gap_in_the_copy_is_mended(
    arguments: str, inner: list[str], outer: list[str], shapes: Path, tmp_path: Path
) -> None:
    stacks = record_until_whole(tmp_path, 400, shapes, *arguments.split())
    first_whole = [stack.whole for stack in stacks].index(True)

    assert own_frames(stacks[:first_whole]) <= {("spin", "burn", *inner)}
    assert_whole(stacks[first_whole:], "spin", "burn", *inner, *outer)


def test_a_stack_that_was_read_is_not_stored(shapes: Path, tmp_path: Path) -> None:
    """The arguments lie just above main(), so the read takes them in."""
    record_until_whole(tmp_path, 400, shapes, "altstack", "--password=hunter2-on-stack")
    dump = Perf()("report", "-D", "-i", tmp_path / "stacks.perf.data")
    stored = bytes.fromhex("".join(re.findall(r"(?m)^\.  [0-9a-f]{4}: ((?: [0-9a-f]{2})+)", dump)))

    assert b"shapes" in stored and b"hunter2" not in stored


def test_like_signals_are_not_given_each_others_callers(shapes: Path, tmp_path: Path) -> None:
    for stack in record_until_whole(tmp_path, 400, shapes, "twins", 3):
        twin = stack.symbols[2].removesuffix("_work")
        callers = [name for name in stack.symbols if name in ("left", "right", "main")]
        assert callers == ([twin, "main"] if stack.whole else [])


def test_more_frames_than_are_kept_are_marked(shapes: Path, tmp_path: Path) -> None:
    stacks = stacks_in(record_stacks(tmp_path, "--", shapes, "recursion", "2000"), "spin")
    assert {(stack.symbols[-1], stack.whole) for stack in stacks} == {("shape_recursion", False)}


@pytest.mark.parametrize("private", [False, True], ids=["on the host", "in a private mount"])
def test_brief_processes(private: bool, shapes: Path, tmp_path: Path) -> None:
    (tmp_path / "mount").mkdir()
    mount = 'mount -t tmpfs none "$2" &&' if private else ""
    loop = mount + 'for i in $(seq 20); do cp "$1" "$2/$i" && "$2/$i" brief; done'
    command = ["unshare", "-m", "sh", "-c", loop, "sh", shapes, tmp_path / "mount"]
    stacks = stacks_in(record_stacks(tmp_path, "--", *command), "spin")

    assert_whole(stacks, "spin", "burn", "shape_brief", "main")
    assert len({stack.tid for stack in stacks}) >= 10


def test_execve_does_not_keep_the_old_programs_address(tmp_path: Path) -> None:
    """Each program becomes the next, so that one sampling period spans many of them."""
    stacks = record_stacks(tmp_path, "--", *["env"] * 600, "true")

    assert len(stacks) > 50
    assert sum(stack.frames[0].file == "[unknown]" for stack in stacks) < len(stacks) / 100


@x86_only
@pytest.mark.parametrize(
    "flags, callers, whole",
    [
        (["-O0"], ("outer", "_start"), True),
        (["-O1", "-fno-inline", "-fomit-frame-pointer"], ("outer", "_start"), True),
        (["-O0", NO_TABLES], ("outer", "_start"), False),
        (["-O1", "-fno-inline", "-fomit-frame-pointer", NO_TABLES], (), False),
    ],
    ids=["both", "rules", "frame pointers", "neither"],
)
def test_32_bit_process(
    flags: list[str], callers: tuple[str, ...], whole: bool, tmp_path: Path
) -> None:
    freestanding = ["-m32", "-nostdlib", "-static", "-fno-pie"]
    run("gcc", *freestanding, *flags, WORKLOADS / "stack_32bit.c", "-o", tmp_path / "narrow")
    stacks = stacks_in(record_stacks(tmp_path, "--", tmp_path / "narrow"), "spin")

    right = [s for s in stacks if (s.symbols, s.whole) == (("spin", *callers), whole)]
    assert len(right) > 0.9 * len(stacks)


@x86_only
def test_32_bit_chain_that_skips_callers_is_refused(tmp_path: Path) -> None:
    flags = ["-m32", "-nostdlib", "-static", "-fno-pie", "-O1", "-fomit-frame-pointer"]
    run("gcc", *flags, WORKLOADS / "stack_32bit_mixed.c", "-o", tmp_path / "mixed")
    stacks = stacks_in(record_stacks(tmp_path, "--", tmp_path / "mixed"), "spin")

    assert {(stack.symbols, stack.whole) for stack in stacks} == {
        (("spin", "outer", "relay"), False)
    }


@x86_only
def test_32_bit_process_with_the_c_library(tmp_path: Path) -> None:
    program = compile_workload("stack_shapes", tmp_path / "shapes", "-m32")
    stacks = stacks_in(record_stacks(tmp_path, "--", program, "callback"), "spin")

    assert_whole(stacks, "spin", "burn", "compare", "shape_callback", "main")
    assert {stack.symbols[-1] for stack in stacks} == {"_start"}


def test_damaged_rules_cost_only_that_files_callers(shapes: Path, tmp_path: Path) -> None:
    damaged = Path(shutil.copy(shapes, tmp_path / "damaged"))
    run("objcopy", "--dump-section", f".eh_frame={tmp_path}/rules", shapes, tmp_path / "unused")
    rules = (tmp_path / "rules").read_bytes()
    damaged.write_bytes(shapes.read_bytes().replace(rules, rules[::-1]))

    script = '"$1" callback; "$2" callback'
    stacks = stacks_in(
        record_stacks(tmp_path, "--", "sh", "-c", script, "sh", damaged, shapes), "spin"
    )
    truth = ("spin", "burn", "compare", "shape_callback", "main")

    assert_whole([stack for stack in stacks if stack.comm == "shapes"], *truth)
    found = own_frames([stack for stack in stacks if stack.comm == "damaged"])
    assert found and all(frames == truth[: len(frames)] for frames in found)


def test_debians_own_programs(tmp_path: Path) -> None:
    script = """
        for file in "$1"/lib/base/[a-e]*.c; do gcc -O2 -D_GNU_SOURCE -I"$1/lib" -c "$file"; done
        for i in $(seq 10); do /usr/bin/python3 -c 'import argparse, decimal, json'; done
        head -c 1000000 /usr/bin/python3 | xz >/dev/null
    """
    command = ["env", "-C", tmp_path, "PATH=/usr/bin", "sh", "-ec", script, "sh", SOURCE]
    stacks = record_stacks(tmp_path, "--", *command)

    assert {"cc1", "python3", "xz"} <= {stack.comm for stack in stacks}
    # Only tests/bench has enough samples to hold it to 99%.
    assert sum(stack.whole for stack in stacks) > 0.97 * len(stacks)


@pytest.mark.parametrize("shape", ["callback", "signal", "thread", "recursion 200", "array 40000"])
def test_c_equals_eu_stack(shape: str, shapes: Path, tmp_path: Path) -> None:
    assert_equal_to_eu_stack(tmp_path, "stay", shapes, *shape.split())


def test_cxx_equals_eu_stack(tmp_path: Path) -> None:
    run("g++", "-O2", "-pthread", WORKLOADS / "stack_cxx.cc", "-o", tmp_path / "cxx")
    assert_equal_to_eu_stack(tmp_path, "guard", tmp_path / "cxx")


@x86_only
@pytest.mark.parametrize("layout", ["pie", "lld", "mold-static"])
def test_every_instruction_of_a_program_unwinds(layout: str, tmp_path: Path) -> None:
    """From the loader's first to exit: PLTs, crt stubs, prologues, a signal, the vDSO, clone()."""
    steps = Steps.through(compile_workload("frame_shapes", tmp_path / "frames", *LAYOUTS[layout]))

    assert (steps.wrong, steps.cut) == ([], [])
    assert steps.whole > 5000
