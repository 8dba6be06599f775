# SPDX-License-Identifier: LGPL-2.1-or-later
"""Programs that nothing was tuned to. Each function prepares one, and returns a quiet script."""

import shutil
import sysconfig
from pathlib import Path

from harness.programs import SOURCE, compile_workload, run

WORKLOADS = Path(__file__).parent / "workloads"
SECONDS = 3
COMPILE = f"/usr/bin/gcc -O2 -D_GNU_SOURCE -I{SOURCE}/lib -I/usr/include/json-c"
# Not in scripts/packages, since installing it starts a server.
POSTGRESQL = max(Path("/usr/lib/postgresql").glob("*/bin/pgbench"), default=None)


def everyday_script() -> str:
    """gcc and python3 side by side, for a few seconds."""
    library = sysconfig.get_path("stdlib")
    return (
        f"for file in {SOURCE}/lib/process/*.c; do {COMPILE} -S $file -o - >/dev/null; done & "
        f"for file in {library}/[a-c]*.py; do /usr/bin/python3 -m ast $file >/dev/null; done; wait"
    )


def with_perf_map(command: str) -> str:
    """The map goes once the script has been recorded and read."""
    return f"{command} >/dev/null & echo /tmp/perf-$!.map >>leftovers; wait $!"


def java(directory: Path) -> str:
    run("javac", "-d", directory, WORKLOADS / "Service.java")
    options = "-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"
    return with_perf_map(f"java {options} Service {SECONDS}")


def node(directory: Path) -> str:
    return with_perf_map(f"node --perf-basic-prof {WORKLOADS}/service.cjs {SECONDS}")


def postgresql(directory: Path) -> str:
    """A cluster of its own, on a Unix socket only, which runs as long as the script."""
    assert POSTGRESQL
    cluster = directory / "cluster"
    directory.chmod(0o755)
    cluster.mkdir()
    shutil.chown(cluster, "nobody")
    program = f"setpriv --reuid=nobody --regid=nogroup --clear-groups {POSTGRESQL.parent}/"
    settings = f"-c listen_addresses= -k {cluster} -c fsync=off"

    def pgbench(options: str) -> str:
        return (
            f"{{ {program}pg_ctl -D {cluster} -o '{settings}' -l {cluster}/log start && "
            f"{program}pgbench -h {cluster} {options} postgres; status=$?; "
            f"{program}pg_ctl -D {cluster} stop; }} >/dev/null 2>&1; [ $status = 0 ]"
        )

    initialize = f"{program}initdb --no-sync --locale=C -D {cluster} && {pgbench('-i -s 4')}"
    run("sh", "-c", initialize, cwd=directory)
    return pgbench(f"-c 8 -j 2 -T {SECONDS}")


def build(directory: Path) -> str:
    sources = [*SOURCE.glob("lib/base/*.c"), *SOURCE.glob("lib/store/*.c")]
    rules = [f"{i}.o:\n\t{COMPILE} -g -c {source} -o $@\n" for i, source in enumerate(sources)]
    objects = " ".join(f"{i}.o" for i in range(len(sources)))
    (directory / "Makefile").write_text(f"all.o: {objects}\n\tld -r $^ -o $@\n" + "".join(rules))
    return "make --silent --always-make -j8"


def threads(directory: Path) -> str:
    return f"{compile_workload('busy_threads', directory / 'threads')} 20000"


def execs(directory: Path) -> str:
    spawner = compile_workload("spawner", directory / "spawner")
    return f"{spawner} {1000 * SECONDS} 1000 true date uname pwd nproc arch >/dev/null"


def large_binary(directory: Path) -> str:
    """360 MB, with 400,000 functions of long names, a tenth of which get called."""
    count = 400_000
    names = [f"_ZN7storage6engine13Replica{i:06}19apply_pending_writeEv" for i in range(count)]
    functions = (
        f".type {name},@function\n{name}: .cfi_startproc\n.nops 256\nret\n"
        f".cfi_endproc\n.size {name},.-{name}\n.skip 520\n"
        for name in names
    )
    table = "".join(f".quad {name}\n" for name in names[::10])
    (directory / "functions.s").write_text(
        f".text\n{''.join(functions)}.data\n.globl table\ntable:\n{table}"
        '.section .note.GNU-stack,""\n'
    )
    (directory / "main.c").write_text(
        "#include <time.h>\nextern void (*table[])(void);\n"
        f"int main(void) {{ while (clock() < {SECONDS} * CLOCKS_PER_SEC) "
        f"for (int i = 0; i < {count // 10}; i++) table[i](); }}"
    )
    run("gcc", "-O2", "-fuse-ld=lld", "main.c", "functions.s", "-o", "large", cwd=directory)
    return "./large"
