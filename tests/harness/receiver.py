# SPDX-License-Identifier: LGPL-2.1-or-later
"""A receiver of profiles on loopback that answers as a test tells it to."""

import collections
import contextlib
import socket
import ssl
import struct
import threading
import time
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Callable, Iterator

from harness.profiles import Profile, read_request, totals
from harness.programs import wait_for


@dataclass(frozen=True)
class Answer:
    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


OK = Answer()
HANG = Answer(-1)  # until the sender gives up
RESET = Answer(-2)


@dataclass
class Request:
    path: str
    headers: Message
    body: bytes
    arrived: float = field(default_factory=time.monotonic)
    answer: Answer = HANG

    @property
    def profiles(self) -> list[Profile]:
        return read_request(self.path, self.body)


@dataclass
class Receiver:
    url: str = ""
    script: list[Answer] = field(default_factory=list)  # for the next requests
    rule: Callable[[Request], Answer] = lambda request: OK  # once the script has run out
    requests: list[Request] = field(default_factory=list)

    def take(self, request: Request) -> Answer:
        request.answer = self.script.pop(0) if self.script else self.rule(request)
        self.requests.append(request)
        return request.answer

    def await_requests(self, count: int) -> None:
        wait_for(lambda: len(self.requests) >= count, f"{count} requests")

    @property
    def profiles(self) -> list[Profile]:
        """Those that it has accepted."""
        accepted = [request for request in self.requests if request.answer.status == 200]
        return [profile for request in accepted for profile in request.profiles]

    @property
    def samples(self) -> collections.Counter[str]:
        return totals(self.profiles)

    def section(self, kind: str = "otlp", *more: str, name: str = "fleet") -> str:
        keys = [f"type = {kind}", f"url = {self.url}", "backfill = all"]
        keys += ["min-backoff = 10ms", "max-backoff = 50ms", *more]
        return "\n".join([f"[export {name}]", *keys, ""])


@contextlib.contextmanager
def running_receiver(tls: ssl.SSLContext | None = None) -> Iterator[Receiver]:
    receiver = Receiver()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            size = int(self.headers["Content-Length"])
            body = self.rfile.read(size)
            answer = RESET if len(body) < size else receiver.take(self.request_with(body))
            if answer is HANG:
                self.rfile.read()
            if answer.status < 0:
                abrupt = struct.pack("ii", 1, 0)
                self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, abrupt)
                self.connection.close()
                self.close_connection = True
                return
            self.send_response(answer.status)
            for name, value in {"Content-Length": str(len(answer.body)), **answer.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.body)

        def request_with(self, body: bytes) -> Request:
            return Request(self.path, self.headers, body)

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        receiver.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield receiver
        finally:
            server.shutdown()
