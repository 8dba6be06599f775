# SPDX-License-Identifier: LGPL-2.1-or-later
"""The exporter through outages, restarts and faults of the store: nothing lost, little repeated."""

import email.utils
import json
import random
import shutil
import signal
import time
from dataclasses import replace
from pathlib import Path

import pytest

from harness.daemon import running_daemon
from harness.disks import Mounts
from harness.exportd import EXPORTD, running_exportd
from harness.exporting import add_minutes, add_sealed, assert_equals_top, await_error, export_all
from harness.exporting import ledger, varied
from harness.made_up import NOON, Store
from harness.profiles import totals, unpacked_size
from harness.programs import Workload, compile_workload, gated_shell, run, wait_for
from harness.receiver import HANG, OK, RESET, Answer, Receiver, running_receiver

SMALL_REQUESTS = "max-request = 4K"
both_protocols = pytest.mark.parametrize("kind", ["otlp", "pyroscope"])


@pytest.fixture
def store(tmp_path: Path) -> Store:
    return Store(tmp_path / "store")


@both_protocols
def test_passing_faults_lose_nothing(store: Store, receiver: Receiver, kind: str) -> None:
    expected = add_minutes(store, 0, 1, 2)
    receiver.script = [RESET, Answer(429), Answer(502), OK, Answer(503), Answer(504), RESET]
    figures = export_all(store.path, receiver.section(kind))
    assert receiver.samples == expected
    assert len({request.body for request in receiver.requests}) == 3
    assert (figures["sent_segments"], figures["sent_samples"]) == (3, 3)
    assert figures["failed_requests"] >= 5 and not figures["failing"]


def test_a_hang_times_out(store: Store, receiver: Receiver) -> None:
    expected = add_minutes(store, 0)
    receiver.script = [HANG]
    figures = export_all(store.path, receiver.section("otlp", "timeout = 300ms"))
    assert receiver.samples.keys() == expected.keys()
    assert "timed out" in figures["last_error"]


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_obeyed(store: Store, receiver: Receiver, as_date: bool) -> None:
    add_minutes(store, 0)

    def delay() -> str:
        return email.utils.formatdate(time.time() + 2, usegmt=True) if as_date else "1"

    receiver.rule = (
        lambda _: OK if receiver.requests else Answer(429, b"", {"Retry-After": delay()})
    )
    export_all(store.path, receiver.section())
    first, second = receiver.requests
    assert second.arrived - first.arrived >= 1


def test_pauses_grow(store: Store, receiver: Receiver) -> None:
    add_minutes(store, 0)
    receiver.script = [Answer(503)] * 6
    export_all(store.path, receiver.section("otlp", "max-backoff = 1min"))
    times = [request.arrived for request in receiver.requests]
    for failures, (before, after) in enumerate(zip(times, times[1:])):
        assert after - before >= 0.005 * 2**failures


@pytest.mark.parametrize(
    "answer, remedy",
    [
        (Answer(401, b"who?"), "credentials"),
        (Answer(403), "credentials"),
        (Answer(404), "url"),
        (Answer(307, b"", {"Location": "/login?secret=1"}), "redirects"),
        (Answer(400, b"Client sent an HTTP request to an HTTPS server."), "https://"),
        (Answer(203, b"<html>", {"Content-Type": "text/html; charset=utf-8"}), "web page"),
    ],
)
def test_wrong_settings_keep_the_backlog(
    store: Store, receiver: Receiver, answer: Answer, remedy: str
) -> None:
    expected = add_minutes(store, 0, 1)
    receiver.rule = lambda _: answer
    with running_exportd(store.path, receiver.section()) as exportd:
        receiver.await_requests(2)
        figures = await_error(store.path, f"HTTP {answer.status}")
        assert figures["failing"] and remedy in figures["remedy"]
        assert exportd.log.read_text().count("fleet: ") == 1
        receiver.rule = lambda _: OK
        exportd.catch_up()
    assert receiver.samples == expected
    assert "secret" not in figures["last_error"]


def test_status_shows_the_backlog_and_the_error(store: Store, receiver: Receiver) -> None:
    add_minutes(store, 0, 1)
    receiver.rule = lambda _: Answer(401, b"no\x1b[2J entry")
    with running_daemon(store.path.parent, config="[daemon]\nmax-age = off") as daemon:
        assert "export" not in json.loads(daemon("status", "--json").stdout)
        with running_exportd(store.path, receiver.section()):
            await_error(store.path, "401")
            add_minutes(store, 2)
            export = json.loads(daemon("status", "--json").stdout)["export"]
            (fleet,) = export["destinations"]
            assert export["running"] and fleet["backlog_segments"] == 3
            assert fleet["backlog_bytes"] == sum(
                s.stat().st_size for s in daemon.segments("default")
            )
            text = daemon("status").stdout
        for words in "export fleet: failing", "(segments: 3)", "HTTP 401: no [2J entry", "remedy":
            assert words in text
        assert "export fleet: perfkeep-exportd is not running" in daemon("status").stdout


@pytest.mark.parametrize(
    "kind, status, is_retried",
    [
        ("otlp", 400, False),
        ("pyroscope", 400, False),
        ("otlp", 500, False),
        ("pyroscope", 500, True),
    ],
)
def test_a_refusal_is_counted_and_passed_over(
    store: Store, receiver: Receiver, kind: str, status: int, is_retried: bool
) -> None:
    first, second = add_minutes(store, 0, each=7), add_minutes(store, 1)
    receiver.script = [Answer(status, b"bad label")]
    figures = export_all(store.path, receiver.section(kind))
    assert receiver.samples == (first + second if is_retried else second)
    assert (figures["refused_requests"], figures["refused_samples"]) == (
        (0, 0) if is_retried else (1, 7)
    )
    assert "bad label" in figures["last_error"]


def test_partial_success_is_counted_and_not_retried(store: Store, receiver: Receiver) -> None:
    add_minutes(store, 0, 1, 2)
    receiver.script = [Answer(200, b"\x0a\x09\x08\x02\x12\x05quota"), Answer(200, b"\xff\xff")]
    figures = export_all(store.path, receiver.section())
    assert len(receiver.requests) == 3
    assert (figures["rejected_profiles"], figures["refused_requests"]) == (2, 1)
    assert "2 of the profiles: quota" in figures["last_error"]


@both_protocols
def test_what_is_too_large_is_split(store: Store, receiver: Receiver, kind: str) -> None:
    expected = add_minutes(store, 0, 1, each=400)
    receiver.rule = lambda r: Answer(413) if unpacked_size(r.path, r.body) > 3000 else OK
    figures = export_all(store.path, receiver.section(kind))
    assert receiver.samples == expected
    assert 0 < figures["failed_requests"] < 10 and figures["refused_requests"] == 0


def test_what_no_split_can_fit_is_passed_over(store: Store, receiver: Receiver) -> None:
    add_minutes(store, 0, each=40)
    receiver.rule = lambda _: Answer(413)
    assert export_all(store.path, receiver.section())["refused_samples"] == 40


@both_protocols
def test_kills_repeat_only_the_request_in_flight(
    store: Store, receiver: Receiver, kind: str
) -> None:
    expected, chance = add_minutes(store, 0, 1, 2, each=300), random.Random(7)
    for _ in range(5):
        receiver.script = [OK] * chance.randrange(5) + [HANG]
        count = len(receiver.requests) + len(receiver.script)
        # The limit changes, and with it where requests end.
        limit = f"max-request = {chance.randrange(2000, 5000)}"
        with running_exportd(store.path, receiver.section(kind, limit)) as exportd:
            receiver.await_requests(count)
            exportd.process.kill()
            exportd.process.wait()
    assert export_all(store.path, receiver.section(kind))["sent_samples"] == 900
    assert receiver.samples == expected


@pytest.mark.parametrize("change", ["event = cpu-clock", "type = pyroscope", "label = a=b"])
def test_a_change_of_settings_resumes_within_a_segment(
    store: Store, receiver: Receiver, change: str
) -> None:
    samples = varied(0, 200)
    faults = [replace(taken, event="page-faults") for taken in samples]
    add_sealed(store, 0, samples + faults, events=["cpu-clock", "page-faults"])
    receiver.script = [OK, OK, HANG]
    with running_exportd(store.path, receiver.section("otlp", SMALL_REQUESTS)) as exportd:
        receiver.await_requests(3)
        exportd.process.kill()
        exportd.process.wait()
    export_all(store.path, receiver.section("otlp", change))
    cpu = totals(p for p in receiver.profiles if p.period_type == "cpu/nanoseconds")
    assert cpu == {taken.stack: 1 for taken in samples}


def test_a_repeated_request_is_the_same(store: Store, receiver: Receiver) -> None:
    add_minutes(store, 0, each=100)
    receiver.script = [OK, HANG]
    with running_exportd(store.path, receiver.section("otlp", SMALL_REQUESTS)):
        receiver.await_requests(2)
    export_all(store.path, receiver.section("otlp", SMALL_REQUESTS))
    assert receiver.requests[1].profiles == receiver.requests[2].profiles
    assert len({profile.id for profile in receiver.profiles}) == len(receiver.profiles)


def test_a_dead_destination_delays_no_other(store: Store, receiver: Receiver) -> None:
    expected = add_minutes(store, 0, 1)
    with running_receiver() as dead:
        dead.rule = lambda _: HANG
        config = dead.section("otlp", "timeout = 1h", name="dead") + receiver.section()
        with running_exportd(store.path, config) as exportd:
            dead.await_requests(1)
            expected += add_minutes(store, 2)
            wait_for(lambda: receiver.samples == expected, "the live destination")
            exportd.process.kill()
            exportd.process.wait()


def test_a_dead_name_server_holds_up_no_reload(
    tmp_path: Path, store: Store, receiver: Receiver
) -> None:
    library = compile_workload("stuck_resolver", tmp_path / "stuck.so", "-shared", "-fPIC")
    preload = {"LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    dead = receiver.section("otlp", "url = http://receiver.invalid", name="dead")
    expected = add_minutes(store, 0)
    with running_exportd(store.path, receiver.section() + dead, **preload) as exportd:
        wait_for(lambda: "stuck on receiver.invalid" in exportd.log.read_text(), "a look-up")
        store.path.with_suffix(".export.conf").write_text(
            f"[metrics]\nlisten = off\n{receiver.section()}"
        )
        exportd.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "reloaded" in exportd.log.read_text(), "the reload")
        expected += add_minutes(store, 1)
        wait_for(lambda: receiver.samples == expected, "the live destination")


def test_a_new_destination_starts_with_what_it_can_take(store: Store, receiver: Receiver) -> None:
    now = int(time.time() - NOON) // 60
    old, recent = add_minutes(store, now - 600, now - 61), add_minutes(store, now - 50, now - 2)
    figures = export_all(store.path, receiver.section("pyroscope", "backfill ="))
    assert receiver.samples == recent and figures["expired_segments"] == 0
    with running_receiver() as other:
        config = other.section("otlp", "backfill =", name="other")
        export_all(store.path, receiver.section("pyroscope") + config)
        assert other.samples == old + recent
    assert receiver.samples == recent


def test_retention_under_the_exporter_is_counted(store: Store, receiver: Receiver) -> None:
    first, _ = add_minutes(store, 0, each=100), add_minutes(store, 1, 2)
    last = add_minutes(store, 3)
    receiver.rule = lambda _: Answer(503)
    with running_exportd(store.path, receiver.section("otlp", SMALL_REQUESTS)) as exportd:
        receiver.await_requests(1)
        for file in sorted(store.path.glob("sessions/default/*"))[:3]:
            file.unlink()
        receiver.rule = lambda _: OK
        exportd.catch_up()
    assert receiver.samples == first + last
    assert ledger(store.path)["expired_segments"] == 2

    add_minutes(store, 4, 5, 6)
    for file in sorted(store.path.glob("sessions/default/*"))[:3]:
        file.unlink()
    assert export_all(store.path, receiver.section())["expired_segments"] == 4


def test_steps_of_the_clock_skip_nothing(store: Store, receiver: Receiver) -> None:
    expected = add_minutes(store, 100, 5)
    export_all(store.path, receiver.section())
    expected += add_minutes(store, 2, 5000, 3)
    export_all(store.path, receiver.section())
    assert list(receiver.samples.items()) == list(expected.items())


@pytest.mark.parametrize("minutes", [(20,), (20, 21, 22, 23), (1, 2, 3)])
def test_a_session_that_is_numbered_anew(
    store: Store, receiver: Receiver, minutes: tuple[int, ...]
) -> None:
    expected = add_minutes(store, 10, 11, 12)
    export_all(store.path, receiver.section())
    shutil.rmtree(store.path / "sessions/default")
    store.n_segments = 0
    expected += add_minutes(store, *minutes)
    export_all(store.path, receiver.section())
    assert receiver.samples == expected


def test_the_cursors_of_past_sessions_do_not_pile_up(store: Store, receiver: Receiver) -> None:
    expected = add_minutes(store, 0)
    figures = export_all(store.path, receiver.section())
    figures["cursors"] += [figures["cursors"][0] | {"session": f"job-{i}"} for i in range(300)]
    (store.path / "export/fleet.json").write_text(json.dumps(figures))
    expected += add_minutes(store, 1)
    assert len(export_all(store.path, receiver.section())["cursors"]) == 1
    assert receiver.samples == expected


def test_a_pinned_segment_is_not_sent_again(store: Store, receiver: Receiver) -> None:
    expected = add_minutes(store, 0, 1, 2)
    export_all(store.path, receiver.section())
    for file in sorted(store.path.glob("sessions/default/*"))[1:]:
        file.unlink()
    store.n_segments = 1
    expected += add_minutes(store, 9)
    export_all(store.path, receiver.section())
    assert receiver.samples == expected


def test_only_sealed_segments_of_chosen_sessions_go(store: Store, receiver: Receiver) -> None:
    add_sealed(store, 0, varied("web"), session="web-1")
    add_sealed(store, 0, varied("other"), session="other")
    live = add_sealed(store, 1, varied("live"), session="web-1")
    live.chmod(0o640)
    with running_exportd(store.path, receiver.section("otlp", "sessions = db, web-*")) as exportd:
        exportd.catch_up()
        assert list(receiver.samples) == ["main;work web.0"]
        live.chmod(0o440)
        receiver.await_requests(2)
    assert list(totals(receiver.requests[1].profiles)) == ["main;work live.0"]


def test_damage_holds_nothing_up(store: Store, receiver: Receiver) -> None:
    add_sealed(store, 0, [])
    for minute, length in (1, 0), (2, 150):
        file = add_sealed(store, minute, varied("cut"))
        file.chmod(0o640)  # and left open, as by a crash
        file.write_bytes(file.read_bytes()[:length])
    expected = add_minutes(store, 3)
    figures = export_all(store.path, receiver.section())
    assert receiver.samples == expected
    assert (figures["damaged_segments"], figures["sent_segments"]) == (2, 2)


@pytest.mark.root
def test_a_segment_that_a_crash_left_open_goes_once_it_is_mended(
    tmp_path: Path, receiver: Receiver, workload: Workload
) -> None:
    with running_daemon(tmp_path) as daemon, gated_shell(f"{workload('split')} 0.1") as (pid, go):
        daemon("start", "work", "-F", 999, "-p", pid)
        go()
        wait_for(lambda: daemon("top", status=None).returncode == 0, "a commit")
        daemon.process.kill()
        daemon.process.wait()
    with running_exportd(daemon.store, receiver.section()) as exportd:
        exportd.catch_up()
        assert not receiver.requests
        with running_daemon(tmp_path):
            receiver.await_requests(1)
        exportd.catch_up()
    assert_equals_top(receiver.samples, daemon.store)


def test_a_damaged_cursor_starts_over(store: Store, receiver: Receiver) -> None:
    expected = add_minutes(store, 0)
    export_all(store.path, receiver.section())
    (store.path / "export/fleet.json").write_text('{"cursors": [{"segm')
    assert "starts over" in export_all(store.path, receiver.section())["last_error"]
    assert receiver.samples == expected + expected


@pytest.mark.root
def test_a_full_disk_stops_no_delivery(tmp_path: Path, mounts: Mounts, receiver: Receiver) -> None:
    mounts.tmpfs(tmp_path / "disk", "2M")
    store = Store(mounts.outside(tmp_path / "disk"))
    expected = add_minutes(store, 0, 1)
    (tmp_path / "store").symlink_to(store.path)
    receiver.rule = lambda _: Answer(503)
    with running_exportd(tmp_path / "store", receiver.section()) as exportd:
        receiver.await_requests(1)
        with mounts.filled(tmp_path / "disk"):
            receiver.rule = lambda _: OK
            exportd.catch_up()
    assert receiver.samples.total() == expected.total()
    assert ledger(store.path)["sent_segments"] == 2


def test_a_reload_keeps_the_cursor(store: Store, receiver: Receiver) -> None:
    first = add_minutes(store, 0)
    config = store.path.with_suffix(".export.conf")
    with running_receiver() as moved, running_exportd(store.path, receiver.section()) as exportd:
        exportd.catch_up()
        good = config.read_text().replace(receiver.url, moved.url)
        for text, words in (good + "tipe = otlp", "keeping the old"), (good, "reloaded"):
            config.write_text(text)
            exportd.process.send_signal(signal.SIGHUP)
            wait_for(lambda: words in exportd.log.read_text(), words)
        second = add_minutes(store, 1)
        exportd.catch_up()
        assert (receiver.samples, moved.samples) == (first, second)

        rival = run(EXPORTD, "--config", config, "--state-dir", store.path, status=1)
        assert "another perfkeep-exportd" in rival.stderr
