"""Webhook deliveries, kept from before we acknowledge them until they are pruned."""

import time
from bisect import bisect
from collections.abc import Collection, Sequence
from enum import StrEnum
from itertools import accumulate
from typing import Any, NamedTuple

from sqlalchemy import Connection, Executable, bindparam, func, select, text

from service.db import bulk
from service.db.engine import Database, lock
from service.db.pipeline import BINARY
from service.db.tables.inbox import PENDING_FIRST, deliveries
from service.store.payloads import compress, decompress, decompressed_size
from service.webhooks.events import CHECK_EVENTS

LEASE_SECONDS = 30
CLAIM_BYTES = 24 * 1024 * 1024  # Of payloads, unless one alone is larger. A drain holds several copies of their text.
PAYLOAD_DAYS = 7
GUID_DAYS = 14
_POLL_SECONDS = 0.003

# Spelt out, because neither database uses a partial index for a bound parameter.
IS_PENDING: Any = text("status = 'pending'")


class Status(StrEnum):
    PENDING = "pending"
    APPLIED = "applied"
    IGNORED = "ignored"
    DEAD = "dead"
    DISMISSED = "dismissed"


class Via(StrEnum):
    LIVE = "live"
    PULLED = "pulled"  # From the App's delivery log.
    REPLAYED = "replayed"


class Delivery(NamedTuple):
    id: int
    guid: str
    event: str
    source: str
    received_at: float
    attempts: int  # A lease counts its attempt at once, so this is 0 only for a first attempt with no lease.
    payload: bytes | None

    def body(self) -> bytes | None:
        return None if self.payload is None else decompress(self.payload)


_DUE = select(deliveries.c.id).where(deliveries.c.due_at <= bindparam("now"), IS_PENDING)
_ANY_DUE = select(_DUE.exists())
_FIRST_DUE = _DUE.add_columns(deliveries.c.low_priority).order_by(deliveries.c.id).limit(bindparam("limit")).subquery()
_CHECK_EVENTS_AMONG_FIRST = select(func.count(_FIRST_DUE.c.low_priority))
_SOME_PENDING = select(deliveries.c.id).where(IS_PENDING).limit(bindparam("limit")).subquery()
_COUNT_PENDING = select(func.count()).select_from(_SOME_PENDING)
_RECEIVED_SINCE = select(func.count()).where(deliveries.c.received_at.between(bindparam("since"), bindparam("now")))
_OLDEST_DUE = (
    select(*deliveries.c[Delivery._fields])
    .where(deliveries.c.due_at <= bindparam("now"))
    .order_by(deliveries.c.id)
    .limit(bindparam("limit"))
    .execution_options(**BINARY)
)
_BY_PRIORITY = (
    _OLDEST_DUE.where(text(PENDING_FIRST)),
    _OLDEST_DUE.where(IS_PENDING, deliveries.c.low_priority.is_not(None)),
)
_LOCKING_BY_PRIORITY = tuple(query.with_for_update(skip_locked=True) for query in _BY_PRIORITY)


def entry(guid: str, event: str, body: bytes, *, via: Via = Via.LIVE, sent_at: float | None = None) -> dict[str, Any]:
    """A row for `add`. It compresses, so call it before taking the write lock."""
    now = time.time()
    return {
        "guid": guid,
        "event": event,
        "source": via.value,
        "received_at": now if sent_at is None else sent_at,
        "status": Status.PENDING.value,
        "due_at": now,
        "payload": compress(body),
        "low_priority": event in CHECK_EVENTS or None,
    }


def add(connection: Connection, entries: Sequence[dict[str, Any]]) -> None:
    """Store deliveries. A GUID that we already hold is a repeat and is dropped."""
    bulk.insert_new(connection, deliveries, "guid", entries)


def known(connection: Connection, guids: Collection[str]) -> set[str]:
    return set(connection.scalars(select(deliveries.c.guid).where(deliveries.c.guid.in_(guids))))


def has_due(connection: Connection) -> bool:
    return bool(connection.scalar(_ANY_DUE, {"now": time.time()}))


def count_pending(connection: Connection, most: int) -> int:
    return connection.scalar(_COUNT_PENDING, {"limit": most}) or 0


def has_pending(connection: Connection) -> bool:
    """Also while a drain is applying it."""
    return bool(connection.scalar(_ANY_DUE, {"now": time.time() + LEASE_SECONDS}))


def wait_for_due(db: Database, seconds: float) -> bool:
    """False if no delivery falls due in that time."""
    deadline = time.monotonic() + seconds
    while True:
        with db.read() as connection:
            is_due = has_due(connection)
        if is_due or time.monotonic() >= deadline:
            return is_due
        time.sleep(_POLL_SECONDS)


def arrivals(connection: Connection, seconds: float) -> int:
    """How many deliveries have arrived in the last `seconds`."""
    now = time.time()
    return connection.scalar(_RECEIVED_SINCE, {"since": now - seconds, "now": now}) or 0


def claim(connection: Connection, limit: int) -> list[Delivery]:
    """Lease the next batch and count the attempt, so that no other drain takes it and a crash is remembered."""
    lock(connection, [])  # On SQLite, a drain that has read these without a lease then finds out before it writes.
    batch = _next_batch(connection, _LOCKING_BY_PRIORITY, limit)
    claimed, until = [each._replace(attempts=each.attempts + 1) for each in batch], time.time() + LEASE_SECONDS
    update(connection, [{"id": each.id, "attempts": each.attempts, "due_at": until} for each in claimed])
    return claimed


def peek(connection: Connection, limit: int) -> list[Delivery]:
    """The next batch, with no lease. Empty if it needs one, because a crash would otherwise never be counted.

    That is so for a retry. It is also so for check events, since newer deliveries would be ahead of them next time.
    """
    if connection.scalar(_CHECK_EVENTS_AMONG_FIRST, {"now": time.time(), "limit": limit}):
        return []
    return [each for each in _next_batch(connection, _BY_PRIORITY[:1], limit) if not each.attempts]


def _next_batch(connection: Connection, queries: Sequence[Executable], limit: int) -> list[Delivery]:
    """The oldest due deliveries. Check events get the room that the others leave.

    One that has been tried before comes alone: if it kills its worker, it takes no neighbour along.
    """
    now = time.time()
    due: list[Delivery] = []
    for query in queries:
        if room := limit - len(due):
            due += [Delivery(*row) for row in connection.execute(query, {"now": now, "limit": room}).all()]
    batch = due[:1] if due and due[0].attempts else [each for each in due if not each.attempts]
    sizes = list(accumulate(decompressed_size(each.payload) for each in batch))
    return batch[: max(bisect(sizes, CLAIM_BYTES), 1)]


def hold(connection: Connection, batch: Sequence[Delivery]) -> dict[int, bool]:
    """Those that no other drain has taken since they were read. None can until this transaction ends.

    By id, whether an earlier drain has filed it under a repository.
    """
    by, keys = ("id", "attempts", "status"), [(each.id, each.attempts, Status.PENDING) for each in batch]
    held = bulk.find(connection, deliveries, by, keys, columns=("id", "repository_id"), locking=True)
    return {row["id"]: row["repository_id"] is not None for row in held}


def hand_back(connection: Connection, claimed: Sequence[Delivery]) -> None:
    """Undo a claim that failed through no fault of these deliveries."""
    connection.execute(
        deliveries.update()
        .where(deliveries.c.id.in_([each.id for each in claimed if each.attempts]), IS_PENDING)
        .values(due_at=time.time() + 1, attempts=deliveries.c.attempts - 1)
    )


def update(connection: Connection, changes: Sequence[dict[str, Any]]) -> None:
    """Each dict has `id` and the same columns to set."""
    if changes:
        bulk.update(connection, deliveries, tuple(changes[0]), changes)
