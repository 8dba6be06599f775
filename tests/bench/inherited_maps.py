# SPDX-License-Identifier: LGPL-2.1-or-later
"""
perf 6.1 keeps a parent's mappings after an exec, and takes a library's base from the lowest mapping
of it. So it cannot unwind through a C library that lies above an ancestor's, and its share of whole
stacks goes by where address randomisation put the first shell's. This takes that luck away.
"""

import itertools
import struct
import subprocess
from pathlib import Path
from typing import Iterator

DATA_SECTION_AT, FEATURES_AT, FEATURES_BYTES, SECTION_BYTES = 40, 72, 32, 16
FORK, FINISHED_ROUND, COMPRESSED = 7, 68, 81
MISC_FORK_EXEC = 1 << 13  # the child is to start without mappings
EMPTY_LAST_BLOCK = b"\1\0\0"
HEADER = struct.Struct("IHH")


def records(data: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(data):
        kind, _, size = HEADER.unpack_from(data, at)
        yield kind, data[at : at + size]
        at += size


def without_inherited_maps(file: Path) -> Path:
    """An uncompressed copy of what perf record -z wrote."""
    content = file.read_bytes()
    start, size = struct.unpack_from("QQ", content, DATA_SECTION_AT)
    outer = list(records(content[start : start + size]))
    packed = b"".join(record[HEADER.size :] for kind, record in outer if kind == COMPRESSED)
    frame = packed + EMPTY_LAST_BLOCK  # perf never ends it
    unpacked = subprocess.check_output(["zstd", "-dc"], input=frame)

    data = bytearray()
    for kind, record in itertools.chain(outer, records(unpacked)):
        if kind == FORK:
            data += HEADER.pack(kind, MISC_FORK_EXEC, len(record)) + record[HEADER.size :]
        elif kind not in (COMPRESSED, FINISHED_ROUND):
            data += record

    # The table of features follows the data, and may go on pointing to where they were.
    n_features = int.from_bytes(content[FEATURES_AT:][:FEATURES_BYTES], "little").bit_count()
    table = content[start + size :][: n_features * SECTION_BYTES]
    head = bytearray(content + bytes(-len(content) % 8))
    struct.pack_into("QQ", head, DATA_SECTION_AT, len(head), len(data))
    copy = file.with_name("unpacked.data")
    with copy.open("wb") as output:
        output.writelines([head, data, table])
    return copy
