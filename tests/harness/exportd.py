# SPDX-License-Identifier: LGPL-2.1-or-later
"""A perfkeep-exportd, seen through its /metrics."""

import contextlib
import os
import re
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from harness.programs import BUILD, PATIENCE_S, Process, background, wait_for

EXPORTD = BUILD / "perfkeep-exportd"
Series = tuple[dict[str, str], float]


def fetch(url: str) -> str:
    """Past any proxy that the environment names."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(url, timeout=PATIENCE_S) as response:
        return str(response.read().decode())


@dataclass
class Page:
    text: str

    def series(self, name: str, **wanted: str) -> list[Series]:
        found = []
        for braces, value in re.findall(rf"(?m)^{name}(\{{.*\}})? (\S+)$", self.text):
            pairs = re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', braces)
            labels = {key: re.sub(r"\\(.)", r"\1", text) for key, text in pairs}
            if wanted.items() <= labels.items():
                found.append((labels, float(value)))
        return found

    def __call__(self, name: str, **wanted: str) -> float | None:
        """The value of the one series with these labels."""
        found = self.series(name, **wanted)
        assert len(found) <= 1, found
        return found[0][1] if found else None


@dataclass
class Exportd:
    process: Process
    log: Path

    @property
    def address(self) -> str:
        def ports() -> list[str]:
            assert self.process.poll() is None, self.log.read_text()
            return re.findall(r"listening on 127.0.0.1, port (\d+)", self.log.read_text())

        return f"127.0.0.1:{wait_for(ports, 'the exporter')[-1]}"

    def scrape(self) -> Page:
        return Page(fetch(f"http://{self.address}/metrics"))

    def catch_up(self) -> None:
        def is_done() -> bool:
            backlogs = self.scrape().series("perfkeep_export_backlog_segments")
            return bool(backlogs) and all(value == 0 for _, value in backlogs)

        wait_for(is_done, "the backlog to be sent")


@contextlib.contextmanager
def running_exportd(store: Path, config: str = "", **environment: str) -> Iterator[Exportd]:
    """Unless the test has ended it, it must exit cleanly afterwards."""
    log, file = store.with_suffix(".export.log"), store.with_suffix(".export.conf")
    file.write_text(f"[metrics]\nlisten = 127.0.0.1:0\n{config}")
    argv = [EXPORTD, "--config", file, "--state-dir", store]
    environment = os.environ | {"no_proxy": "*"} | environment
    with log.open("w") as out, background(*argv, stderr=out, env=environment) as process:
        yield Exportd(process, log)
        if process.returncode is None:
            process.terminate()
            assert process.wait(PATIENCE_S) == 0, log.read_text()
