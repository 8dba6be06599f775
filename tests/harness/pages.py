# SPDX-License-Identifier: LGPL-2.1-or-later
"""The examples in the manual, taken from its Markdown and scdoc sources."""

import re
import textwrap
from dataclasses import dataclass, field

from harness.programs import SOURCE

PAGES = [
    SOURCE / "README.md",
    *sorted(SOURCE.glob("docs/*.md")),
    *sorted(SOURCE.glob("docs/man/*")),
]
PAGES = [page for page in PAGES if page.suffix in (".md", ".scd")]
FENCE = re.compile(r"(?ms)^[ \t]*```(\w*)\n(.*?)^[ \t]*```$")
PROMPT = re.compile(r"\w*\$ +")
NUMBER = r"\d[\d.:-]*"


@dataclass
class Block:
    language: str
    text: str


@dataclass
class Command:
    line: str
    output: list[str] = field(default_factory=list)


def guess_language(text: str) -> str:
    """scdoc's blocks have no label, and a forgotten one must not hide an example."""
    if PROMPT.match(text):
        return "console"
    if re.search(r"(?m)^\[[\w .-]+\]$", text):
        return "ini"
    return "sh" if re.search(r"(?m)^(perf|perfkeep[\w-]*|sudo|systemctl) ", text) else "text"


def blocks(page: str) -> list[Block]:
    """The fenced ones, and then the commands in any table whose last column is "Run"."""
    found = []
    for label, indented in FENCE.findall(page):
        text = textwrap.dedent(indented)
        found.append(Block(label or guess_language(text), text))
    for table in re.findall(r"(?m)^\|.*\| Run \|\n((?:\|.*\n)+)", page):
        found.append(Block("sh", "\n".join(re.findall(r"(?m)\| `([^`]+)`[^|]*\|$", table))))
    return found


def commands(block: Block) -> list[Command]:
    found: list[Command] = []
    for line in block.text.replace("\\\n", "").splitlines():
        if prompt := PROMPT.match(line):
            found.append(Command(line[prompt.end() :]))
        elif block.language == "console":
            found[-1].output.append(line)
        elif line and not line.startswith("#"):
            found.append(Command(line))
    return found


def mentions(page: str) -> list[str]:
    """What follows "perfkeep" where a sentence or a table names a command."""
    prose = " ".join(FENCE.sub("", page).split())
    spans = re.findall(r"`([^`]+)`", prose) or re.findall(r"\*([^*]+)\*", prose)
    return [words for span in spans for words in re.findall(r"(?:^| )perfkeep ([a-z][^|&]*)", span)]


def shape(line: str) -> list[str]:
    """Its words, with every figure, time and size made alike."""
    line = re.sub(rf"({NUMBER}(ms|s|min|h|d)\b ?)+|{NUMBER} [KMG]?i?B\b", "0 ", line)
    return re.findall(r"[\w%]+|\S", re.sub(NUMBER, "0", line))


def missing_lines(shown: list[str], printed: str) -> list[str]:
    """Those that the output lacks, in that order. "..." stands for more lines.

    The rows below a heading in capitals are compared as far as they begin with figures.
    """
    lines = iter(map(shape, printed.splitlines()))
    missing, in_table = [], False
    for line in shown:
        wanted, width = shape(line), None
        if line.strip() in ("", "..."):
            in_table = False
            continue
        if in_table:
            width = next((i for i, word in enumerate(wanted) if word[0] != "0"), None)
        if not any(actual[:width] == wanted[:width] for actual in lines):
            missing.append(line)
        in_table = in_table or line.isupper()
    return missing
