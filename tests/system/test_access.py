# SPDX-License-Identifier: LGPL-2.1-or-later
"""The control socket, with clients that are careless, slow or gone."""

import contextlib
import ctypes
import json
import os
import re
import socket
import stat
from pathlib import Path
from typing import Any, Iterator

import pytest

from harness.daemon import Daemon
from harness.programs import PATIENCE_S, SOURCE, wait_for

IN_OPEN = 0x20


def encode(method: str, **parameters: Any) -> bytes:
    name = method if "." in method else f"io.perfkeep.{method}"
    return json.dumps({"method": name, "parameters": parameters}).encode() + b"\0"


def connect(daemon: Daemon) -> socket.socket:
    client = socket.socket(socket.AF_UNIX)
    client.connect(str(daemon.socket))
    client.settimeout(PATIENCE_S)
    return client


def receive(client: socket.socket, count: int = 1) -> list[Any]:
    received = b""
    while received.count(b"\0") < count:
        chunk = client.recv(1 << 20)
        assert chunk, "the daemon hung up"
        received += chunk
    return [json.loads(message) for message in received.split(b"\0")[:-1]]


def call(daemon: Daemon, method: str, **parameters: Any) -> Any:
    with connect(daemon) as client:
        client.sendall(encode(method, **parameters))
        return receive(client)[0]


@contextlib.contextmanager
def never_opened(directory: Path) -> Iterator[None]:
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as events:
        assert libc.inotify_add_watch(events.fileno(), bytes(directory), IN_OPEN) > 0
        yield
        assert not events.read(4096)
        os.listdir(directory)
        assert events.read(4096), "the watch does not work"


@pytest.mark.root
def test_the_socket_and_the_store_are_closed_to_others(daemon: Daemon) -> None:
    daemon("start", "a")
    daemon("pause", "a")
    assert stat.S_IMODE(daemon.socket.stat().st_mode) == 0o660
    paths = [daemon.store, *daemon.store.rglob("*")]
    assert daemon.store / "state/a.json" in paths
    assert [p for p in paths if not p.is_symlink() and p.stat().st_mode & 0o027] == []


@pytest.mark.root
def test_no_option_makes_the_daemon_open_a_path(daemon: Daemon, tmp_path: Path) -> None:
    bait = tmp_path / "bait"
    bait.mkdir()
    for name in ("id", "type", "format", "prog.o", "table.json"):
        (bait / name).write_text("1\n")
    climb = "../" * 8 + str(bait)[1:]
    tries = [("cgroup", path) for path in (str(bait), climb, f"x, {climb}", f"/{climb}")]
    for path in (str(bait), climb):
        events = [path, f"{path}/prog.o", f"{path}:*", f"sched:{path}", f"{path}/config=1/"]
        events += [f"software/{path}/", f"uprobe/path={path}/", f"uprobe:{path}/prog.o:main"]
        tries += [(key, event) for key in ("event", "count") for event in events]
        tries += [("metric", f"{path}/table.json"), ("unit", path), ("output", f"{path}/id")]
    with never_opened(bait):
        for key, value in tries:
            reply = call(daemon, "Start", name="a", options=[{"key": key, "value": value}])
            assert reply.get("error") == "io.perfkeep.Failed", (key, value)


@pytest.mark.parametrize(
    "name", ["", ".", "..", "../a", "/tmp/a", "a/b", "-a", "a b", "a\n", "\x1b[2J", "a" * 65, 7]
)
def test_a_session_name_cannot_leave_the_store(daemon: Daemon, tmp_path: Path, name: Any) -> None:
    message = call(daemon, "Start", name=name)["parameters"]["message"]
    assert "cannot name a session" in message and message.isprintable()
    assert "there is no session" in call(daemon, "Stop", name=name)["parameters"]["message"]
    assert not list(tmp_path.rglob("a*"))


@pytest.mark.root
def test_stalled_clients_delay_nobody(daemon: Daemon) -> None:
    daemon("start", "a", "--rotate", "100ms")
    with contextlib.ExitStack() as stack:
        for _ in range(200):
            stack.enter_context(connect(daemon))
        slow, deaf = (stack.enter_context(connect(daemon)) for _ in range(2))
        deaf.setblocking(False)
        with pytest.raises(BlockingIOError):
            for _ in range(100_000):
                deaf.send(encode("Status") * 100)
        slow.sendall(encode("Status")[:10])

        sealed = int(daemon.status("a")["sealed_segments"])
        wait_for(lambda: int(daemon.status("a")["sealed_segments"]) > sealed, "recording to go on")
        for byte in encode("Status")[10:]:
            slow.sendall(bytes([byte]))
        assert receive(slow)[0]["parameters"]["sessions"][0]["name"] == "a"


@pytest.mark.parametrize(
    "message, complaint",
    [
        (b"x" * (4 << 20), "shorter than 1 MiB"),
        (b"GET / HTTP/1.0\r\n\r\n\0", "a JSON object"),
        (b"[" * 100_000 + b"\0", "a JSON object"),
        (b"[]\0", "a JSON object"),
        (b"\0", "a JSON object"),
        (b"{}\0", "no method"),
        (encode("Start", name="a", options={"key": "pid"}), "must be an array"),
        (encode("Start", name="a", options=[None]), "no recording option"),
        (encode("Start", name="a", options=[{"key": "cpu", "value": "0"}] * 2000), "the limit"),
    ],
    ids=lambda value: repr(value[:12]),
)
def test_a_bad_call_is_refused(daemon: Daemon, message: bytes, complaint: str) -> None:
    with connect(daemon) as client:
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            client.sendall(message)
        assert complaint in receive(client)[0]["parameters"]["message"]
    assert call(daemon, "Status")["parameters"]["sessions"] == []


@pytest.mark.root
def test_pipelined_calls_are_answered_in_order(daemon: Daemon) -> None:
    oneway = json.dumps({"method": "io.perfkeep.Status", "oneway": True}).encode() + b"\0"
    methods = ["Start", "Pause", "Resume", "Rotate", "Stop", "Start"]
    with connect(daemon) as client:
        client.sendall(oneway.join(encode(method, name="a") for method in methods))
        client.shutdown(socket.SHUT_WR)
        states = [reply["parameters"]["state"] for reply in receive(client, len(methods))]
    assert states == ["recording", "paused", "recording", "recording", "stopping", "recording"]


@pytest.mark.root
def test_a_client_that_vanishes_leaves_nothing_behind(daemon: Daemon) -> None:
    def count_descriptors() -> int:
        return len(os.listdir(f"/proc/{daemon.process.pid}/fd"))

    before = count_descriptors()
    with connect(daemon) as client:
        client.sendall(encode("Start", name="a"))
    wait_for(lambda: "a: recording" in daemon("status").stdout, "the start")
    for message in [encode("Rotate", name="a"), encode("Reload"), b'{"meth', b""] * 5:
        with connect(daemon) as client:
            client.sendall(message)
    daemon("stop", "a")
    wait_for(lambda: count_descriptors() <= before, "the descriptors to close")


def test_it_describes_itself_as_varlink_asks(daemon: Daemon) -> None:
    info = call(daemon, "org.varlink.service.GetInfo")["parameters"]
    assert set(info) == {"vendor", "product", "version", "url", "interfaces"}
    describe = "org.varlink.service.GetInterfaceDescription"
    texts = {
        name: call(daemon, describe, interface=name)["parameters"]["description"]
        for name in info["interfaces"]
    }
    assert all(f"interface {name}\n" in text for name, text in texts.items())

    source = (SOURCE / "daemon/recorder/methods.c").read_text()
    methods = set(re.findall(r'CONTROL_METHOD\("(\w+)"\)', source))
    assert set(re.findall(r"^method (\w+)", texts["io.perfkeep"], re.MULTILINE)) == methods

    unknown = call(daemon, describe, interface="a.b")
    assert unknown["error"] == "org.varlink.service.InterfaceNotFound"
    assert unknown["parameters"]["interface"] == "a.b"
    assert call(daemon, "Dance")["error"] == "org.varlink.service.MethodNotFound"
