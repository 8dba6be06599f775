# SPDX-License-Identifier: LGPL-2.1-or-later
"""Queries over several hosts at once: a bucket's copy, or stores side by side."""

import json
import shutil
from pathlib import Path
from typing import Any

import pytest

from harness.made_up import Store, at, steady
from harness.programs import run


def copy_to_bucket(store: Store, bucket: Path, host: str) -> None:
    """As a download leaves it: no links, and the times of the download."""
    for segment in store.path.glob("sessions/*/*.perf.data"):
        directory = bucket / "segments" / host / "2026-01-01" / segment.parent.name
        directory.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(segment, directory / segment.name)
    shutil.copytree(store.path / "symbols/.build-id", bucket / "symbols" / host / ".build-id")


@pytest.fixture
def query(tmp_path: Path) -> Store:
    """Runs perfkeep where no store can lend it names."""
    return Store(tmp_path / "none")


@pytest.fixture
def bucket(tmp_path: Path) -> Path:
    """Both hosts use one pid, and one build id and address for different functions."""
    web, db = Store(tmp_path / "stores/web"), Store(tmp_path / "stores/db")
    web.add(0, 10, steady(0, 10, "main;serve", 100))
    web.add(10, 20, steady(10, 20, "main;serve", 100))
    web.add(0, 20, steady(0, 20, "main;serve"), session="extra")
    db.add(0, 5, steady(0, 5, "main;fetch", 100))
    db.add(15, 20, steady(15, 20, "main;fetch", 100), gaps=[(5, 12, "paused")], lost=[(16, 7)])
    copy_to_bucket(web, tmp_path / "bucket", "web-1")
    copy_to_bucket(db, tmp_path / "bucket", "db~201")
    return tmp_path / "bucket"


BOTH = {"serve": 2000, "fetch": 1000}


def test_each_host_is_named_from_its_own_symbols(query: Store, bucket: Path) -> None:
    assert query.top(bucket) == BOTH
    assert query.top(bucket / "segments") == BOTH
    assert query.top(*bucket.glob("segments/*")) == BOTH
    assert query.top(*bucket.glob("segments/*/*/default/*")) == BOTH
    assert query.top("--state-dir", bucket) == BOTH
    assert query.top(bucket.parent / "stores") == BOTH


def test_a_segment_that_was_downloaded_twice_counts_once(query: Store, bucket: Path) -> None:
    again = shutil.copytree(bucket, bucket.with_name("again"))
    assert query.top(bucket, again, bucket / "segments/web-1") == BOTH


def test_more_hosts_than_archives_are_searched(query: Store, tmp_path: Path) -> None:
    for number in range(40):
        store = Store(tmp_path / f"store{number}")
        store.add(0, 1, steady(0, 1, f"work{number % 20}", 3))
        copy_to_bucket(store, tmp_path / "bucket", f"host{number}")
    assert query.top(tmp_path / "bucket") == {f"work{number}": 6 for number in range(20)}


def test_hosts_are_ranked_and_selected(query: Store, bucket: Path) -> None:
    assert query.top(bucket, "--by", "host") == {"web-1": 2000, "db 1": 1000}
    assert query.top(bucket, "--host", "WEB-*") == {"serve": 2000}
    assert query.top(*bucket.glob("segments/*/*/default/*"), "--host", "db 1") == {"fetch": 1000}
    assert query.top(bucket, "--session", "extra") == {"serve": 20}
    assert query.top(bucket, "--since", at(9), "--until", at(16)) == {"serve": 700, "fetch": 100}
    assert "nothing was recorded on mail" in query("top", bucket, "--host=mail", status=1).stderr
    assert "holds no segments" in query("top", bucket / "symbols", status=1).stderr


def test_a_pid_belongs_to_its_host(query: Store, bucket: Path) -> None:
    rows = query.json("top", bucket, "--by", "process")["rows"]
    assert [(row["host"], row["pid"], row["self"]) for row in rows] == [
        ("web-1", 100, 2000),
        ("db 1", 100, 1000),
    ]
    assert query.top(bucket, "--by", "comm") == {"worker": 3000}


def test_cpus_are_those_of_the_fleet(query: Store, bucket: Path) -> None:
    lines = query("top", bucket, "--by", "host").stdout.splitlines()
    assert "on 2 hosts" in lines[0] and "(20s recorded)" in lines[0]
    assert [line.split()[2] for line in lines[3:]] == ["1.000", "0.500"]


def flaws(answer: Any) -> list[tuple[str, str, str, object]]:
    return [
        (flaw["host"], flaw["kind"], flaw["start"][17:19], flaw.get("cause", flaw.get("count")))
        for flaw in answer["flaws"]
    ]


def test_one_hosts_samples_do_not_hide_anothers_gaps(query: Store, bucket: Path) -> None:
    assert sorted(flaws(query.json("top", bucket))) == [
        ("db 1", "gap", "05", "paused"),
        ("db 1", "gap", "12", "the store holds nothing of this time"),
        ("db 1", "loss", "16", 7),
    ]
    during = query.json("top", bucket, "--since", at(6), "--until", at(8))
    assert flaws(during) == [("db 1", "gap", "06", "paused")]
    assert "gap of 7s on db 1 from" in query("top", bucket).stderr


def test_sessions_are_not_added_up(query: Store, bucket: Path) -> None:
    assert "--session chooses another" in query("top", bucket).stderr
    day = bucket / "segments/web-1/2026-01-01"
    (day / "default").rename(day / "other")
    assert "web-1 has several sessions" in query("top", bucket, status=1).stderr


def test_two_hosts_are_compared(query: Store, bucket: Path) -> None:
    rows = query.json("diff", bucket, "--host", "web-1", "--vs", "--host", "db*")["rows"]
    rates = {row["name"]: (row["before"]["self"], row["after"]["self"]) for row in rows}
    assert rates == {"serve": (1, 0), "fetch": (0, 1), "main": (0, 0)}
    assert query.json("diff", bucket, "--vs", "--session", "extra")["after"]["samples"] == 20


def test_each_host_is_extracted_with_its_own_gaps(query: Store, bucket: Path) -> None:
    output = bucket.with_name("out.data")
    assert "of web-1" in query("extract", bucket, "-o", output).stderr
    db = query.json("top", output, "--symbols", bucket / "symbols/db~201")
    web = query.json("top", f"{output}.2", "--symbols", bucket / "symbols/web-1")
    assert (db["rows"][0]["name"], db["samples"], db["recorded_seconds"]) == ("fetch", 1000, 10)
    assert (web["rows"][0]["name"], web["samples"], web["flaws"]) == ("serve", 2000, [])


def test_conversions_hold_all_hosts(query: Store, bucket: Path) -> None:
    folded = query("convert", "--to", "folded", bucket).stdout.splitlines()
    assert sorted(folded) == ["worker;main;fetch 1000", "worker;main;serve 2000"]
    query("convert", "--to", "pprof", bucket, "-o", bucket / "out.gz")
    assert "web-1" in run("zcat", bucket / "out.gz").stdout
    page = query("flamegraph", bucket).stdout
    assert all(json.dumps(text) in page for text in ("serve", "fetch", "db 1"))
