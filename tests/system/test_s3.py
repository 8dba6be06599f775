# SPDX-License-Identifier: LGPL-2.1-or-later
"""The raw archive, against a scripted S3. tests/interop has a real one."""

import os
import shutil
import threading
from pathlib import Path
from typing import Iterator

import pytest

from harness.bucket import ACCESS_KEY, SECRET_KEY, Answer, Bucket, assert_equals_the_stores
from harness.bucket import record_and_archive, running_bucket, s3_section
from harness.exportd import EXPORTD, running_exportd
from harness.made_up import Store, steady
from harness.programs import PATIENCE_S, Workload, run, wait_for

DAY = "segments/web/2026-01-01/default"


@pytest.fixture
def bucket(tmp_path: Path) -> Iterator[Bucket]:
    with running_bucket(tmp_path / "download") as running:
        yield running


def add_segment(store: Store, number: int, boot: int = 0) -> str:
    """Gives its key. A kallsyms that was there keeps its time, as a real one does."""
    times = {file: file.stat().st_mtime_ns for file in store.path.glob("symbols/*/*/kallsyms")}
    segment = store.add(number, number + 1, steady(number, number + 1, "main;work", 5), boot=boot)
    for file, ns in times.items():
        os.utime(file, ns=(ns, ns))
    segment.chmod(0o440)
    return f"{DAY}/{segment.name}"


@pytest.fixture
def store(tmp_path: Path) -> Store:
    made = Store(tmp_path / "store")
    for number in range(3):
        add_segment(made, number)
    return made


@pytest.fixture
def config(tmp_path: Path, bucket: Bucket) -> str:
    return s3_section(tmp_path, bucket.url, "web")


def send_all(store: Store, config: str) -> None:
    with running_exportd(store.path, config) as exportd:
        exportd.catch_up()


def kinds(keys: list[str]) -> list[str]:
    return [key.partition("/")[0] for key in keys]


@pytest.mark.root
def test_a_download_opens_with_every_command(
    tmp_path: Path, bucket: Bucket, workload: Workload
) -> None:
    stores = {
        host: record_and_archive(tmp_path / host, workload, bucket.url, host) for host in "ab"
    }
    download, laptop = bucket.directory, Store(tmp_path / "none")
    assert len(set(bucket.keys)) == len(bucket.keys)
    assert sum(key.endswith("/kallsyms") for key in bucket.keys) == 2
    assert_equals_the_stores(download, stores)

    names = ("major", "asm_exc_page_fault", "jit_a", "jit_b")
    laptop("bundle", download, "-o", tmp_path / "both.tar")
    run("tar", "-xf", "both.tar", cwd=tmp_path)
    for output in (
        laptop("report", download, "--", "--stdio").stdout,
        laptop("flamegraph", download).stdout,
        laptop("convert", "--to", "folded", download).stdout,
        laptop("diff", download, "-n0", "--host", "a", "--vs", "--host", "b").stdout,
        "".join(run(script, "--stdio").stdout for script in tmp_path.glob("both/report*")),
    ):
        assert [name for name in names if name not in output] == []

    laptop("extract", download, "--host", "b", "-o", tmp_path / "b.data")
    assert laptop.top(tmp_path / "b.data", "--symbols", download / "symbols/b") == stores["b"].top()
    counted = {row["host"]: row["value"] for row in laptop.json("counters", "--total", download)}
    assert counted == {h: s.json("counters", "--total")[0]["value"] for h, s in stores.items()}

    listed = laptop.json("segments", "--state-dir", download)
    assert [Path(segment["path"]).parts[-4] for segment in listed] == ["a", "a", "b", "b"]
    assert laptop.json("verify", "--state-dir", download)["sound"] == 4
    os.truncate(listed[-1]["path"], listed[-1]["bytes"] // 2)
    assert listed[-1]["path"] in laptop("verify", "--state-dir", download, status=1).stdout


def test_symbols_go_once_and_first(store: Store, bucket: Bucket, config: str) -> None:
    send_all(store, config)
    assert kinds(bucket.keys) == ["symbols", "segments", "segments", "segments"]
    for segment in store.path.glob("sessions/default/*"):
        assert (bucket.directory / DAY / segment.name).read_bytes() == segment.read_bytes()

    later = [add_segment(store, 3), add_segment(store, 4, boot=1)]
    store.add(5, 6, [], boot=1).chmod(0o640)
    send_all(store, config)
    assert kinds(bucket.keys[4:]) == ["segments", "symbols", "segments"]
    assert bucket.keys[4::2] == later


def test_names_that_come_late_or_change_follow(store: Store, bucket: Bucket, config: str) -> None:
    kallsyms = next(store.path.glob("symbols/*/*/kallsyms"))
    text, laptop = kallsyms.read_text(), Store(store.path.with_name("none"))
    kallsyms.unlink()
    send_all(store, config)
    assert kinds(bucket.keys) == ["segments"] * 3

    for number, name in enumerate(("work", "renamed")):
        kallsyms.write_text(text.replace("work", name))
        with running_exportd(store.path, config):
            wait_for(lambda: len(bucket.keys) == 4 + number, "the names")
        assert laptop.top(bucket.directory) == {name: 15}

    shutil.rmtree(store.path / "symbols")
    with running_exportd(store.path, config):
        wait_for(lambda: not list(store.path.glob("export/*.symbols-*/*")), "the mark to go")


def test_another_bucket_gets_the_symbols_too(tmp_path: Path, store: Store, config: str) -> None:
    send_all(store, config)
    add_segment(store, 3)
    with running_bucket(tmp_path / "other") as other:
        send_all(store, s3_section(tmp_path, other.url, "web"))
    assert kinds(other.keys) == ["symbols", "segments"]


@pytest.mark.parametrize(
    "answer",
    [
        (400, "AuthorizationHeaderMalformed"),
        (400, "ExpiredToken"),
        (400, "RequestTimeout"),
        (403, "RequestTimeTooSkewed"),
        (404, "NoSuchBucket"),
        (301, "PermanentRedirect"),
        (500, "InternalError"),
        (503, "SlowDown"),
    ],
)
def test_an_error_keeps_the_backlog(
    store: Store, bucket: Bucket, config: str, answer: Answer
) -> None:
    bucket.script = lambda key: answer
    with running_exportd(store.path, config) as exportd:
        wait_for(lambda: (exportd.scrape()("perfkeep_export_failed_requests_total") or 0) > 1, "it")
        page = exportd.scrape()
        assert (page("perfkeep_export_failing"), page("perfkeep_export_backlog_segments")) == (1, 3)
        assert answer[1] in exportd.log.read_text()
        bucket.script = lambda key: None
        exportd.catch_up()
        page = exportd.scrape()
    assert (page("perfkeep_export_failing"), page("perfkeep_export_sent_samples_total")) == (0, 15)
    assert len(bucket.keys) == 4


def test_a_body_that_is_damaged_on_the_way_goes_again(
    store: Store, bucket: Bucket, config: str
) -> None:
    bucket.wire = lambda body: body[:-1] + bytes([body[-1] ^ 1])
    with running_exportd(store.path, config) as exportd:
        wait_for(lambda: "BadDigest" in exportd.log.read_text(), "a refusal")
        assert bucket.keys == []
        bucket.wire = lambda body: body
        exportd.catch_up()
    assert len(bucket.keys) == 4


def test_a_segment_that_is_mended_during_an_outage_goes_as_it_is_then(
    store: Store, bucket: Bucket, config: str
) -> None:
    segment = min(store.path.glob("sessions/default/*"))
    size = segment.stat().st_size
    segment.chmod(0o640)
    os.truncate(segment, size + 100)
    bucket.script = lambda key: (503, "SlowDown") if key.startswith("segments/") else None
    with running_exportd(store.path, config) as exportd:
        wait_for(lambda: "SlowDown" in exportd.log.read_text(), "the outage")
        os.truncate(segment, size)
        # One attempt may be under way, with the bytes as they were.
        refusals = iter([(503, "SlowDown")])
        bucket.script = lambda key: next(refusals, None) if key.startswith("segments/") else None
        exportd.catch_up()
    assert (bucket.directory / DAY / segment.name).read_bytes() == segment.read_bytes()


@pytest.mark.parametrize("answer", [(400, "EntityTooLarge"), (413, "TooLarge")])
def test_what_is_too_large_is_counted_and_passed_over(
    store: Store, bucket: Bucket, config: str, answer: Answer
) -> None:
    bucket.script = lambda key: answer if "0000000002-" in key else None
    with running_exportd(store.path, config) as exportd:
        exportd.catch_up()
        page = exportd.scrape()
    assert page("perfkeep_export_refused_requests_total") == 1
    assert page("perfkeep_export_refused_samples_total") == 5
    assert len(bucket.keys) == 3


def test_a_kill_repeats_only_the_request_in_flight(
    store: Store, bucket: Bucket, config: str
) -> None:
    arrived, killed = threading.Event(), threading.Event()

    def hang_at_the_first_segment(key: str) -> None:
        if key.startswith("segments/"):
            arrived.set()
            killed.wait(PATIENCE_S)

    bucket.script = hang_at_the_first_segment
    with running_exportd(store.path, config) as exportd:
        assert arrived.wait(PATIENCE_S)
        assert exportd.scrape()("perfkeep_export_backlog_segments") == 3, "a scrape does not wait"
        exportd.process.kill()
        exportd.process.wait()
    killed.set()
    wait_for(lambda: len(bucket.keys) == 2, "the request in flight")
    send_all(store, config)
    assert len(bucket.keys) == 5 and bucket.keys[1] == bucket.keys[2]


def test_credentials_are_read_anew_and_never_shown(tmp_path: Path, store: Store) -> None:
    token = "FQoGZXIvYXdzEXAMPLE//token+="
    for name, text in {"id": ACCESS_KEY, "key": "an outdated key", "token": token}.items():
        (tmp_path / name).write_text(f"\ufeff{text}\r\n")
    with running_bucket(tmp_path / "download") as bucket:
        bucket.region = "eu-west-1"
        config = f"""
            [export archive]
            type = s3
            url = {bucket.url}
            region = eu-west-1
            access-key-file = id
            secret-key-file = key
            session-token-file = token
            min-backoff = 10ms
        """
        with running_exportd(store.path, config, CREDENTIALS_DIRECTORY=str(tmp_path)) as exportd:
            wait_for(lambda: "SignatureDoesNotMatch" in exportd.log.read_text(), "a refusal")
            (tmp_path / "key").write_text(SECRET_KEY)
            exportd.catch_up()
            shown = exportd.scrape().text
    shown += exportd.log.read_text() + (store.path / "export/archive.json").read_text()
    assert bucket.tokens == {token}
    assert not any(secret in shown for secret in (token, SECRET_KEY, "outdated"))


def test_credentials_come_from_nowhere_else(store: Store, bucket: Bucket) -> None:
    config = f"[export archive]\ntype = s3\nurl = {bucket.url}"
    around = {"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}
    with running_exportd(store.path, config, **around) as exportd:
        wait_for(lambda: "HTTP 403" in exportd.log.read_text(), "an unsigned request")
    assert bucket.keys == []


@pytest.mark.parametrize("host", ["../up", "a b/c?d%41", "büro~7E", "-x"])
def test_any_name_of_a_host_stays_text(
    tmp_path: Path, store: Store, bucket: Bucket, host: str
) -> None:
    send_all(store, s3_section(tmp_path, bucket.url, host))
    assert Store(tmp_path / "none").top(bucket.directory, "--by", "host") == {host: 15}


@pytest.mark.parametrize(
    "line, complaint",
    [
        ("access-key = A", 'needs "secret-key-file"'),
        ("secret-key-file = /k", 'one of "access-key"'),
        ("session-token-file = /t", 'needs "secret-key-file"'),
        ("secret-key = hush", "must come from a file"),
        ("region = eu:west", "a region's name"),
        ("url = http://127.0.0.1/a%20b", "must be letters, digits"),
    ],
)
def test_mistakes_are_named(tmp_path: Path, line: str, complaint: str) -> None:
    (tmp_path / "conf").write_text(f"[export a]\ntype = s3\nurl = http://127.0.0.1/b\n{line}\n")
    said = run(EXPORTD, "--check", "--config", tmp_path / "conf", status=1).stderr
    assert complaint in said and "hush" not in said
