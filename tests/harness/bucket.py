# SPDX-License-Identifier: LGPL-2.1-or-later
"""A scripted S3 on loopback, which checks signatures and keeps its objects as files."""

import base64
import contextlib
import hashlib
import hmac
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Callable, Iterator

from harness.daemon import running_daemon
from harness.exportd import running_exportd
from harness.made_up import Store
from harness.programs import Workload, compile_workload, gated_shell

ACCESS_KEY, SECRET_KEY = "AKIAEXAMPLE", "not/a+real:secret"
PREFIX = "/profiles/fleet/"
Answer = tuple[int, str]  # a status, and S3's code for the error


def s3_section(directory: Path, url: str, host: str, more: str = "") -> str:
    (directory / "secret").write_text(f"{SECRET_KEY}\n")
    return f"""
        [export archive]
        type = s3
        url = {url}
        host = {host}
        access-key = {ACCESS_KEY}
        secret-key-file = {directory}/secret
        min-backoff = 10ms
        max-backoff = 50ms
        {more}
    """


def is_signed(request: BaseHTTPRequestHandler, region: str) -> bool:
    """Signature Version 4, as S3 asks for it."""
    pattern = rf"AWS4-HMAC-SHA256 Credential={ACCESS_KEY}/(\d+/{region}/s3/aws4_request), ?"
    pattern += r"SignedHeaders=(\S+), ?Signature=(\w+)"
    if not (match := re.fullmatch(pattern, request.headers.get("Authorization", ""))):
        return False
    scope, names, signature = match.groups()
    needed = {name.lower() for name in request.headers if name.lower().startswith("x-amz-")}
    headers = "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";"))
    payload = request.headers["X-Amz-Content-Sha256"]
    canonical = "\n".join(["PUT", request.path, "", headers, names, payload])
    digest = hashlib.sha256(canonical.encode()).hexdigest()
    text = "\n".join(["AWS4-HMAC-SHA256", request.headers["X-Amz-Date"], scope, digest])
    key = f"AWS4{SECRET_KEY}".encode()
    for part in *scope.split("/"), text:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex() == signature and needed | {"host", "content-md5"} <= set(names.split(";"))


@dataclass
class Bucket:
    directory: Path
    url: str = ""
    region: str = "us-east-1"
    script: Callable[[str], Answer | None] = lambda key: None
    wire: Callable[[bytes], bytes] = lambda body: body  # what becomes of one on its way
    keys: list[str] = field(default_factory=list)  # as they were stored, repeats too
    tokens: set[str | None] = field(default_factory=set)

    def put(self, request: BaseHTTPRequestHandler, body: bytes) -> Answer:
        key = request.path.removeprefix(PREFIX)
        self.tokens.add(request.headers["X-Amz-Security-Token"])
        if answer := self.script(key):
            return answer
        if not is_signed(request, self.region):
            return 403, "SignatureDoesNotMatch"
        if (
            base64.b64decode(request.headers["Content-MD5"])
            != hashlib.md5(self.wire(body)).digest()
        ):
            return 400, "BadDigest"
        assert re.fullmatch(r"(segments|symbols)(/\.?[\w~][\w.~-]*)+", key)
        (self.directory / key).parent.mkdir(parents=True, exist_ok=True)
        (self.directory / key).write_bytes(body)
        self.keys.append(key)
        return 200, ""


@contextlib.contextmanager
def running_bucket(directory: Path) -> Iterator[Bucket]:
    bucket = Bucket(directory)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_PUT(self) -> None:
            status, code = bucket.put(self, self.rfile.read(int(self.headers["Content-Length"])))
            # S3 repeats the request in its complaint.
            token = self.headers["X-Amz-Security-Token"]
            body = f"<Error><Code>{code}</Code><Token>{token}</Token></Error>" if code else ""
            with contextlib.suppress(ConnectionError):
                self.send_response(status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body.encode())

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        bucket.url = f"http://127.0.0.1:{server.server_port}{PREFIX}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield bucket
        finally:
            server.shutdown()


def record_and_archive(directory: Path, workload: Workload, url: str, host: str) -> Store:
    """A host with native, kernel and JIT frames, of which the last are named after it."""
    directory.mkdir()
    toy_jit = compile_workload("toy_jit", directory / "toy_jit", "-O0")
    script = f"{workload('split')} 0.2; {workload('faults')} 20000"
    script += f"; {toy_jit} append 100 jit_{host} </dev/null >/dev/null"
    with running_daemon(directory) as daemon, gated_shell(script) as (pid, go):
        daemon("start", "default", "-F", 999, "-p", pid, "--count", "page-faults")
        go()
        daemon("rotate", "default")
        go()
        daemon("stop", "default")
    toy_jit.unlink()
    with running_exportd(daemon.store, s3_section(directory, url, host)) as exportd:
        exportd.catch_up()
    return Store(daemon.store)


def functions(perfkeep: Store, *argv: object) -> dict[tuple[str, str], tuple[int, int]]:
    rows = perfkeep.json("top", *argv)["rows"]
    return {(row["library"], row["name"]): (row["self"], row["total"]) for row in rows}


def assert_equals_the_stores(download: Path, stores: dict[str, Store]) -> None:
    """Each host alone, and all at once, with no store at hand to lend names."""
    laptop = Store(download.with_name("no-store"))
    sums: dict[tuple[str, str], tuple[int, int]] = {}
    for host, store in stores.items():
        own = functions(store)
        assert {"major", "touch", "asm_exc_page_fault", f"jit_{host}"} <= {name for _, name in own}
        assert functions(laptop, download, "--host", host) == own
        for key, (self, total) in own.items():
            before = sums.get(key, (0, 0))
            sums[key] = (before[0] + self, before[1] + total)
    assert functions(laptop, download) == sums
    assert laptop("top", download).stderr == ""
