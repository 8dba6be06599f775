# SPDX-License-Identifier: LGPL-2.1-or-later
"""What must not leave the host: a program's secrets ever, and anything at all unasked."""

import select
import socket
from pathlib import Path

import pytest

from harness.bucket import running_bucket, s3_section
from harness.daemon import Daemon
from harness.exportd import running_exportd
from harness.exporting import export_all
from harness.profiles import unpacked
from harness.programs import compile_workload, gated_shell
from harness.receiver import Receiver, running_receiver

pytestmark = pytest.mark.root

ON_STACK, IN_ARGUMENT, IN_ENVIRONMENT = "hunter2-on-stack", "9Qx-argv-7Kd-2mZ", "4Jw-envp-8Tf-5nY"


def as_varint(number: int) -> bytes:
    return bytes(number >> shift & 0x7F | 0x80 for shift in range(0, 56, 7))


def test_secrets_are_in_no_exported_byte(
    tmp_path: Path, daemon: Daemon, receiver: Receiver
) -> None:
    program = compile_workload("keep_secret", tmp_path / "keep_secret")
    script = f"TOKEN={IN_ENVIRONMENT} {program} {IN_ARGUMENT} --password={ON_STACK}"
    with gated_shell(script) as (pid, go):
        for mode in "dwarf", "fp":
            # Without compression, a segment's bytes can be searched.
            daemon("start", mode, "-F", 999, "-p", pid, "--call-graph", mode, "-z0")
            go()
            daemon("stop", mode)
    with running_bucket(tmp_path / "download") as bucket, running_receiver() as other:
        config = receiver.section("otlp") + other.section("pyroscope", name="other")
        export_all(daemon.store, config + s3_section(tmp_path, bucket.url, "web"))

    sent = [b"".join(key.encode() + (bucket.directory / key).read_bytes() for key in bucket.keys)]
    for requests in receiver.requests, other.requests:
        sent.append(b"".join(bytes(r.headers) + unpacked(r.path, r.body) for r in requests))
    for data in sent:
        assert b"keep_secret" in data and b"spin" in data
        for secret in ON_STACK, IN_ARGUMENT, IN_ENVIRONMENT:
            for word in secret[:8].encode(), secret[8:].encode():
                # A word that is taken for a frame would go as an address, or as its name.
                address = int.from_bytes(word, "little")
                forms = (word, as_varint(address)[1:], f"{address >> 8:x}".encode())
                assert [form for form in forms if form in data] == []


def test_nothing_is_sent_or_asked_elsewhere(
    tmp_path: Path, daemon: Daemon, receiver: Receiver
) -> None:
    """Not with every variable that names a server, nor for a program that has lost its names."""
    stripped = compile_workload("split", tmp_path / "stripped", "-s")
    with gated_shell(f"{stripped} 0.1") as (pid, go):
        daemon("start", "default", "-F", 999, "-p", pid)
        go()
        daemon("stop", "default")
    stripped.unlink()

    with socket.create_server(("127.0.0.1", 0)) as elsewhere:
        url = f"http://127.0.0.1:{elsewhere.getsockname()[1]}"
        names = "DEBUGINFOD_URLS OTEL_EXPORTER_OTLP_ENDPOINT http_proxy https_proxy all_proxy"
        around = dict.fromkeys(names.split(), url) | {"no_proxy": ""}
        with running_exportd(daemon.store, **around) as exportd:
            assert exportd.scrape()("perfkeep_recorder_up") == 1
        export_all(daemon.store, receiver.section("otlp", "proxy = none"), **around)
        assert receiver.samples
        assert select.select([elsewhere], [], [], 0)[0] == []
