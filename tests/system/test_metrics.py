# SPDX-License-Identifier: LGPL-2.1-or-later
"""/metrics agrees with "perfkeep status" and "perfkeep counters". tests/interop has Prometheus."""

import json
import re
import signal
import socket
import urllib.error
from pathlib import Path

import pytest

from harness.bucket import running_bucket, s3_section
from harness.daemon import Daemon, running_daemon
from harness.exportd import EXPORTD, Exportd, Page, fetch, running_exportd
from harness.machines import two_sockets, with_files
from harness.made_up import Store, steady
from harness.programs import SOURCE, Workload, gated_shell, run, wait_for
from harness.systemd import booted_systemd


def scrape_with(exportd: Exportd, name: str, **labels: str) -> Page:
    return wait_for(lambda: p if (p := exportd.scrape()).series(name, **labels) else None, name)


@pytest.mark.root
def test_the_recorders_figures_are_those_of_status(daemon: Daemon, workload: Workload) -> None:
    with gated_shell(f"{workload('split')} 0.2") as (pid, go):
        daemon("start", "web", "-F", 999, "-p", pid)
        go()
        daemon("pause", "web")
        daemon("reload")
        with running_exportd(daemon.store) as exportd:
            page, status = exportd.scrape(), json.loads(daemon("status", "--json").stdout)
    session = status["sessions"][0]
    assert page("perfkeep_recorder_up") == 1 and session["samples"] > 100
    assert page.series("perfkeep_session_state") == [({"session": "web", "state": "paused"}, 1)]
    for name, member in {
        "samples_total": "samples",
        "lost_samples_total": "lost",
        "whole_stacks_total": "whole_stacks",
        "cut_stacks_total": "cut_stacks",
        "whole_stack_ratio": "whole_stack_share",
        "written_bytes_total": "bytes",
    }.items():
        assert page(f"perfkeep_{name}", session="web") == session[member], name
    assert page("perfkeep_store_max_bytes") == status["store"]["max_size_bytes"]
    assert (page("perfkeep_store_bytes") or 0) >= session["bytes"]


def test_a_stuck_or_absent_recorder_shows_as_down(daemon: Daemon) -> None:
    with running_exportd(daemon.store) as exportd:
        daemon.process.send_signal(signal.SIGSTOP)
        try:
            assert exportd.scrape()("perfkeep_recorder_up") == 0
        finally:
            daemon.process.send_signal(signal.SIGCONT)
        wait_for(lambda: exportd.scrape()("perfkeep_recorder_up"), "the recorder")

        daemon.process.terminate()
        daemon.process.wait()
        # As systemd's socket does, which would start the recorder again.
        with socket.socket(socket.AF_UNIX) as activator:
            activator.bind(str(daemon.socket))
            activator.listen()
            page = exportd.scrape()
            activator.setblocking(False)
            pytest.raises(BlockingIOError, activator.accept)
    assert page("perfkeep_recorder_up") == 0 and page("perfkeep_store_bytes") is None


@pytest.mark.root
def test_the_installed_unit_serves_loopback_and_starts_no_recorder(tmp_path: Path) -> None:
    get = r"exec 3<>/dev/tcp/$0/9746 && printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3 && cat <&3"
    with booted_systemd(tmp_path) as host:
        host("systemctl", "start", "perfkeep", "perfkeep-export")
        page = Page(host("bash", "-c", get, "127.0.0.1").stdout)
        assert page("perfkeep_session_state", session="default") == 1
        assert "refused" in host("bash", "-c", get, "127.0.0.2", status=1).stderr

        host("systemctl", "stop", "perfkeep")
        assert Page(host("bash", "-c", get, "127.0.0.1").stdout)("perfkeep_recorder_up") == 0
        states = host("systemctl", "is-active", "perfkeep.socket", "perfkeep.service").stdout
        assert states.split() == ["active", "inactive"]


@pytest.mark.root
def test_each_reading_is_added_once(daemon: Daemon, workload: Workload) -> None:
    with gated_shell(f"{workload('faults')} 5000") as (pid, go):
        daemon("start", "s", "-p", pid, "--count", "page-faults", "--interval", "50ms")
        with running_exportd(daemon.store) as exportd:
            for rounds in 1, 2:
                go()
                daemon("rotate", "s")

                def agrees() -> bool:
                    shown = daemon("counters", "--total", "--json", status=None).stdout
                    total: int = json.loads(shown)[0]["value"] if shown else 0
                    scraped = exportd.scrape()("perfkeep_event_total", event="page-faults")
                    return scraped == total and total >= 5000 * rounds

                wait_for(agrees, "the totals to agree")
            daemon("pause", "s")
            assert exportd.scrape().series("perfkeep_event_rate") == []


@pytest.mark.root
def test_uncore_counts_and_metrics_are_by_socket(tmp_path: Path) -> None:
    with running_daemon(tmp_path, wrapper=two_sockets(tmp_path / "machine")) as daemon:
        daemon("start", "s", "--metric", "memory_bandwidth", "--interval", "50ms")
        with running_exportd(daemon.store) as exportd:
            page = scrape_with(exportd, "perfkeep_metric")
    for place in "01":
        rates = [rate for _, rate in page.series("perfkeep_event_rate", socket=place)]
        bandwidth = page("perfkeep_metric", metric="memory_bandwidth", unit="MB/s", socket=place)
        assert len(rates) == 2 and bandwidth == pytest.approx(64 * sum(rates) / 1e6)
        assert page("perfkeep_event_total", event=f"uncore_dmc_{place}/read_txns/", socket=place)


@pytest.mark.root
def test_a_metrics_name_stays_text(tmp_path: Path) -> None:
    name = 'a"} 1 \\n{ü'
    table = [
        {"MetricName": name, "MetricGroup": "site", "MetricExpr": "dummy + 7"},
        {"MetricName": "undefined", "MetricGroup": "site", "MetricExpr": "faults / dummy"},
    ]
    machine = with_files(tmp_path / "machine", {"/etc/perfkeep/events.d/a.json": json.dumps(table)})
    with running_daemon(tmp_path, wrapper=machine) as daemon:
        daemon("start", "s", "--metric", "site", "--interval", "50ms")
        with running_exportd(daemon.store) as exportd:
            page = scrape_with(exportd, "perfkeep_metric")
    assert {(labels["metric"], n) for labels, n in page.series("perfkeep_metric")} == {(name, 7)}


def test_docs_and_alerts_name_what_is_served() -> None:
    tables = "".join(p.read_text() for p in SOURCE.glob("daemon/exporter/metrics*.c"))
    served = set(re.findall(r'"(perfkeep_\w+)"', tables))
    assert set(re.findall(r"`(perfkeep_\w+)", (SOURCE / "docs/metrics.md").read_text())) == served
    assert set(re.findall(r"perfkeep_\w+", (SOURCE / "prometheus/alerts.yml").read_text())) < served


def test_a_dead_destinations_backlog_shows(tmp_path: Path) -> None:
    store = Store(tmp_path / "store")
    segment = store.add(0, 1, steady(0, 1, "work"))
    segment.chmod(0o440)
    with running_bucket(tmp_path / "bucket") as bucket:
        bucket.script = lambda key: (503, "SlowDown")
        with running_exportd(store.path, s3_section(tmp_path, bucket.url, "web")) as exportd:
            page = exportd.scrape()
    labels = {"destination": "archive", "type": "s3"}
    assert page.series("perfkeep_export_backlog_bytes") == [(labels, segment.stat().st_size)]
    assert (page("perfkeep_export_backlog_seconds") or 0) > 0
    assert page("perfkeep_export_last_success_timestamp_seconds") is None


def test_a_taken_port_does_not_stop_delivery(tmp_path: Path) -> None:
    store = Store(tmp_path / "store")
    store.add(0, 1, steady(0, 1, "work")).chmod(0o440)
    with socket.create_server(("127.0.0.1", 0)) as taken, running_bucket(tmp_path / "b") as bucket:
        config = f"listen = {taken.getsockname()[1]}\n{s3_section(tmp_path, bucket.url, 'web')}"
        with running_exportd(store.path, config) as exportd:
            wait_for(lambda: len(bucket.keys) == 2, "delivery")
    assert re.search(r"cannot listen on \d+: Address already in use", exportd.log.read_text())


def test_a_bare_port_is_on_loopback_and_serves_nothing_else(daemon: Daemon) -> None:
    with running_exportd(daemon.store, "listen = 0") as exportd:
        with pytest.raises(urllib.error.HTTPError, match="404"):
            fetch(f"http://{exportd.address}/version")


@pytest.mark.parametrize(
    "address, status",
    [(text, 0) for text in ("9100", ":9100", "LocalHost:1", "[::1]:9100", "0.0.0.0:80", "Off")]
    + [(text, 1) for text in ("127.0.0.1", "::1:9100", "web:9100", "1.2.3.4:65536", "[::1]", "on")],
)
def test_addresses_are_checked(tmp_path: Path, address: str, status: int) -> None:
    (tmp_path / "conf").write_text(f"[metrics]\nlisten = {address}\n")
    said = run(EXPORTD, "--check", "--config", tmp_path / "conf", status=status).stderr
    assert ("such as 127.0.0.1:9746" in said) == bool(status)
