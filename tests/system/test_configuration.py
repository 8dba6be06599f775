# SPDX-License-Identifier: LGPL-2.1-or-later
"""Reading the configuration, and reloading it."""

import json
import os
import random
import signal
from pathlib import Path
from typing import Any

import pytest

from harness.daemon import Daemon, running_daemon
from harness.programs import PERFKEEPD, SOURCE, Result, run, wait_for

CLEAN = """\
[daemon]
max-size = 1G
cpu-budget = 0.5%
[session web]
event = cpu-clock
frequency = 199
rotate = 5min
unit = nginx
"""


def check(directory: Path, text: str | bytes, status: int | None = 0, **drop_ins: str) -> Result:
    path = directory / "perfkeep.conf"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    (directory / "conf.d").mkdir(exist_ok=True)
    for name, drop_in in drop_ins.items():
        (directory / "conf.d" / f"{name}.conf").write_text(drop_in)
    return run(PERFKEEPD, "--check", "--config", path, status=status)


def sessions(daemon: Daemon) -> dict[str, Any]:
    return {s["name"]: s for s in json.loads(daemon("status", "--json").stdout)["sessions"]}


def reload(daemon: Daemon, text: str) -> dict[str, str]:
    """Edits by rename, as editors and configuration managers do."""
    daemon.config.with_suffix(".new").write_text(text)
    daemon.config.with_suffix(".new").rename(daemon.config)
    reply = json.loads(daemon("reload", "--json").stdout)
    return {session["name"]: session["change"] for session in reply["sessions"]}


def test_the_shipped_file_shows_the_defaults(tmp_path: Path) -> None:
    shipped = (SOURCE / "systemd/perfkeep.conf").read_text()
    defaults = check(tmp_path, shipped).stdout
    assert defaults.endswith("\n[session default]\n")
    assert "max-size = 2.0 GiB\nmax-age = 7d\n" in defaults and "cpu-budget = 1%" in defaults
    lines = [line if line.startswith("# ") else line.lstrip("#") for line in shipped.splitlines()]
    assert check(tmp_path, "\n".join(lines)).stdout.startswith(defaults)


SAVED_FORMS: dict[str, str | bytes] = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "no final newline": CLEAN.rstrip(),
    "indented": CLEAN.replace("\n", "  \n\t "),
    "case": CLEAN.replace("max-size", "MaxSize").replace("[session", "[Session"),
    "underscores": CLEAN.replace("cpu-budget", "CPU_BUDGET"),
    "dashes": CLEAN.replace("frequency", "--frequency"),
    "alias": CLEAN.replace("frequency", "freq"),
    "colons": CLEAN.replace(" = ", ": "),
    "quotes": CLEAN.replace("nginx", '"nginx"').replace("199", "'199'").replace("web", '"web"'),
    "pasted": CLEAN.replace("nginx", "\u201cnginx\u201d").replace(" = ", "\u00a0=\u00a0"),
    "comments": CLEAN.replace("\n", " # it's so\n; and \"more\n"),
    "units": CLEAN.replace("1G", "1024 MiB").replace("0.5%", "0.50 %"),
    "long comment": "#" + "x" * 500_000 + "\n" + CLEAN,
    "long line": CLEAN.replace("= 199", "=" + " " * 60_000 + "199"),
    "latin-1 comment": b"# caf\xe9\n" + CLEAN.encode(),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_file_as_people_save_it_reads_the_same(tmp_path: Path, form: str) -> None:
    assert check(tmp_path, SAVED_FORMS[form]).stdout == check(tmp_path, CLEAN).stdout


def test_quotes_protect_comment_signs_and_names_may_be_long(tmp_path: Path) -> None:
    name = "n" * 64
    printed = check(tmp_path, f'[session {name}]\ncgroup = "a #b ;c" # d\noverwrite\n').stdout
    assert printed.endswith(f"[session {name}]\ncgroup = a #b ;c\noverwrite = yes\n")


BAD_FILES: dict[str, tuple[str | bytes, str]] = {
    "typo": ("[session a]\n\nfrequncy = 9\n", ':3: unknown key "frequncy"; the nearest is "freque'),
    "daemon typo": (
        "[daemon]\nmax-sise = 1G\n",
        ':2: unknown key "max-sise"; the nearest is "max-si',
    ),
    "wrong section": ("[session a]\nmax-age = 1h\n", ':2: "max-age" belongs under [daemon]'),
    "no section": ("frequency = 9\n", ':1: "frequency" belongs under [session NAME]'),
    "no bracket": ("#\r\n[session a\r\n", ':2: "[session a" lacks its "]"'),
    "unknown section": ("[sesion a]\n", ":1: [sesion a]: expected [daemon], [session NAME]"),
    "no name": ("[session]\n", ":1: [session]: expected"),
    "path as name": ("[session ../x]\n", ':1: "../x" cannot name a session'),
    "names in two cases": ("[session a]\n[session A]\n", ":2: the session A is spelled a at"),
    "no equals sign": ("[session a]\nfrequency 99\n", ":2: expected KEY = VALUE"),
    "no value": ("[session a]\nfrequency\n", ':2: expected "frequency = VALUE"'),
    "bad value": ("[session a]\nrotate = soon\nrotate = 1s\n", ':2: rotate "soon": expected'),
    "unit name": ("[session a]\nunit = \uff4eginx\n", ':2: unit "\uff4eginx": expected'),
    "open quote": ('[session a]\nunit = "x\n', ":2: a quote is not closed"),
    "age in months or minutes": ("[daemon]\nmax-age = 3M\n", ':2: max-age "3M": expected a time'),
    "age without unit": ("[daemon]\nmax-age = 7\n", ':2: max-age "7": expected a time with its'),
    "size without unit": ("[daemon]\nmax-size = 2048\n", ':2: max-size "2048": expected'),
    "budget without unit": ("[daemon]\ncpu-budget = 0.01\n", ':2: cpu-budget "0.01": expected'),
    "decimal comma": ("[daemon]\ncpu-budget = 0,5%\n", ':2: cpu-budget "0,5%": expected'),
    "contradiction": ("[session a]\nfreq = 9\nperiod = 9\nio = aio\n", ":3: give a frequency"),
    "event": ("[session a]\nevent = cs\nevent = cpu-clok\nio = aio\n", ':3: column 1 of "cpu-clok'),
    "utf-16": (CLEAN.encode("utf-16"), " holds NUL bytes, as UTF-16 does; save it as UTF-8"),
    "huge file": ("#\n" * 600_000, " is past the limit of 1 MiB"),
    "huge line": ("[session a]\nevent = " + "x" * 70_000, ":2: the line is past the limit"),
    "many sessions": ("".join(f"[session s{n}]\n" for n in range(65)), ":65: past the limit"),
    "many keys": ("[session a]\n" + "cpu = 0\n" * 2000, ":1026: past the limit of 1024 keys"),
}


@pytest.mark.parametrize("fault", BAD_FILES)
def test_a_bad_file_is_refused_with_its_place(tmp_path: Path, fault: str) -> None:
    text, complaint = BAD_FILES[fault]
    assert f"{tmp_path}/perfkeep.conf{complaint}" in check(tmp_path, text, status=1).stderr


def test_a_mangled_file_is_read_or_refused(tmp_path: Path) -> None:
    dice = random.Random(4)
    for _ in range(100):
        text = bytearray(CLEAN.encode())
        for _ in range(3):
            at = dice.randrange(len(text))
            end = at + dice.randrange(3)
            text[at:end] = dice.choices(b"[]=:#;\"' \r\n\xe2\x80-", k=dice.randrange(3))
        result = check(tmp_path, bytes(text), status=None)
        assert result.returncode == 0 or "perfkeep.conf:" in result.stderr, (text, result.stderr)
        assert result.returncode in (0, 1)


def test_drop_ins_amend_in_order(tmp_path: Path) -> None:
    (tmp_path / "conf.d").mkdir()
    (tmp_path / "conf.d/old.conf.dpkg-old").write_text("nonsense")
    (tmp_path / "conf.d/masked.conf").symlink_to(os.devnull)
    printed = check(
        tmp_path,
        CLEAN + "[session off]\nevent = unknown-here\n",
        b="[session web]\nevent = faults\nperiod = 7\n[daemon]\nmax-size =\nmax-age = off\n",
        a="[session web]\nfrequency =\nperiod = 5\nevent =\nevent = cs\n[session new]\n",
        c="[session off]\nenabled = no\n",
    ).stdout
    assert "max-size = 2.0 GiB\nmax-age = off\n" in printed
    assert printed.endswith(
        "[session web]\nrotate = 5min\nunit = nginx\nevent = cs\nevent = faults\nperiod = 7\n"
        "\n[session new]\n"
    )
    assert "conf.d/c.conf:2: " in check(tmp_path, CLEAN, status=1, c="[daemon]\nx = 1\n").stderr


def test_the_daemon_does_not_start_on_a_bad_or_missing_file(tmp_path: Path) -> None:
    path = tmp_path / "perfkeep.conf"
    argv = [PERFKEEPD, "--config", path, "--socket", "control", "--state-dir", "store"]
    assert "No such file" in run(*argv, status=1, cwd=tmp_path).stderr
    path.write_text("[session a]\nfrequncy = 9\n")
    assert "perfkeep.conf:2: " in run(*argv, status=1, cwd=tmp_path).stderr


@pytest.mark.root
def test_reload_touches_only_what_changed(tmp_path: Path) -> None:
    config = "[session same]\n[session changed]\n[session removed]\n"
    with running_daemon(tmp_path, config=config) as daemon:
        daemon("start", "by-hand")
        changes = reload(daemon, "[session added]\n[session changed]\nfreq = 49\n[session same]\n")
        assert changes == dict(
            same="unchanged", changed="restarted", removed="stopped", added="started"
        )
        now = sessions(daemon)
        assert {name: s["frequency"] for name, s in now.items()} == {
            "added": 99,
            "by-hand": 99,
            "changed": 49,
            "same": 99,
        }
        for name in now:
            daemon("stop", name)
        assert [len(daemon.segments(name)) for name in now] == [1, 1, 2, 1]
        assert daemon.gaps("changed") == ["the session was reconfigured"]


@pytest.mark.root
def test_reload_compares_meaning(tmp_path: Path) -> None:
    pids = os.getpid(), os.getppid()
    steps = [
        ("event = cpu-clock\nfrequency = 99\nrotate = 1min\nall-cpus\nstacks = on", "unchanged"),
        ("call-graph = AUTO\nswitch-output = 60\nio = auto\noverwrite = no", "unchanged"),
        ("event = cs,faults\nfrequency = 1k", "restarted"),
        ("freq = 1000\nevents = cs\nevents = faults", "unchanged"),
        ("freq = 1000\nevent = cs:k,faults", "restarted"),
        ("unit = a", "restarted"),
        ("unit = a.service", "unchanged"),
        ("unit = b", "restarted"),
        ("unit = b\nkeep-binaries", "restarted"),
        ("trigger = cpu some 200ms/2s", "restarted"),
        ("trigger = CPU some 0.2s/2000ms", "unchanged"),
        ("trigger = io some 200ms/2s", "restarted"),
        ("count = cs", "restarted"),
        ("count = faults", "restarted"),
        (f"pid = {pids[0]},{pids[1]}", "restarted"),
        (f"pid = {pids[1]}\npid = {pids[0]}", "unchanged"),
        (f"pid = {pids[0]}", "restarted"),
        ("cgroup = absent/a, absent/b", "restarted"),
        ("cgroup = /absent/b/\ncgroup = absent/a", "unchanged"),
        ("cgroup = absent/a", "restarted"),
    ]
    with running_daemon(tmp_path, config="[session a]\n") as daemon:
        for keys, change in steps:
            assert reload(daemon, f"[session a]\n{keys}\n") == {"a": change}, keys


@pytest.mark.root
def test_a_bad_file_changes_nothing(tmp_path: Path) -> None:
    with running_daemon(tmp_path, config="[session a]\n") as daemon:
        for last_line in ("frequncy = 9", "[session c", "event = cpu-clok"):
            daemon.config.write_text(f"[daemon]\ncpu-budget = 5%\n[session b]\n{last_line}\n")
            assert f"{daemon.config}:4: " in daemon("reload", status=1).stderr
        daemon.config.unlink()
        daemon.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "not reloaded: cannot read" in daemon("status").stdout, "the refusal")
        assert json.loads(daemon("status", "--json").stdout)["daemon"]["cpu_budget_percent"] == 1
        assert list(sessions(daemon)) == ["a"] and daemon.status("a")["sealed_segments"] == 0

        daemon.config.write_text("[session a]\n[session b]\n")
        daemon.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "b" in sessions(daemon), "the reload")
        assert "not reloaded" not in daemon("status").stdout


@pytest.mark.root
def test_a_storm_of_reloads_ends_at_the_last_file(tmp_path: Path) -> None:
    dice = random.Random(7)
    with running_daemon(tmp_path) as daemon:
        for step in range(30):
            names = dice.sample("abc", dice.randrange(3))
            text = "".join(f"[session {name}]\nfrequency = {step + 1}\n" for name in names)
            daemon.config.write_text(text)
            daemon.process.send_signal(signal.SIGHUP)
            daemon("status")
        reload(daemon, "[session a]\nfrequency = 77\n")
        assert [(s["name"], s["frequency"]) for s in sessions(daemon).values()] == [("a", 77)]


@pytest.mark.root
def test_a_configured_session_obeys_the_command_line(tmp_path: Path) -> None:
    config = "[session a]\nfrequency = 49\n"
    with running_daemon(tmp_path, config=config) as daemon:
        daemon("pause", "a")
        reload(daemon, config + "io = aio\n")
        assert daemon.status("a")["state"] == "paused"
        daemon("stop", "a")
        assert daemon("reload").stdout == "a: left stopped\n"
        assert sessions(daemon) == {}
        daemon("start", "a")
        assert (daemon.status("a")["state"], daemon.status("a")["frequency"]) == ("recording", 49)


@pytest.mark.root
def test_a_session_that_cannot_start_stays_and_says_why(tmp_path: Path) -> None:
    config = "[session bad]\nevent = cpu-clok\n[session good]\n"
    with running_daemon(tmp_path, config=config) as daemon:
        assert daemon.status("good")["state"] == "recording"
        shown = daemon("status", "bad").stdout
        assert "bad: failed" in shown and "cpu-clock" in shown
        assert reload(daemon, config + "[session more]\n")["more"] == "started"
        assert "cpu-clok" in daemon("resume", "bad", status=1).stderr
        assert daemon.log.read_text().count('named "cpu-clok"') == 1
        reload(daemon, "[session bad]\n")
        assert daemon.status("bad")["state"] == "recording"
