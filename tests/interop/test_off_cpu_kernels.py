# SPDX-License-Identifier: LGPL-2.1-or-later
"""--off-cpu under the shipped unit, on Debian's kernels at their defaults."""

import json
import re
from pathlib import Path

import pytest

from harness.perf import Perf
from harness.programs import BUILD, run
from harness.qemu import NEWER_KERNEL, STOCK_KERNEL, run_in_guest
from harness.waits import FILTER_FUNCTIONS, RUNNABLE, assert_attributed, compile_busy_filter
from harness.waits import compile_known_waits, measured, time_in

pytestmark = pytest.mark.root

HANGING = 20
SCRIPT = f"""
    fold() {{ perfkeep convert --to folded --values period --session "$@"; }}
    ours() {{ grep -c _perfkeep_ /proc/kallsyms; }}
    tar -xf tree.tar -C / --keep-directory-symlink --no-overwrite-dir
    cp known_waits filter_runner busy_filter.o /opt
    systemd-sysusers && systemd-tmpfiles --create perfkeep.conf && systemctl daemon-reload
    : >/etc/perfkeep/perfkeep.conf
    sysctl -n kernel.perf_event_paranoid >paranoid

    mkfifo /run/go /run/ready
    /opt/filter_runner /opt/busy_filter.o >/run/ready &
    read -r </run/ready
    systemctl start perfkeep
    perfkeep start filter
    sleep 2
    perfkeep stop filter
    kill $!
    fold filter >filter.folded

    /opt/known_waits hang {HANGING} <>/run/go >/run/ready &
    read -r </run/ready
    perfkeep start host --off-cpu --rotate 2s
    perfkeep start unit --off-cpu --unit waiter
    perfkeep start process --off-cpu -p $!
    systemd-run --quiet --wait --pipe --unit waiter /opt/known_waits calls 30 | cat >calls.txt
    perfkeep stop unit
    perfkeep stop process
    /opt/known_waits crowd 1000 >crowd.txt
    perfkeep status --json host >status.json
    perfkeep stop host
    for session in host unit process; do
        fold $session --event offcpu-time >$session.folded
    done
    perfkeep top --json --session process --event offcpu-time >process.json
    cp -r /var/lib/perfkeep store

    perfkeep start killed --off-cpu
    ours
    systemctl kill --signal KILL perfkeep
    systemctl stop perfkeep.socket perfkeep
    while ours; do sleep 0.2; done
"""


@pytest.fixture(scope="module", params=[STOCK_KERNEL, NEWER_KERNEL])
def guest(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Path:
    share, tree = tmp_path_factory.mktemp("guest"), tmp_path_factory.mktemp("tree")
    run("make", "-C", BUILD, "install", f"DESTDIR={tree}", umask=0o022)
    run("tar", "-cf", share / "tree.tar", "-C", tree, *(path.name for path in tree.iterdir()))
    compile_known_waits(share)
    compile_busy_filter(share)
    run_in_guest(SCRIPT, share, kernel=request.param)
    assert (share / "paranoid").read_text() == "3\n"
    return share


@pytest.mark.parametrize("session", ["host", "unit"])
def test_known_waits_go_to_their_callers(guest: Path, session: str) -> None:
    assert_attributed((guest / f"{session}.folded").read_text(), (guest / "calls.txt").read_text())
    assert json.loads((guest / "status.json").read_text())["sessions"][0]["lost"] == 0


def test_sessions_keep_to_their_targets(guest: Path) -> None:
    assert time_in((guest / "unit.folded").read_text(), "hang") == 0
    assert time_in((guest / "process.folded").read_text(), "wait_asleep") == 0


def test_waiting_for_a_cpu_is_told_apart(guest: Path) -> None:
    recorded = time_in((guest / "host.folded").read_text(), "compute", RUNNABLE)
    assert recorded == pytest.approx(measured((guest / "crowd.txt").read_text())["compute"], 0.1)


def test_threads_that_hung_before_the_recording_fill_it(guest: Path) -> None:
    recorded_s = json.loads((guest / "process.json").read_text())["recorded_seconds"]
    hung_ns = time_in((guest / "process.folded").read_text(), "hang")
    assert hung_ns == pytest.approx(HANGING * recorded_s * 1e9, rel=0.05)


def test_every_segment_shows_them_in_stock_perf(guest: Path) -> None:
    segments = sorted(guest.glob("store/sessions/host/*.perf.data"))
    assert len(segments) > 1
    for segment in segments:
        samples = Perf(guest / "store/symbols").samples(segment)
        assert len({sample.tid for sample in samples if "hang" in sample.symbols}) == HANGING


def test_a_bpf_program_loaded_before_the_daemon_is_named(guest: Path) -> None:
    chain = ";".join(rf"bpf_prog_\w{{16}}_{name}" for name in FILTER_FUNCTIONS)
    assert re.search(chain, (guest / "filter.folded").read_text())
