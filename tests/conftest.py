# SPDX-License-Identifier: LGPL-2.1-or-later
"""Fixtures and reporting for every Python test."""

import functools
import os
import tempfile
from pathlib import Path
from typing import Any, Callable, Iterator

import pytest

pytest.register_assert_rewrite("harness")

from harness.daemon import Daemon, running_daemon  # noqa: E402
from harness.disks import Mounts, private_mounts  # noqa: E402
from harness.metronome import Metronome, running_metronome  # noqa: E402
from harness.programs import compile_workload  # noqa: E402
from harness.receiver import Receiver, running_receiver  # noqa: E402


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--results", type=Path, help="write results as automake's drivers do")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "root: needs root")


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("root") and os.geteuid() != 0:
        pytest.skip("needs root")


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if path := config.getoption("--results"):
        words = {"passed": "PASS", "failed": "FAIL", "error": "ERROR", "skipped": "SKIP"}
        with path.open("w") as results:
            for outcome, word in words.items():
                for report in terminalreporter.stats.get(outcome, []):
                    print(f":test-result: {word} {report.nodeid}", file=results)


@pytest.fixture(autouse=True)
def private_home(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Keeps ~/.debug and ~/.perfconfig of whoever runs the tests out of them."""
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("DEBUGINFOD_URLS", "")


@pytest.fixture
def daemon(tmp_path: Path) -> Iterator[Daemon]:
    with running_daemon(tmp_path) as running:
        yield running


@pytest.fixture
def mounts() -> Iterator[Mounts]:
    with private_mounts() as private:
        yield private


@pytest.fixture
def metronome() -> Iterator[Metronome]:
    with running_metronome() as running:
        yield running


@pytest.fixture
def receiver() -> Iterator[Receiver]:
    with running_receiver() as running:
        yield running


@pytest.fixture(scope="session")
def workload() -> Iterator[Callable[[str], Path]]:
    """Builds each workload once, where any user may run it."""
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        yield functools.cache(lambda name: compile_workload(name, Path(directory) / name))
