"""`index.json`: one line for each release and item, to suit grep and diff."""

from collections.abc import Iterable
from typing import Any

import msgspec

from service.archive.standing import Standing

_json = msgspec.json.Encoder().encode


class Item(msgspec.Struct, gc=False):
    kind: str
    number: int
    title: str | None
    state: str | None
    labels: tuple[str, ...]
    next_release: str | None
    completed: bool
    path: str


class _Index(msgspec.Struct):
    items: list[Item]


def encode(standing: Standing, releases: Iterable[tuple[str, dict[str, Any]]], items: Iterable[Item]) -> bytes:
    """`releases` are each one's path and front matter."""
    about = {
        "repository": standing.repository.full_name,
        "mirror_state": standing.repository.mirror_state,
        "complete": not standing.warnings,
        "warnings": standing.warnings,
    }
    shown = ("tag", "name", "published_at", "prerelease")
    listed = ({key: facts[key] for key in shown} | {"path": path} for path, facts in releases)
    return b'%s,\n"releases":[\n%s\n],\n"items":[\n%s\n]}\n' % (_json(about)[:-1], _lines(listed), _lines(items))


def items_in(data: bytes) -> list[Item]:
    return msgspec.json.decode(data, type=_Index).items


def _lines(values: Iterable[object]) -> bytes:
    return b",\n".join(map(_json, values))
