# SPDX-License-Identifier: LGPL-2.1-or-later
"""The raw archive in a real S3 server, downloaded with an ordinary client."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

import pytest
from harness.bucket import ACCESS_KEY, SECRET_KEY, assert_equals_the_stores, record_and_archive
from harness.bucket import s3_section
from harness.exportd import running_exportd
from harness.made_up import Store, steady
from harness.programs import Result, Workload, background, free_ports, from_conda, run, wait_for

pytestmark = pytest.mark.root


@dataclass
class Server:
    url: str

    def rclone(self, *argv: object, status: int | None = 0) -> Result:
        remote = {
            "RCLONE_CONFIG_STORE_TYPE": "s3",
            "RCLONE_CONFIG_STORE_PROVIDER": "SeaweedFS",
            "RCLONE_CONFIG_STORE_ENDPOINT": self.url,
            "RCLONE_CONFIG_STORE_ACCESS_KEY_ID": ACCESS_KEY,
            "RCLONE_CONFIG_STORE_SECRET_ACCESS_KEY": SECRET_KEY,
            "HOME": os.environ["HOME"],
        }
        rclone = from_conda("rclone", "rclone", "1.73.3")
        return run(rclone, "--retries=1", "--low-level-retries=1", *argv, status=status, env=remote)


@pytest.fixture(scope="module")
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    directory = tmp_path_factory.mktemp("seaweedfs")
    keys = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    user = {"name": "fleet", "credentials": keys, "actions": ["Admin"]}
    (directory / "s3.json").write_text(json.dumps({"identities": [user]}))
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = free_ports(len(names))
    argv = [from_conda("weed", "seaweedfs", "4.18"), "server", f"-dir={directory}", "-s3"]
    argv += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    argv += [f"-{name}={port}" for name, port in zip(names, ports)]
    argv += ["-s3.config=s3.json", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64"]
    argv += ["-volume.max=32", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    log = directory / "log"
    with log.open("w") as out, background(*argv, stdout=out, stderr=out, cwd=directory) as weed:
        running = Server(f"http://127.0.0.1:{ports[0]}")

        def has_bucket() -> bool:
            assert weed.poll() is None, log.read_text()
            return running.rclone("mkdir", "store:profiles", status=None).returncode == 0

        wait_for(has_bucket, "SeaweedFS")
        yield running


def test_names_and_totals_are_those_of_top(
    tmp_path: Path, server: Server, workload: Workload
) -> None:
    url, download = f"{server.url}/profiles/prod", tmp_path / "download"
    hosts = ("web1", "dü")
    stores = {host: record_and_archive(tmp_path / host, workload, url, host) for host in hosts}
    server.rclone("copy", "store:profiles/prod", download)
    assert_equals_the_stores(download, stores)

    report = Store(tmp_path / "none")("report", download, "--host=web1", "--", "--stdio").stdout
    assert all(name in report for name in ("major", "asm_exc_page_fault", "jit_web1"))


def test_a_wrong_key_keeps_the_backlog(tmp_path: Path, server: Server) -> None:
    store = Store(tmp_path / "store")
    store.add(0, 1, steady(0, 1, "work", 5)).chmod(0o440)
    config = s3_section(tmp_path, f"{server.url}/profiles/keys", "web")
    (tmp_path / "secret").write_text("another secret")
    with running_exportd(store.path, config) as exportd:
        wait_for(lambda: "SignatureDoesNotMatch" in exportd.log.read_text(), "a refusal")
        assert exportd.scrape()("perfkeep_export_backlog_segments") == 1
        (tmp_path / "secret").write_text(SECRET_KEY)
        exportd.catch_up()
    server.rclone("copy", "store:profiles/keys", tmp_path / "download")
    assert Store(tmp_path / "none").top(tmp_path / "download") == {"work": 5}
