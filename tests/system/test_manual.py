# SPDX-License-Identifier: LGPL-2.1-or-later
"""The man pages and bash completion keep up with the programs."""

import os
import re
from pathlib import Path

import pytest

from harness.programs import PERFKEEP, PERFKEEPD, SOURCE, run


def page(name: str) -> str:
    return (SOURCE / f"docs/man/{name}.scd").read_text()


def commands() -> list[str]:
    return re.findall(r"(?m)^  ([a-z]+) ", run(PERFKEEP, "--help").stdout)


def long_options(help_text: str) -> set[str]:
    columns = re.findall(r"(?m)^ {2,6}(-.*?)(?:  |$)", help_text)
    return set(re.findall(r"--[a-z][a-z-]*", " ".join(columns)))


def missing_from(name: str, words: set[str]) -> set[str]:
    assert words
    return {word for word in words if f"*{word}*" not in page(name)}


def complete(line: str, store: Path = Path("/nonexistent")) -> set[str]:
    script = """
        source "$0"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _perfkeep "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        printf '%s\\n' "${COMPREPLY[@]}"
    """
    argv = [SOURCE / "client/completion/perfkeep", PERFKEEP, *line.split(" ")]
    result = run("bash", "-c", script, *argv, env=os.environ | {"PERFKEEP_STATE_DIR": str(store)})
    assert not result.stderr
    return set(result.stdout.splitlines()) - {""}


def test_every_command_has_an_entry() -> None:
    sections = page("perfkeep.1").partition("# COMMANDS")[2].partition("# RECORDING")[0]
    assert set(re.findall(r"(?m)^\*([a-z]+)\*", sections)) == set(commands())


def test_every_option_is_described() -> None:
    helps = "".join(run(PERFKEEP, command, "--help").stdout for command in commands())
    assert not missing_from("perfkeep.1", long_options(helps))
    assert not missing_from("perfkeepd.8", long_options(run(PERFKEEPD, "--help").stdout))


def test_every_key_is_listed(tmp_path: Path) -> None:
    recording = run(PERFKEEP, "start", "--help").stdout.partition("Recording:")[2]
    assert not missing_from("perfkeep.conf.5", {name[2:] for name in long_options(recording)})

    (tmp_path / "empty.conf").touch()
    defaults = run(PERFKEEPD, "--check", "--config", tmp_path / "empty.conf").stdout
    limits = re.findall(r"(?m)^(\S+) = ", defaults)
    assert not missing_from("perfkeep.conf.5", set(limits))


def test_every_capability_of_the_unit_is_explained() -> None:
    granted = re.findall(r"(?m)^Ambient.*", (SOURCE / "systemd/perfkeep.service.in").read_text())
    assert not missing_from("perfkeepd.8", set(re.findall(r"CAP_\w+", " ".join(granted))))


def test_commands_and_their_options_complete() -> None:
    assert complete("") >= set(commands())
    for command in commands():
        options = long_options(run(PERFKEEP, command, "--help").stdout)
        assert complete(f"{command} --") == options | {"--help"}


@pytest.mark.parametrize(
    "line, expected",
    [
        ("sto", {"stop"}),
        ("--socket /run/x sto", {"stop"}),
        ("--socket ", set()),
        ("stop w", {"web", "worker"}),
        ("top --session d", {"default"}),
        ("top ", set()),
        ("start a --call-graph d", {"dwarf"}),
        ("counters --by c", {"cpu"}),
        ("record -- ls --", set()),
        ("stop $", {r"\$\(exit\)"}),
    ],
)
def test_arguments_complete(tmp_path: Path, line: str, expected: set[str]) -> None:
    for name in "default", "web", "worker", "$(exit)":
        (tmp_path / "sessions" / name).mkdir(parents=True)
    assert complete(line, tmp_path) == expected
