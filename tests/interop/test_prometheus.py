# SPDX-License-Identifier: LGPL-2.1-or-later
"""/metrics and the example alerts, as Debian's Prometheus takes them."""

import json
import re
import urllib.parse
from pathlib import Path
from typing import Any

import pytest
from harness.bucket import running_bucket, s3_section
from harness.daemon import running_daemon
from harness.debian import sysroot
from harness.exportd import fetch, running_exportd
from harness.machines import two_sockets
from harness.programs import SOURCE, Workload, background, free_ports, gated_shell, run, wait_for

ALERTS = SOURCE / "prometheus/alerts.yml"
ALERT_TESTS = Path(__file__).with_name("alerts_test.yml")


def program(name: str) -> Path:
    """Unpacked, since installing the package would start its service."""
    return sysroot("amd64", ["prometheus"]) / "usr/bin" / name


def test_the_alerts_are_valid_and_fire_when_they_should() -> None:
    run(program("promtool"), "check", "rules", "--lint-fatal", ALERTS)
    run(program("promtool"), "test", "rules", ALERT_TESTS)
    tested = re.findall(r"alertname: (\w+)", ALERT_TESTS.read_text())
    assert set(tested) == set(re.findall(r"alert: (\w+)", ALERTS.read_text()))


def ask(port: int, query: str) -> list[Any]:
    """Nothing until Prometheus is ready."""
    try:
        answer = fetch(f"http://127.0.0.1:{port}/api/v1/query?query={urllib.parse.quote(query)}")
    except OSError:
        return []
    return list(json.loads(answer)["data"]["result"])


@pytest.mark.root
def test_prometheus_stores_what_top_and_status_say(tmp_path: Path, workload: Workload) -> None:
    [port] = free_ports(1)
    with (
        running_daemon(tmp_path, wrapper=two_sockets(tmp_path / "machine")) as daemon,
        running_bucket(tmp_path / "bucket") as bucket,
        running_exportd(daemon.store, s3_section(tmp_path, bucket.url, "web")) as exportd,
        gated_shell(f"{workload('split')} 0.3") as (pid, go),
    ):
        bucket.script = lambda key: (503, "SlowDown")
        daemon("start", "memory", "--metric", "memory_bandwidth", "--interval", "100ms")
        daemon("start", "web", "-F", 999, "-p", pid)
        go()
        daemon("pause", "web")
        samples = json.loads(daemon("top", "--session", "web", "--json").stdout)["samples"]

        job = {"job_name": "perfkeep", "static_configs": [{"targets": [exportd.address]}]}
        settings = {"scrape_interval": "3s", "evaluation_interval": "1s"}
        config = {"global": settings, "rule_files": [str(ALERTS)], "scrape_configs": [job]}
        (tmp_path / "prometheus.yml").write_text(json.dumps(config))
        options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=warn"]
        options.append(f"--web.listen-address=127.0.0.1:{port}")
        with background(program("prometheus"), *options, cwd=tmp_path):

            def values(query: str) -> list[float]:
                return [float(s["value"][1]) for s in wait_for(lambda: ask(port, query), query)]

            assert values('perfkeep_samples_total{session="web"}') == [samples]
            assert values('perfkeep_export_backlog_segments{destination="archive"}') == [1]
            assert len(values('sum by (socket) (perfkeep_metric{unit="MB/s"}) > 0')) == 2
            assert values('perfkeep_whole_stack_ratio{session="web"}') == [
                daemon.status("web")["whole_stack_share"]
            ]
            assert ask(port, "ALERTS") == []
            run(program("promtool"), "check", "metrics", input=exportd.scrape().text)

            daemon.process.terminate()
            daemon.process.wait()
            assert values('ALERTS{alertname="PerfkeepRecorderDown"}') == [1]
