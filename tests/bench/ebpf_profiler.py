# SPDX-License-Identifier: LGPL-2.1-or-later
"""The OpenTelemetry eBPF profiler, with a receiver, in a network that has nothing but loopback."""

import contextlib
import ctypes
import fcntl
import gzip
import json
import os
import re
import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from bench import recorders
from harness.machines import MOUNT_TRACEFS
from harness.programs import background, run, wait_for

BINARY = os.environ.get("PERFKEEP_EBPF_PROFILER")
REPORT_INTERVAL_S = 5  # its default

CLONE_NEWNET, SIOCSIFFLAGS, IFF_UP = 0x40000000, 0x8914, 1
PREFACE_BYTES = 24
DATA, HEADERS, SETTINGS, PING, WINDOW_UPDATE = 0, 1, 4, 6, 8
END_STREAM, ACK, END_HEADERS = 1, 1, 4


def frame(kind: int, flags: int, stream: int, body: bytes = b"") -> bytes:
    return len(body).to_bytes(3, "big") + struct.pack("!BBI", kind, flags, stream) + body


def header(name: bytes, value: bytes) -> bytes:
    return bytes([0, len(name)]) + name + bytes([len(value)]) + value


def success(stream: int) -> bytes:
    head = header(b":status", b"200") + header(b"content-type", b"application/grpc")
    return (
        frame(HEADERS, END_HEADERS, stream, head)
        + frame(DATA, 0, stream, bytes(5))
        + frame(HEADERS, END_HEADERS | END_STREAM, stream, header(b"grpc-status", b"0"))
    )


def receive(listener: socket.socket, reports: list[bytes]) -> None:
    """As much of gRPC as it takes to accept one call after another."""
    with contextlib.suppress(OSError), listener.accept()[0] as peer, peer.makefile("rb") as stream:
        stream.read(PREFACE_BYTES)
        peer.sendall(frame(SETTINGS, 0, 0))
        message = b""
        while len(head := stream.read(9)) == 9:
            kind, flags, number = struct.unpack("!BBI", head[3:])
            body = stream.read(int.from_bytes(head[:3], "big"))
            if kind in (SETTINGS, PING) and not flags & ACK:
                peer.sendall(frame(kind, ACK, 0, body if kind == PING else b""))
            if kind == DATA and body:
                message += body
                room = struct.pack("!I", len(body))
                peer.sendall(b"".join(frame(WINDOW_UPDATE, 0, n, room) for n in (0, number)))
            if kind == DATA and flags & END_STREAM:
                reports.append(gzip.decompress(message[5:]))
                message = b""
                peer.sendall(success(number))


def listen_in_own_network() -> socket.socket:
    """Moves the calling thread there, and so whatever it starts."""
    assert ctypes.CDLL(None).unshare(CLONE_NEWNET) == 0
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sh22x", b"lo", IFF_UP))
    return socket.create_server(("127.0.0.1", 0))


def bpf_objects() -> dict[tuple[str, int], int]:
    """The bytes of each map and program on the host."""
    return {
        (kind, each["id"]): each["bytes_memlock"]
        for kind in ("map", "prog")
        for each in json.loads(run("bpftool", "--json", kind, "show").stdout)
    }


@dataclass
class Profiler:
    pid: int
    reports: list[bytes]
    earlier_objects: dict[tuple[str, int], int]

    def memory_mb(self) -> float:
        """A map that it has mapped is in its resident size too, and counts once."""
        size = sum(n for key, n in bpf_objects().items() if key not in self.earlier_objects)
        maps = Path(f"/proc/{self.pid}/smaps").read_text()
        size -= 1024 * sum(map(int, re.findall(r"(?s)bpf-map\n.*?Rss:\s+(\d+)", maps)))
        return recorders.memory_mb(self.pid) + size / 1e6


@contextlib.contextmanager
def running(directory: Path, frequency: int) -> Iterator[Profiler]:
    earlier, log = bpf_objects(), directory / "ebpf-profiler.log"
    reports: list[bytes] = []
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(1) as inside:
        listener = stack.enter_context(inside.submit(listen_in_own_network).result())
        threading.Thread(target=receive, args=(listener, reports), daemon=True).start()
        wrapper = ["unshare", "--mount", "sh", "-ec", f'{MOUNT_TRACEFS}; exec "$@"', "sh"]
        options = ["-collection-agent=%s:%d" % listener.getsockname(), "-disable-tls"]
        options += [f"-samples-per-second={frequency}", "-reporter-jitter=0"]
        program = background(*wrapper, BINARY, *options, stderr=stack.enter_context(log.open("w")))
        process = inside.submit(lambda: stack.enter_context(program)).result()

        def has_started() -> bool:
            assert process.poll() is None, log.read_text()
            return "Attached sched monitor" in log.read_text()

        wait_for(has_started, "the eBPF profiler")
        yield Profiler(process.pid, reports, earlier)
