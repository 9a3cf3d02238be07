"""The stored payloads of deliveries: compressed, and erased or rewritten when the mirror loses text that they hold."""

import threading
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import zstandard
from sqlalchemy import Connection, LargeBinary, Row, bindparam, case, cast, select, text

from service.db import bulk
from service.db.tables.inbox import GIVEN_UP, deliveries

_HELD = deliveries.c.payload.is_not(None)
# "+ 0" keeps to the index of the few that were given up on, where a repository's own may be long.
_GIVEN_UP = select(deliveries.c.id, deliveries.c.repository_id, deliveries.c.subjects).where(
    text(GIVEN_UP), (deliveries.c.repository_id + 0).in_(bindparam("ids", expanding=True)), _HELD
)
_THREAD = ("repository_id", "number")
_QUOTING_ANYWHERE = select(deliveries.c.id).where(
    deliveries.c.repository_id == bindparam("repository"), deliveries.c.subjects.like(bindparam("mention")), _HELD
)
_REWRITE = (
    deliveries.update()
    .where(deliveries.c.id == bindparam("key"), deliveries.c.stale_at == bindparam("marked_at"))
    # A payload that was erased while it was being redacted stays erased.
    .values(payload=case((_HELD, cast(bindparam("packed"), LargeBinary))), subjects=bindparam("names"))
    .values(stale_at=bindparam("stays_stale_at"))
)


class _Zstandard(threading.local):
    """Setting one of these up costs as much as using it, and no two threads may share one."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_zstandard = _Zstandard()


def compress(body: bytes) -> bytes:
    return _zstandard.compress(body)


def decompress(payload: bytes) -> bytes:
    return _zstandard.decompress(payload)


def decompressed_size(payload: bytes | None) -> int:
    """As its header states it. 0 for one that is erased or damaged."""
    with suppress(zstandard.ZstdError):
        return max(zstandard.frame_content_size(payload), 0) if payload else 0
    return 0


class Mention(NamedTuple):
    repository_id: int
    number: int | None  # The thread whose deliveries may have this subject. None: any may.
    subject: str


class Redacted(NamedTuple):
    key: int  # The delivery's id.
    marked_at: float  # Its `stale_at` when it was read.
    packed: bytes | None
    names: str  # Its subjects.
    stays_stale_at: float | None


def erase(connection: Connection, ids: Collection[int]) -> None:
    if ids:
        connection.execute(deliveries.update().where(deliveries.c.id.in_(ids)).values(payload=None))


def erase_mentions(connection: Connection, repository_id: int, number: int | None, subjects: Collection[str]) -> None:
    """Blank every stored payload that holds the text of one of these deleted objects."""
    connection.execute(
        deliveries.update()
        .where(deliveries.c.repository_id == repository_id, deliveries.c.number == number)
        .where(deliveries.c.subjects.like(bindparam("mention")), _HELD)
        .values(payload=None),
        [{"mention": f"% {subject} %"} for subject in subjects],
    )


def subjects(names: Iterable[str]) -> str:
    return f" {' '.join(dict.fromkeys(names))} "


def given_up(connection: Connection, repository_ids: Collection[int]) -> Sequence[Row[Any, Any, Any]]:
    """The id, repository and subjects of each dead or dismissed delivery that still has its payload."""
    return connection.execute(_GIVEN_UP, {"ids": list(repository_ids)}).all() if repository_ids else []


def mark_stale(connection: Connection, ids: Collection[int]) -> None:
    now = time.time()
    bulk.update(connection, deliveries, ("id", "stale_at"), [{"id": each, "stale_at": now} for each in ids])


def quoting(connection: Connection, mentions: Sequence[Mention]) -> set[int]:
    """The ids of the deliveries that have one of these subjects."""
    wanted: dict[tuple[int, int | None], set[str]] = defaultdict(set)
    for each in mentions:
        wanted[each.repository_id, each.number].add(each.subject)
    threads = [thread for thread in wanted if thread[1] is not None]
    found = {
        row["id"]
        for row in bulk.find(connection, deliveries, _THREAD, threads, columns=("id", *_THREAD, "subjects"))
        if not wanted[row["repository_id"], row["number"]].isdisjoint((row["subjects"] or "").split())
    }
    for each in mentions:
        if each.number is None:
            anywhere = {"repository": each.repository_id, "mention": f"% {each.subject} %"}
            found.update(connection.scalars(_QUOTING_ANYWHERE, anywhere))
    return found


def rewrite(connection: Connection, redacted: Sequence[Redacted]) -> None:
    """A delivery that has been marked again since it was read is left for another try."""
    if redacted:
        connection.execute(_REWRITE, [each._asdict() for each in redacted])
