# SPDX-License-Identifier: LGPL-2.1-or-later
"""The manual's examples, typed into an installed perfkeep.

They run under a systemd of their own, which has no network and none of the host's /etc, /run and
/var. Each page starts with the shipped configuration and an empty directory, and its examples build
on each other. A command that is meant to fail ends in "# exits with N".
"""

import json
import os
import re
import shlex
import shutil
import socket
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterator

import pytest

from harness import pages
from harness.bucket import running_bucket
from harness.made_up import NOON, Store, Taken
from harness.pages import Block, Command
from harness.programs import PERFKEEP, SOURCE, Result, compile_workload, run, wait_for
from harness.receiver import running_receiver
from harness.systemd import STORE, Container, booted_systemd

# Not run: what builds or installs the tree, and other people's clients of remote services.
NOT_RUN = re.compile(
    r"(sudo )?(scripts/|tests/|build/tests/|\./configure |dpkg-|apt |aws |rclone |docker )"
)
# Run, but only wrong usage counts: what needs a hardware PMU.
NEEDS_A_PMU = re.compile(r"--metric ")

DAY_S = 86400
TIME_OF_DAY_S = 14 * 3600 + 4 * 60  # the examples ask about 14:02 to 14:05
WORK = "/root/work"
EXPORTER = "perfkeep-export.service"
PROPS = {
    "bin/sudo": '#!/bin/sh\nexec "$@"\n',
    "bin/sleep": "#!/bin/sh\nexec /usr/bin/sleep 0.1\n",
    "work/Makefile": "all:\n\t@/root/bin/nginx 0.05\n",
}
NGINX = """[Service]
ExecStart=sh -c 'while /root/bin/nginx 0.03; do sleep 0.05; done'
"""


def write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    file.chmod(0o644)


@dataclass
class Terminal:
    host: Container
    zone: str
    receiver_url: str  # these two are on the container's loopback
    bucket_url: str
    shown_urls: dict[str, str] = field(default_factory=dict)  # what each stands in for

    def shell(self, script: str, status: int | None = 0) -> Result:
        variables = ["PATH=/root/bin:/usr/sbin:/usr/bin", f"TZ={self.zone}"]
        bash = ["bash", "-e", "-o", "pipefail", "-c", f"cd {WORK}\n{script}"]
        return self.host("env", "-i", "HOME=/root", *variables, *bash, status=status)

    def settle(self, session: str, query: str = "top") -> None:
        """Stands for the time that a person takes to type the next command."""

        def has_samples() -> bool:
            return self.shell(f"perfkeep {query} --session {session}", status=None).returncode == 0

        wait_for(has_samples, f"samples in {session}")

    def fill_in(self, line: str) -> str:
        """Gives values to what the pages leave open, and ends what would wait for Ctrl-C."""
        line = re.sub(r"\bSEGMENT\b", "/root/segment", line)
        line = line.replace("XX/REST", "kernel")
        if "1234" in line:
            line = line.replace("1234", self.host.show("MainPID", "nginx.service"))
        if re.match(r"(sudo )?(build/)?perfkeep record ", line) and " -- " not in line:
            line = re.sub(r" +#.*|$", r" --duration 0.2s\g<0>", line, count=1)
        return line

    def enter(self, command: Command) -> None:
        if NOT_RUN.match(command.line):
            for path in re.findall(r"(?:^| |build/)((?:scripts|tests)/[\w/]+)", command.line):
                assert (SOURCE / path).exists() or (SOURCE / f"{path}.c").exists(), command.line
            return
        if NEEDS_A_PMU.search(command.line):
            assert self.shell(self.fill_in(command.line), status=None).returncode in (0, 1)
            known = self.shell("perfkeep events --cpu thunderx2 --metrics").stdout.split()
            assert set(re.findall(r"--metric (\S+)", command.line)) <= set(known), command.line
            return
        status = re.search(r"# exits with (\d+)", command.line)
        script = f"exec 2>&1\n{self.fill_in(command.line)}"
        printed = self.shell(script, int(status[1]) if status else 0).stdout
        for url, shown in self.shown_urls.items():
            printed = printed.replace(url, shown)
        assert not pages.missing_lines(command.output, printed), f"{command.line}:\n{printed}"
        started = re.search(r"perfkeep start (\w+)", command.line)
        # A flight recorder stores nothing yet, and another event may never occur.
        if started and not re.search(r" (--overwrite|-e) ", command.line):
            self.settle(started[1], "counters" if "--count" in command.line else "top")

    def load_settings(self, text: str) -> None:
        if re.search(r"(?m)^\[(Unit|Service|Socket)\]", text):
            write(self.host.path(f"{WORK}/example.service"), f"{text}[Service]\nExecStart=true\n")
            assert "example" not in self.shell("systemd-analyze verify ./example.service").stderr
            return
        write(self.host.path("/etc/perfkeep/conf.d/example.conf"), text)
        self.shell("perfkeepd --check; perfkeep-exportd --check")
        for name, keys in re.findall(r"(?ms)^\[export (\S+)\]$(.*?)(?=^\[|\Z)", text):
            self.deliver(name, keys)

    def deliver(self, name: str, keys: str) -> None:
        """Has the service send to the destination, with our receiver and secrets in its place."""
        url = self.bucket_url if "type = s3" in keys else self.receiver_url
        self.shown_urls[url] = re.findall(r"(?m)^url = (\S+)", keys)[0]
        keys = re.sub(r"(?m)^url = .*", f"url = {url}", keys)
        keys = re.sub(r"(?m)^(ca|cert|key)-file = .*|^proxy.*", "", keys)
        keys = re.sub(r"-file = .*", "-file = /etc/secret", keys)
        write(self.host.path("/etc/perfkeep/conf.d/example.conf"), f"[export {name}]{keys}")
        self.shell(
            f"systemctl stop {EXPORTER}; rm -rf {STORE}/export/*; systemctl start {EXPORTER}"
        )

        def is_done() -> bool:
            (destination,) = self.host.status()["export"]["destinations"]
            assert not destination["last_error"]
            return bool(destination["sent_requests"] and not destination["backlog_segments"])

        wait_for(is_done, f"the delivery to {name}")

    def load_table(self, entries: list[dict[str, str]]) -> None:
        write(self.host.path("/etc/perfkeep/events.d/example.json"), json.dumps(entries))
        model = next(entry["Compat"] for entry in entries if "Compat" in entry)
        listed = self.shell(f"perfkeep events --cpu {shlex.quote(model)}").stdout
        for entry in entries:
            assert (entry.get("EventName") or entry["MetricName"]) in listed

    def call(self, request: Any, shown: Any) -> None:
        with socket.socket(socket.AF_UNIX) as control:
            control.connect(str(self.host.path("/run/perfkeep/control")))
            control.sendall(json.dumps(request).encode() + b"\0")
            control.shutdown(socket.SHUT_WR)
            reply = json.loads(control.makefile().read().rstrip("\0"))
        assert reply.get("error") == shown.get("error"), reply
        for key, value in shown["parameters"].items():
            actual = reply["parameters"][key]
            assert actual == value or type(actual) is type(value) is int, key

    def follow(self, block: Block) -> None:
        match block.language:
            case "sh" | "console":
                for command in pages.commands(block):
                    self.enter(command)
            case "ini":
                self.load_settings(block.text)
            case "json" if block.text.startswith("["):
                self.load_table(json.loads(block.text))
            case "json":
                self.call(*map(json.loads, block.text.split("\n\n")))
            case _:
                assert block.language in ("text", "yaml", "alloy"), block


def make_up_the_past(store: Path) -> None:
    """The only history that is made up: two days with a sample of nginx every 30 s."""
    end = int(time.time()) - NOON
    start = end - 2 * DAY_S
    unit = "/system.slice/nginx.service"
    samples = [Taken(second, "accept", "nginx", cgroup=unit) for second in range(start, end, 30)]
    Store(store).add(start, end, samples).chmod(0o440)


def zone_of_the_examples() -> str:
    west_s = int(time.time()) % DAY_S - TIME_OF_DAY_S
    return time.strftime(f"LOCAL{'-' if west_s < 0 else '+'}%T", time.gmtime(abs(west_s)))


def record_a_segment(terminal: Terminal) -> None:
    terminal.settle("default", f"top --unit nginx --since @{time.time():.3f}")
    terminal.shell("perfkeep rotate default")


def lay_out_props(terminal: Terminal) -> None:
    """The files that examples name. The fleet is this host twice, in the bucket's layout."""
    terminal.shell(
        f"""
        segments=({STORE}/sessions/default/*.perf.data)
        cp "${{segments[1]}}" before.data; cp "${{segments[2]}}" after.data
        cp after.data ../segment
        for host in web-1 web-2; do
            install -D -t fleet/segments/$host/$(date -u +%F)/default "${{segments[@]:1:2}}"
            mkdir -p fleet/symbols/$host/.build-id/kernel
            cp -rs {STORE}/symbols/.build-id/?? fleet/symbols/$host/.build-id --dereference
            ln -s /proc/kallsyms fleet/symbols/$host/.build-id/kernel
        done
        mkdir build; ln -s /usr/bin/perfkeep build
        cp -a {WORK} /root/props
    """
    )


@pytest.fixture(scope="module")
def installed(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Terminal]:
    directory = tmp_path_factory.mktemp("examples")
    with booted_systemd(directory) as host, ExitStack() as servers:
        receiver = host.serve(running_receiver(), servers)
        bucket = host.serve(running_bucket(directory / "bucket"), servers)
        bucket.script = lambda key: (200, "")
        for name, text in PROPS.items():
            write(host.path(f"/root/{name}"), text)
        shutil.copy(compile_workload("split", directory / "split"), host.path("/root/bin/nginx"))
        write(host.path("/etc/systemd/system/nginx.service"), NGINX)
        make_up_the_past(host.path(STORE))
        terminal = Terminal(host, zone_of_the_examples(), receiver.url, bucket.url)
        terminal.shell(
            f"""
            chmod +x /root/bin/*; chown -R perfkeep: {STORE}
            mkdir -p /var/tmp; mount -t tracefs tracefs /sys/kernel/tracing
            echo secret >/etc/secret; chmod 644 /etc/secret
            systemctl start perfkeep {EXPORTER} nginx
        """
        )
        for _ in range(2):
            record_a_segment(terminal)
        lay_out_props(terminal)
        yield terminal


@pytest.fixture
def terminal(installed: Terminal) -> Iterator[Terminal]:
    yield installed
    installed.shell(
        f"""
        cd /; rm -rf {WORK} /etc/perfkeep/*.d/*; cp -a /root/props {WORK}
        systemctl reset-failed; systemctl start perfkeep; perfkeep reload; perfkeep resume default
        systemctl reload-or-restart {EXPORTER}
    """
    )
    for session in installed.host.status()["sessions"]:
        if session["name"] != "default":
            installed.shell(f"perfkeep stop {session['name']}")
    installed.shell(
        f"find {STORE}/sessions -mindepth 1 -maxdepth 1 ! -name default -exec rm -r {{}} +"
    )


def has_examples(page: Path) -> bool:
    return any(block.language != "text" for block in pages.blocks(page.read_text()))


def follow_page(terminal: Terminal, text: str) -> None:
    for block in pages.blocks(text):
        terminal.follow(block)


def check_mentions(text: str) -> None:
    for words in pages.mentions(text):
        known = run(PERFKEEP, words.split()[0], "--help").stdout
        for option in re.findall(r" (--?[a-zA-Z][a-z-]*)", words.partition(" -- ")[0]):
            assert option == "--help" or re.search(rf"{option}\b(?!-)", known), words


@pytest.mark.root
@pytest.mark.parametrize("page", [p for p in pages.PAGES if has_examples(p)], ids=os.path.basename)
def test_the_examples_work(terminal: Terminal, page: Path) -> None:
    follow_page(terminal, page.read_text())


@pytest.mark.parametrize("page", pages.PAGES, ids=os.path.basename)
def test_what_a_page_mentions_exists(page: Path) -> None:
    text = page.read_text()
    check_mentions(text)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
        assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]


@pytest.mark.root
def test_the_protocol_has_every_member_of_the_status(installed: Terminal) -> None:
    status = installed.host.status()
    members = {*status["daemon"], *status["store"], *status["sessions"][0]}
    assert not members - set(re.findall(r"`(\w+)`", (SOURCE / "docs/protocol.md").read_text()))


def test_the_readme_lists_every_page() -> None:
    listed = set(re.findall(r"(?m)^\| \[.*?\]\(docs/(.*?)\)", (SOURCE / "README.md").read_text()))
    assert listed == {page.name for page in SOURCE.glob("docs/*.md")}


@pytest.mark.root
@pytest.mark.parametrize(
    "example",
    [
        "```sh\nperfkeep top --sinse 14:02\n```",
        "```\nperfkeep top --session absent | cat\n```",
        "```sh\nperfkeep start m --metric ipc --intervall 1s\n```",
        "```sh\nscripts/absent\n```",
        "```console\n$ perfkeep top\nSELF TOTAL FUNCTION\n```",
        "```ini\n[session web]\nfrequncy = 9\n```",
        "```ini\n[metrics]\nlisten = nowhere\n```",
        '```json\n{"method": "io.perfkeep.Absent"}\n\n{"parameters": {}}\n```',
        "```shell\ntrue\n```",
        "| To | Run |\n|---|---|\n| Fail | `systemctl reload absent` |\n",
        "Use `perfkeep top --sinse 1h`.",
    ],
)
def test_a_wrong_example_is_caught(installed: Terminal, example: str) -> None:
    with pytest.raises(AssertionError):
        follow_page(installed, example)
        check_mentions(example)
    installed.shell("rm -f /etc/perfkeep/conf.d/*")
