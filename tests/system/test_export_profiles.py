# SPDX-License-Identifier: LGPL-2.1-or-later
"""What the exporter sends: names, totals, types and labels, in both protocols."""

import collections
import random
import socket
from pathlib import Path

import pytest

from harness.daemon import Daemon
from harness.exportd import running_exportd
from harness.exporting import add_sealed, assert_equals_top, export_all
from harness.made_up import NS, Store, Taken, steady, wall_ns
from harness.profiles import PATHS, totals, unpacked_size
from harness.programs import PIPES, Workload, background, gated_shell, run, wait_for
from harness.receiver import Receiver

both_protocols = pytest.mark.parametrize("kind", ["otlp", "pyroscope"])

ID = "0123456789abcdef" * 4
POD = "6f1c2a3b-1111-2222-3333-444455556666"
POD_SLICE = f"kubepods-burstable-pod{POD.replace('-', '_')}.slice"
LABELS = {
    "otlp": ("service.name", "container.id", "k8s.pod.uid", "host.name", "perfkeep.session"),
    "pyroscope": ("service_name", "container_id", "pod_uid", "host", "session"),
}
ORIGINS = {
    ("/system.slice/nginx.service/workers", "a"): ("nginx", None, None),
    ("/system.slice/postgresql@15-main.service", "a"): ("postgresql@15-main", None, None),
    ("/user.slice/user-0.slice/session-12.scope", "a"): ("session", None, None),
    ("/system.slice/run-r4f00.service", "a"): ("run", None, None),
    ("/system.slice/run-parts.service", "a"): ("run-parts", None, None),
    (f"/system.slice/docker-{ID}.scope", "a"): (ID[:12], ID, None),
    (f"/kubepods.slice/{POD_SLICE}/cri-containerd-{ID}.scope", "a"): (ID[:12], ID, POD),
    (f"/kubepods/besteffort/pod{POD}/{ID}", "a"): (ID[:12], ID, POD),
    ("/lxc.payload.mail/system.slice/exim.service", "a"): ("mail", "mail", None),
    ("/", "kworker/3:1"): ("kworker", None, None),
    ("/", 'a"\n\udcff'): ('a"\\x0a\\xff', None, None),
}


@pytest.fixture
def store(tmp_path: Path) -> Store:
    return Store(tmp_path / "store")


@both_protocols
def test_labels_come_from_the_cgroup(store: Store, receiver: Receiver, kind: str) -> None:
    samples = [Taken(i, f"f{i}", comm, i + 1, group) for i, (group, comm) in enumerate(ORIGINS)]
    add_sealed(store, 0, samples)
    export_all(store.path, receiver.section(kind))
    labels = {row.stack: p.labels for p in receiver.profiles for row in p.rows}
    for i, origin in enumerate(ORIGINS.values()):
        found = tuple(labels[f"f{i}"].get(name) for name in LABELS[kind])
        assert found == (*origin, socket.gethostname(), "default")


@both_protocols
def test_the_operators_labels_win(store: Store, receiver: Receiver, kind: str) -> None:
    add_sealed(store, 0, [Taken(1, "main")])
    given = ["env=test", 'env = "a=b"', "service.name: shop", "rack.row=ü 7"]
    export_all(store.path, receiver.section(kind, "host = db1", *(f"label = {g}" for g in given)))
    (profile,) = receiver.profiles
    service, _, _, host, session = LABELS[kind]
    expected = {"env": "a=b", service: "shop", host: "db1", session: "default"}
    expected |= {"rack.row": "ü 7"} if kind == "otlp" else {"rack_row": "ü 7"}
    assert profile.labels == expected | ({} if kind == "otlp" else {"__name__": "process_cpu"})


def test_a_label_that_replaces_ours_gets_our_spelling(store: Store, receiver: Receiver) -> None:
    add_sealed(store, 0, [Taken(1, "main")])
    export_all(store.path, receiver.section("otlp", "label = service_name=shop"))
    assert receiver.profiles[0].labels["service.name"] == "shop"


@both_protocols
def test_hostile_names_stay_text(store: Store, receiver: Receiver, kind: str) -> None:
    """One string that is not UTF-8 would have the whole request refused."""
    shown = {
        "\udcff" * 240: "\\xff" * 240,
        "\x1b[2J\u202e": "\\x1b[2J\\xe2\\x80\\xae",
        "\udced\udca0\udc80é\udcc3": "\\xed\\xa0\\x80é\\xc3",
        '"},a={"': '"},a={"',
    }
    groups = [f"/system.slice/{name}.service" for name in shown]
    groups += [f"/lxc.payload.{name}" for name in shown]
    comms = [name[:15] for name in shown] * 2
    add_sealed(store, 0, [Taken(i, "f", comms[i], i + 1, g) for i, g in enumerate(groups)])
    export_all(store.path, receiver.section(kind))
    service, container = LABELS[kind][:2]
    texts = list(shown.values())
    assert [p.labels[service] for p in receiver.profiles] == texts * 2
    assert [p.labels.get(container) for p in receiver.profiles[4:]] == texts
    assert [p.rows[0].process for p in receiver.profiles[:4]] == ["\\xff" * 15, *texts[1:]]


@both_protocols
def test_each_event_is_a_type_of_its_own(store: Store, receiver: Receiver, kind: str) -> None:
    samples = steady(1, 4, "main;run") + steady(4, 6, "main;thinned", period=4 * 10**7)
    samples += steady(6, 8, "main;touch", event="page-faults", period=50)
    samples += [Taken(9, "main;wait", event="offcpu-time", period=ns) for ns in (5, 700)]
    samples += [Taken(10, "counted", event="context-switches")]
    events = ["cpu-clock", "page-faults", "offcpu-time", "context-switches"]
    add_sealed(store, 0, samples, events=events)
    export_all(store.path, receiver.section(kind))

    assert {request.path for request in receiver.requests} == {PATHS[kind]}
    assert {p.duration_ns for p in receiver.profiles} == {60 * NS}
    assert [p.start_ns - wall_ns(0) for p in receiver.profiles] == [0, 1, 2, 3]
    assert totals(receiver.profiles, "page_faults/count") == {"main;touch": 100}
    assert totals(receiver.profiles, "off_cpu/nanoseconds") == {"main;wait": 705}
    cpu = [p for p in receiver.profiles if p.period_type == "cpu/nanoseconds"]
    spent = {row.stack: row.values["samples/count"] * p.period for p in cpu for row in p.rows}
    assert spent == {"main;run": 3 * 10**7, "main;thinned": 8 * 10**7}
    names = [profile.labels.get("__name__") for profile in receiver.profiles]
    assert len(names) == 4
    assert kind == "otlp" or set(names) == {"process_cpu", "page_faults", "off_cpu"}


@both_protocols
@pytest.mark.parametrize(
    "event, sent, expected",
    [
        ("offcpu-time", "off_cpu/nanoseconds", {"main;wait": 700}),
        ("wall-time", "wall/nanoseconds", {"main;wait": 700, "main;run": 3 * 10**7}),
    ],
)
def test_one_event_or_wall_time_can_be_chosen(
    store: Store, receiver: Receiver, kind: str, event: str, sent: str, expected: dict[str, int]
) -> None:
    samples = steady(1, 4, "main;run") + [Taken(9, "main;wait", event="offcpu-time", period=700)]
    add_sealed(store, 0, samples, events=["cpu-clock", "offcpu-time"])
    add_sealed(store, 60, steady(61, 64, "main;without_waits"))
    export_all(store.path, receiver.section(kind, f"event = {event}"))
    assert len(receiver.profiles) == 1
    assert totals(receiver.profiles, sent) == expected


@pytest.mark.parametrize("limit", [8_000, 100_000])
@both_protocols
def test_requests_keep_to_the_limit(
    store: Store, receiver: Receiver, kind: str, limit: int
) -> None:
    chance = random.Random(limit)
    names = [f"fn {'x' * chance.randrange(200)}{i}é" for i in range(300)]
    samples = [
        Taken(
            i / 50,
            ";".join(chance.choices(names, k=chance.randrange(1, 12))),
            cgroup=f"/s{chance.randrange(30)}.service",
        )
        for i in range(1000)
    ]
    add_sealed(store, 0, samples)
    export_all(
        store.path, receiver.section(kind, f"max-request = {limit}", "label = a=" + "b" * 200)
    )
    assert receiver.samples == collections.Counter(taken.stack for taken in samples)
    sizes = [unpacked_size(request.path, request.body) for request in receiver.requests]
    assert limit / 4 < max(sizes) <= limit


def test_a_profile_keeps_to_pyroscopes_count(store: Store, receiver: Receiver) -> None:
    add_sealed(store, 0, [Taken(i / 400, f"a{i % 150};b{i // 150}") for i in range(16_100)])
    export_all(store.path, receiver.section("pyroscope", "max-request = 16M"))
    assert [len(profile.rows) for profile in receiver.profiles] == [16_000, 100]


@pytest.mark.root
@both_protocols
def test_a_live_session_arrives_as_top_shows_it(
    daemon: Daemon, receiver: Receiver, workload: Workload, kind: str
) -> None:
    with running_exportd(daemon.store, receiver.section(kind)) as exportd:
        with gated_shell(f"{workload('call_paths')} 0.2 >/dev/null") as (pid, go):
            for _ in range(2):
                daemon("start", "work", "-F", 999, "-p", pid)
                go()
                daemon("stop", "work")
        exportd.catch_up()
    assert_equals_top(receiver.samples, daemon.store)
    assert any("main;" in stack and "function_" in stack for stack in receiver.samples)


@pytest.mark.root
def test_a_large_table_of_names_is_read_from_its_file(
    tmp_path: Path, daemon: Daemon, receiver: Receiver
) -> None:
    """With names around the size of one read, and aliases to choose from."""
    hot = ["f" * length for length in (1, 511, 512, 513, 1024, 3000)]
    loop = "{ for (volatile long i = 0; i < 30000000; i++); }"
    lines = [f"void {'cold' * 50}{i}(void) {{}}" for i in range(1000)]
    lines += [f"void {name}(void) {loop}" for name in hot]
    lines += [f'void _{name}(void) __attribute__((alias("{name}")));' for name in hot]
    lines += [f"int main(void) {{ {'();'.join(hot)}(); }}"]
    run("gcc", "-xc", "-", "-o", tmp_path / "program", input="\n".join(lines))
    with gated_shell(str(tmp_path / "program")) as (pid, go):
        daemon("start", "work", "-F", 2000, "-p", pid)
        go()
        daemon("stop", "work")
    export_all(daemon.store, receiver.section())
    assert_equals_top(receiver.samples, daemon.store)
    assert set(hot) <= {stack.rpartition(";")[2] for stack in receiver.samples}


@pytest.mark.root
def test_jit_names_that_come_later_are_found(
    daemon: Daemon, receiver: Receiver, workload: Workload
) -> None:
    toy = [workload("toy_jit"), "append", 400, "first", "second", "third"]
    with running_exportd(daemon.store, receiver.section()) as exportd:
        with background(*toy, **PIPES) as jit:
            daemon("start", "work", "-F", 499, "-p", jit.pid)
            print(file=jit.stdin, flush=True)
            comm = Path(f"/proc/{jit.pid}/comm")
            wait_for(lambda: comm.read_text().strip() in ("second", "third"), "the second function")
            daemon("rotate", "work")
            assert jit.stdin
            jit.stdin.close()
            jit.wait()
            daemon("stop", "work", status=None)
        exportd.catch_up()
    assert_equals_top(receiver.samples, daemon.store)
    assert {"first", "third"} <= {stack.rpartition(";")[2] for stack in receiver.samples}
