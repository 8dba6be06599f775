# SPDX-License-Identifier: LGPL-2.1-or-later
"""A perfkeepd with a socket and a store of its own."""

import contextlib
import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator, Sequence

from harness.perf import Perf
from harness.programs import PATIENCE_S, PERFKEEP, PERFKEEPD, Process, Result
from harness.programs import background, run, wait_for


@dataclass
class Daemon:
    process: Process
    socket: Path
    store: Path
    log: Path
    config: Path

    def __call__(self, *argv: object, status: int | None = 0) -> Result:
        """Runs a perfkeep subcommand against this daemon and its store."""
        where = {"PERFKEEP_SOCKET": str(self.socket), "PERFKEEP_STATE_DIR": str(self.store)}
        return run(PERFKEEP, *argv, status=status, env=os.environ | where)

    def status(self, session: str) -> Any:
        return json.loads(self("status", "--json", session).stdout)["sessions"][0]

    def segments(self, session: str) -> list[Path]:
        return sorted((self.store / "sessions" / session).glob("*.perf.data"))

    def listing(self, session: str) -> list[Any]:
        return list(json.loads(self("segments", "--json", session).stdout))

    def gaps(self, session: str) -> list[str]:
        """Their causes, oldest first."""
        return [gap["cause"] for segment in self.listing(session) for gap in segment["gaps"]]

    @property
    def perf(self) -> Perf:
        return Perf(self.store / "symbols")

    def is_ready(self) -> bool:
        assert self.process.poll() is None, self.log.read_text()
        result = self("status", "--json", status=None)
        return result.returncode == 0 and all(
            session["state"] != "starting" for session in json.loads(result.stdout)["sessions"]
        )


@contextlib.contextmanager
def running_daemon(
    directory: Path,
    *options: object,
    config: str = "",
    wrapper: Sequence[object] = (),
    **popen: Any,
) -> Iterator[Daemon]:
    """Serves directory/store. Unless the test has ended it, it must exit cleanly afterwards."""
    store, log = directory / "store", directory / "daemon.log"
    config_file = directory / "perfkeep.conf"
    config_file.write_text(config)
    # A socket's path is limited to 107 bytes.
    with tempfile.TemporaryDirectory() as short, log.open("a") as log_file:
        socket = Path(short) / "control"
        argv = [*wrapper, PERFKEEPD, "--config", config_file, "--socket", socket]
        argv += ["--state-dir", store, *options]
        with background(*argv, stderr=log_file, **popen) as process:
            daemon = Daemon(process, socket, store, log, config_file)
            wait_for(daemon.is_ready, "the daemon")
            yield daemon
            if process.returncode is None:
                process.terminate()
                assert process.wait(PATIENCE_S) == 0, log.read_text()
