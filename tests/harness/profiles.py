# SPDX-License-Identifier: LGPL-2.1-or-later
"""Reads OTLP and Pyroscope requests by their field numbers, and checks the protocols' rules."""

import collections
import gzip
import uuid
from dataclasses import dataclass
from typing import Any, Iterable, Iterator

Fields = dict[int, list[Any]]
PATHS = {"otlp": "/v1development/profiles", "pyroscope": "/push.v1.PusherService/Push"}


@dataclass(frozen=True)
class Row:
    stack: str  # "outer;inner"
    values: dict[str, int]  # by "type/unit"
    process: str


@dataclass(frozen=True)
class Profile:
    labels: dict[str, str]
    id: str
    start_ns: int
    duration_ns: int
    period_type: str | None
    period: int
    rows: list[Row]


def varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def parse(data: bytes) -> Fields:
    fields: Fields = collections.defaultdict(list)
    at = 0
    while at < len(data):
        tag, at = varint(data, at)
        if tag & 7 == 1:
            value, at = int.from_bytes(data[at : at + 8], "little"), at + 8
        else:
            value, at = varint(data, at)
        if tag & 7 == 2:
            fields[tag >> 3].append(data[at : at + value])
            at += value
        else:
            fields[tag >> 3].append(value)
    assert at == len(data)
    return fields


def one(fields: Fields, number: int, default: Any = 0) -> Any:
    assert len(fields[number]) <= 1
    return fields[number][0] if fields[number] else default


def packed(fields: Fields, number: int) -> list[int]:
    data, at, values = one(fields, number, b""), 0, []
    while at < len(data):
        value, at = varint(data, at)
        values.append(value)
    return values


def each(fields: Fields, number: int) -> list[Fields]:
    return [parse(data) for data in fields[number]]


def type_name(strings: list[str], value_type: Fields) -> str:
    return f"{strings[one(value_type, 1)]}/{strings[one(value_type, 2)]}"


def distinct(pairs: Iterable[tuple[bytes, bytes]]) -> dict[str, str]:
    texts = [(name.decode(), value.decode()) for name, value in pairs]
    assert len(dict(texts)) == len(texts) <= 25
    return dict(texts)


def read_otlp(body: bytes) -> Iterator[Profile]:
    request = parse(gzip.decompress(body))
    tables = parse(one(request, 2))
    for number in 1, 2, 3, 5, 6, 7:
        assert tables[number][0] == b"" and len(set(tables[number])) == len(tables[number])
    assert each(tables, 4) == [{1: [bytes(16)], 2: [bytes(8)]}]
    strings = [text.decode() for text in tables[5]]
    functions = [strings[one(function, 1)] for function in each(tables, 3)]
    names = [functions[one(parse(one(place, 3, b"")), 1)] for place in each(tables, 2)]
    stacks = [";".join(names[i] for i in packed(s, 1)[::-1]) for s in each(tables, 7)]
    attributes = each(tables, 6)

    def row(sample: Fields, kind: str) -> Row:
        (value,), (index,) = packed(sample, 4), packed(sample, 2)
        assert strings[one(attributes[index], 1)] == "process.executable.name"
        process = one(parse(one(attributes[index], 2)), 1, b"").decode()
        return Row(stacks[one(sample, 1)], {kind: value}, process)

    for resource in each(request, 1):
        pairs = each(parse(one(resource, 1)), 1)
        profile = parse(one(parse(one(resource, 2)), 2))
        kind = type_name(strings, parse(one(profile, 1)))
        yield Profile(
            labels=distinct((one(pair, 1), one(parse(one(pair, 2)), 1)) for pair in pairs),
            id=str(uuid.UUID(bytes=one(profile, 7))),
            start_ns=one(profile, 3),
            duration_ns=one(profile, 4),
            period_type=type_name(strings, parse(one(profile, 5))) if profile[5] else None,
            period=one(profile, 6),
            rows=[row(sample, kind) for sample in each(profile, 2)],
        )


def pprof_rows(profile: Fields, strings: list[str]) -> Iterator[Row]:
    kinds = [type_name(strings, kind) for kind in each(profile, 1)]
    functions = {one(function, 1): strings[one(function, 2)] for function in each(profile, 5)}
    names = {one(place, 1): functions[one(parse(one(place, 4)), 1)] for place in each(profile, 4)}
    for sample in each(profile, 2):
        labels = {strings[one(label, 1)]: strings[one(label, 2)] for label in each(sample, 3)}
        stack = ";".join(names[place] for place in packed(sample, 1)[::-1])
        yield Row(stack, dict(zip(kinds, packed(sample, 2), strict=True)), labels["process"])


def read_push(body: bytes) -> Iterator[Profile]:
    for series in each(parse(body), 1):
        sample = parse(one(series, 2))
        profile = parse(gzip.decompress(one(sample, 1)))
        strings = [text.decode() for text in profile[6]]
        yield Profile(
            labels=distinct((one(pair, 1), one(pair, 2)) for pair in each(series, 1)),
            id=str(uuid.UUID(one(sample, 2).decode())),
            start_ns=one(profile, 9),
            duration_ns=one(profile, 10),
            period_type=type_name(strings, parse(one(profile, 11))),
            period=one(profile, 12),
            rows=list(pprof_rows(profile, strings)),
        )


def pprofs(push: bytes) -> list[bytes]:
    return [one(parse(one(series, 2)), 1) for series in each(parse(push), 1)]


def unpacked(path: str, body: bytes) -> bytes:
    """With all that is compressed in it replaced by its plain form."""
    if path.endswith(PATHS["otlp"]):
        return gzip.decompress(body)
    for part in pprofs(body):
        body = body.replace(part, gzip.decompress(part), 1)
    return body


def unpacked_size(path: str, body: bytes) -> int:
    return len(unpacked(path, body))


def read_request(path: str, body: bytes) -> list[Profile]:
    return list(read_otlp(body) if path.endswith(PATHS["otlp"]) else read_push(body))


def totals(profiles: Iterable[Profile], kind: str = "samples/count") -> collections.Counter[str]:
    """By stack."""
    sums: collections.Counter[str] = collections.Counter()
    for profile in profiles:
        for row in profile.rows:
            sums[row.stack] += row.values.get(kind, 0)
    return +sums
