"""The change feed: what changed, in commit order, and never any text.

Entries are appended as a transaction's last step under one lock, so a reader that has seen
sequence number N can never later find a smaller one that it missed.
"""

import time
from collections.abc import Sequence
from enum import StrEnum

import msgspec
from sqlalchemy import Connection

from service.db.engine import Lock, before_commit, lock
from service.db.tables.changes import changes


class Origin(StrEnum):
    WEBHOOK = "webhook"
    SWEEP = "sweep"  # The backstop caught it.
    BACKFILL = "backfill"  # History, or fields that were not known before: never news.
    ADMIN = "admin"


class Change(msgspec.Struct, kw_only=True):
    repository_id: int | None
    kind: str
    action: str  # created, updated, deleted; for a repository also purged
    origin: Origin
    id: int | None = None
    number: int | None = None  # Of the issue, pull request or discussion that it is or belongs to.
    fields: list[str] | None = None
    old_state: str | None = None
    new_state: str | None = None
    request_id: str | None = None


def append(connection: Connection, entries: Sequence[Change]) -> None:
    """Add entries when the surrounding `Database.write()` commits."""

    def write() -> None:
        lock(connection, [Lock.FEED])
        now = time.time()
        connection.execute(changes.insert(), [{**msgspec.structs.asdict(entry), "at": now} for entry in entries])

    if entries:
        before_commit(connection, write)
