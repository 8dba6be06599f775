# SPDX-License-Identifier: LGPL-2.1-or-later
"""Runs the chosen rows, and exits with 1 if any misses a target."""

import argparse
import importlib
import os
import sys
import tempfile
from pathlib import Path

from bench.figures import Row


def all_rows() -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for file in sorted(Path(__file__).parent.glob("rows_*.py")):
        rows |= importlib.import_module(f"bench.{file.stem}").ROWS
    return rows


def main() -> int:
    rows = all_rows()
    parser = argparse.ArgumentParser(prog="tests/bench/run")
    parser.add_argument("--list", action="store_true", help="only describe the rows")
    parser.add_argument("rows", nargs="*", metavar="ROW", help="default: all")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(rows):
        parser.error(f"no row {', '.join(unknown)}; there are {', '.join(rows)}")

    all_met = True
    for name in arguments.rows or rows:
        print(f"{name}: {rows[name].__doc__}", flush=True)
        if arguments.list:
            continue
        # On the disk: /tmp may be in memory.
        with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
            os.environ["HOME"] = directory
            for figure in rows[name](Path(directory)):
                print(f"  {figure}", flush=True)
                all_met &= figure.is_met
    return 0 if all_met else 1


sys.exit(main())
