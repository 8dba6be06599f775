# SPDX-License-Identifier: LGPL-2.1-or-later
"""The exporter's configuration, and its TLS, proxies and secrets."""

import base64
import re
import ssl
from pathlib import Path

import pytest

from harness.exportd import EXPORTD, running_exportd
from harness.exporting import add_minutes, await_error, export_all
from harness.made_up import Store
from harness.profiles import PATHS
from harness.programs import PERFKEEPD, SOURCE, run
from harness.receiver import OK, Answer, Receiver, running_receiver

SECRET = "s3cr3t-value"
GOOD = "[export a]\ntype = otlp\nurl = http://127.0.0.1:1\n"
MISTAKES = {
    "[export]": "expected [daemon], [session NAME], [export NAME] or [metrics]",
    "[export ../a]": "cannot name a destination",
    "[export a]\nurl = http://localhost": ":1: [export a] lacks its type",
    "[export a]\ntype = otlp": ":1: [export a] lacks its url",
    "type = otlp": '"type" belongs under [export NAME]',
    GOOD + "[export A]": ":4: the destination A is spelled a",
    GOOD + "type = parca": ":4: type: expected otlp, pyroscope or s3",
    GOOD + "url = localhost:4318": "expected http://",
    GOOD + "url = file:///nonexistent": "expected http://",
    GOOD + f"url = https://me:{SECRET}@localhost": "use user and password-file",
    GOOD + f"url = https://localhost/?key={SECRET}": "expected a base URL",
    GOOD + f"proxy = me:{SECRET}@localhost:3128": "use proxy-user",
    GOOD + f"token = {SECRET}": 'use "token-file = PATH"',
    GOOD + f"password {SECRET}": 'use "password-file = PATH"',
    GOOD + f"header = Authorization: Bearer {SECRET}": "headers-file",
    GOOD + "header = no colon": 'expected "Name: value"',
    GOOD + "tennant = a": 'the nearest is "tenant"',
    GOOD + "region = a": ':4: "region" is not for the type otlp',
    GOOD + "listen = off": "belongs under [metrics]",
    GOOD + "user = me": 'has "user" but no "password-file"',
    GOOD + "label = __name__=a": "expected NAME=VALUE",
    GOOD + "label = a=b, c=d": "a line of its own",
    GOOD + "label = a=b\n" * 17: "past the limit of 16 labels",
    GOOD + "url = http:///bucket": "expected http://HOST",
    GOOD + 'sessions = "a", "b"': "names and patterns",
    GOOD + "sessions = [a, b]": "names and patterns",
    GOOD + "sessions = a;b": "names and patterns",
    GOOD + "token-file = ~/token": "a full path",
    GOOD + "timeout = 0": "expected a time",
    GOOD + "max-request = 1": "expected a size",
}


@pytest.fixture
def store(tmp_path: Path) -> Path:
    made = Store(tmp_path / "store")
    add_minutes(made, 0)
    return made.path


@pytest.fixture
def secret(tmp_path: Path) -> Path:
    """As an editor on Windows saves it."""
    (tmp_path / "secret").write_bytes(f"\ufeff{SECRET} \r\n".encode())
    return tmp_path / "secret"


@pytest.fixture(scope="module")
def keys(tmp_path_factory: pytest.TempPathFactory) -> Path:
    directory = tmp_path_factory.mktemp("keys")
    new = "openssl req -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256".split()
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext"]
    extensions: dict[str, list[str]] = {
        "ca": [],
        "server": [*signed, "subjectAltName=IP:127.0.0.1"],
        "client": [*signed, "subjectAltName=DNS:client.invalid"],
    }
    for name, more in extensions.items():
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
        run(*new, "-subj", f"/CN={name}", *files, *more, cwd=directory)
    return directory


def serving(keys: Path, name: str = "server") -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=keys / "ca.pem")
    context.load_cert_chain(keys / f"{name}.pem", keys / f"{name}.key")
    return context


def basic(user: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{SECRET}".encode()).decode()


@pytest.mark.parametrize("text", MISTAKES, ids=range(len(MISTAKES)))
def test_a_mistake_is_named(tmp_path: Path, text: str) -> None:
    (tmp_path / "conf").write_text(text)
    message = run(EXPORTD, "--check", "--config", tmp_path / "conf", status=1).stderr
    assert MISTAKES[text] in message and SECRET not in message


def test_both_daemons_share_the_files(tmp_path: Path) -> None:
    (tmp_path / "conf.d").mkdir()
    (tmp_path / "conf.d/1.conf").write_bytes(b"\xef\xbb\xbf[Export a]\r\nTLS_Verify: No\r\n")
    (tmp_path / "conf.d/2.conf").write_text("[export b]\nenabled = no\n[session s]\nrotate = 5s")
    (tmp_path / "conf").write_text(f"[session s]\nfrequency = 9\n{GOOD}[metrics]\nlisten = off")
    exporter = run(EXPORTD, "--check", "--config", tmp_path / "conf").stdout
    assert exporter == f"[metrics]\nlisten = off\n\n{GOOD}tls-verify = No\n"
    recorder = run(PERFKEEPD, "--check", "--config", tmp_path / "conf").stdout
    assert recorder.endswith("[session s]\nfrequency = 9\nrotate = 5s\n")


def test_every_key_and_option_is_described() -> None:
    known = re.findall(r'\.key = "(.*?)"', (SOURCE / "daemon/exporter/keys.c").read_text())
    page = (SOURCE / "docs/man/perfkeep.conf.5.scd").read_text()
    assert known and not [key for key in known if f"*{key}*" not in page]
    options = re.findall(r"(?m)^  (--\S+)", run(EXPORTD, "--help").stdout)
    page = (SOURCE / "docs/man/perfkeep-exportd.8.scd").read_text()
    assert options and not [option for option in options if f"*{option}*" not in page]


def test_only_the_exporter_links_libcurl() -> None:
    for name in "perfkeep", "perfkeepd", "perfkeep-exportd":
        libraries = run("readelf", "-d", EXPORTD.with_name(name)).stdout
        assert ("libcurl" in libraries) == (name == "perfkeep-exportd")


@pytest.mark.parametrize("sessions", ["all", "All", "a\tdefault", "[c-e]efault,b"])
def test_sessions_as_they_are_typed(store: Path, receiver: Receiver, sessions: str) -> None:
    export_all(store, receiver.section("otlp", f"sessions = {sessions}"))
    assert receiver.samples


@pytest.mark.parametrize("ending", ["/otlp", "/otlp/", f"/otlp{PATHS['otlp']}"])
def test_the_url_is_a_base(store: Path, receiver: Receiver, ending: str) -> None:
    export_all(store, receiver.section("otlp", f"url = {receiver.url}{ending}"))
    (request,) = receiver.requests
    assert request.path == f"/otlp{PATHS['otlp']}"
    assert request.headers["Content-Type"] == "application/x-protobuf"


@pytest.mark.parametrize(
    "lines, header, value",
    [
        ("token-file = secret", "Authorization", f"Bearer {SECRET}"),
        ("user = me\npassword-file = secret", "Authorization", basic("me")),
        ("headers-file = headers", "X-Api-Key", SECRET),
    ],
)
def test_secrets_are_sent_and_never_shown(
    store: Path, receiver: Receiver, secret: Path, lines: str, header: str, value: str
) -> None:
    secret.with_name("headers").write_text(f"X-One: 1\r\n\r\nX-Api-Key: {SECRET}\n")
    receiver.script = [Answer(401, f"{value.split()[-1]} is wrong, and so is {SECRET}".encode())]
    config = receiver.section("pyroscope", lines, "tenant = team", "header = X-Plain: a b")
    figures = export_all(store, config, CREDENTIALS_DIRECTORY=str(secret.parent))
    sent = receiver.requests[-1].headers
    assert (sent[header], sent["X-Scope-OrgID"], sent["X-Plain"]) == (value, "team", "a b")
    for text in figures["last_error"], store.with_suffix(".export.log").read_text():
        assert "is wrong" in text and SECRET not in text and value.split()[-1] not in text


def test_a_token_is_read_anew(store: Path, receiver: Receiver, tmp_path: Path) -> None:
    token = tmp_path / "token"
    receiver.rule = lambda r: OK if r.headers["Authorization"] == "Bearer new" else Answer(401)
    with running_exportd(store, receiver.section("otlp", f"token-file = {token}")) as exportd:
        await_error(store, "cannot read the token-file")
        for text, words in ("a\nX-Evil: b", "one line"), ("old", "HTTP 401"):
            token.write_text(text)
            await_error(store, words)
        token.write_text("new")
        exportd.catch_up()
    assert not any("X-Evil" in request.headers for request in receiver.requests)


def test_a_redirect_takes_no_secret_elsewhere(
    store: Path, receiver: Receiver, secret: Path
) -> None:
    with running_receiver() as elsewhere:
        receiver.script = [Answer(s, b"", {"Location": elsewhere.url}) for s in (302, 307, 308)]
        export_all(store, receiver.section("otlp", f"token-file = {secret}"))
        assert not elsewhere.requests and receiver.samples


def test_a_proxy_carries_requests(store: Path, receiver: Receiver, secret: Path) -> None:
    with running_receiver() as behind:
        keys = [f"proxy = {receiver.url}", "proxy-user = me", f"proxy-password-file = {secret}"]
        config = behind.section("otlp", *keys) + behind.section("otlp", name="by-environment")
        config += behind.section("otlp", "proxy = none", name="direct")
        config += behind.section("otlp", "proxy = off", name="also-direct")
        export_all(store, config, http_proxy=receiver.url, no_proxy="")
        assert len(behind.requests) == 2
        assert {request.path for request in receiver.requests} == {behind.url + PATHS["otlp"]}
    logins = {request.headers["Proxy-Authorization"] for request in receiver.requests}
    assert logins == {None, basic("me")}


@pytest.mark.parametrize("name, is_trusted", [("server", False), ("client", True)])
def test_tls_is_verified(store: Path, keys: Path, name: str, is_trusted: bool) -> None:
    """Against an unknown CA, and against a certificate for another name."""
    with running_receiver(serving(keys, name)) as receiver:
        trust = f"ca-file = {keys}/ca.pem" if is_trusted else ""
        with running_exportd(store, receiver.section("otlp", trust)):
            assert "ca-file" in await_error(store, "certificate")["remedy"]
        assert not receiver.requests
        export_all(store, receiver.section("otlp", "tls-verify = no"))
        assert receiver.samples


def test_a_private_ca_and_a_client_certificate(store: Path, keys: Path) -> None:
    context = serving(keys)
    context.verify_mode = ssl.CERT_REQUIRED
    with running_receiver(context) as receiver:
        config = receiver.section("otlp", f"ca-file = {keys}/ca.pem")
        with running_exportd(store, config):
            await_error(store, " ")
        assert not receiver.requests
        export_all(store, f"{config}cert-file = {keys}/client.pem\nkey-file = {keys}/client.key")
        assert receiver.samples
