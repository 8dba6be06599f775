# SPDX-License-Identifier: LGPL-2.1-or-later
"""Finding where a program allocates, writes and syncs, and making one of those calls fail."""

import os
import re
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterable, Sequence

from harness.programs import compile_workload, run

LOG_BYTES = 8 << 20
ALLOCATORS = re.compile("alloc|dup|mmap|pthread_create")
SANITIZER_STATUS = 99
# Libraries that do not survive a failed allocation there.
BEYOND_REACH = [
    r"strdup #1 in (json_parse|add_table) ",  # json-c 0.16, as it copies a key
    r"\w+ #1 in \w+ profile/source_lines",  # libdw 0.188
    r"\w+ #1 in main exporter/main",  # libcurl and its TLS library, as they start
    r"\w+ #1 in compute_md5 ",  # libcrypto, which tries only once to load its algorithms
]


@dataclass(frozen=True)
class Site:
    line: str  # as fail_one.c describes it
    frames: tuple[str, ...]  # "function folder/file.c:line", the innermost first

    @property
    def call(self) -> str:
        return self.line.split()[0]

    @property
    def allocates(self) -> bool:
        return bool(ALLOCATORS.search(self.call))

    @property
    def identities(self) -> list[object]:
        """It is distinct if any is new. A helper in lib/base is a site for each of its callers."""
        caller = next((frame for frame in self.frames if " base/" not in frame), None)
        if self.allocates:
            return [caller, (self.line.split()[1], self.frames[0])]
        if "store/segment_file" in str(self):
            return [self.line]  # each batch is another case
        return [(self.call, caller, self.frames[0])]

    def __str__(self) -> str:
        return f"{self.call} {self.line.split()[-1]} in {', '.join(self.frames)}"


@dataclass(frozen=True)
class Trial:
    """One run of a scenario."""

    directory: Path
    library: Path
    site: Site | None  # the call to fail

    @property
    def wrapper(self) -> list[object]:
        """To put before the program under trial."""
        sanitizer = f"exitcode={SANITIZER_STATUS}"
        return [
            "env",
            f"HOME={self.directory}",
            f"LD_PRELOAD={self.library}",
            f"FAIL_ONE_LOG={self.directory}/calls",
            f"FAIL_ONE={self.site.line if self.site else ''}",
            f"ASAN_OPTIONS=verify_asan_link_order=0:{sanitizer}",
            f"UBSAN_OPTIONS={sanitizer}",
        ]


Scenario = Callable[[Trial], None]


def symbolize(program: Path, addresses: Iterable[str]) -> dict[str, list[str]]:
    text = run("addr2line", "-afipe", program, input="\n".join(addresses)).stdout
    frames: dict[str, list[str]] = {}
    for address, rest in re.findall(r"^0x0*(\w+): (.*(?:\n .*)*)", text, re.MULTILINE):
        places = re.findall(r"(\S+) at \S*?(\w+/[\w.-]+:\d+)", rest)
        frames[address] = [f"{function} {place}" for function, place in places]
    return frames


class Faults:
    def __init__(self, directory: Path, program: Path, scenario: Scenario) -> None:
        self.directory, self.program, self.scenario = directory, program, scenario
        self.library = compile_workload("fail_one", directory / "fail_one.so", "-shared", "-fPIC")

    def run(self, site: Site | None) -> list[str]:
        """Returns the calls made. A run that goes wrong leaves its directory."""
        directory = Path(tempfile.mkdtemp(dir=self.directory))
        log = directory / "calls"
        log.touch()
        os.truncate(log, LOG_BYTES)
        self.scenario(Trial(directory, self.library, site))
        calls = log.read_bytes()[8:].partition(b"\0")[0].decode().splitlines()
        shutil.rmtree(directory)
        return calls

    def calls(self) -> list[Site]:
        """Those of a run in which nothing fails."""
        stacks = {line: line.split()[2:-1] for line in self.run(None)}
        frames = symbolize(self.program, {word for stack in stacks.values() for word in stack})
        calls = (
            Site(line, tuple(frame for word in stack for frame in frames[word]))
            for line, stack in stacks.items()
        )
        return [
            call
            for call in calls
            if call.frames and not re.match("|".join(BEYOND_REACH), str(call))
        ]

    def sites(self) -> list[Site]:
        """The first call from each."""
        seen: set[object] = set()
        sites = []
        for call in self.calls():
            if not seen.issuperset(call.identities):
                sites.append(call)
                seen.update(call.identities)
        return sites

    def fail_each(self, sites: Sequence[Site]) -> None:
        faults: list[str] = []

        def is_reached(site: Site) -> bool:
            try:
                return site.line in self.run(site)
            except Exception as error:
                faults.append(f"{site}\n    {error}"[:3000])
                return True

        with ThreadPoolExecutor(2) as pool:
            reached = sum(pool.map(is_reached, sites))
        print(f"{self.program.name}: {reached} of {len(sites)} sites reached, {len(faults)} faults")
        assert not faults, "\n".join(faults)
        # Threads and timers take a few calls elsewhere in each run.
        assert reached > len(sites) / 2
