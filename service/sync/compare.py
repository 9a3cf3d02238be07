"""Name the differences between a page from GitHub and the mirror. Reads only."""

from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import Connection, select

from service.db.tables.mirror import users
from service.github.page import Page
from service.mirror import rows
from service.mirror.kinds import NOT_IN_WEBHOOKS, UNCOMPARED
from service.mirror.merge import Row, fresh_until, recently_heard, same
from service.mirror.records import Channel, Poison, Record, Removal, Source, User


class Problem(StrEnum):
    MISSING = "missing"
    EXTRA = "extra"
    ALTERED = "altered"
    UNREADABLE = "unreadable"


class Difference(NamedTuple):
    problem: str | None  # None: it matches.
    fields: tuple[str, ...] = ()


def compare(connection: Connection, page: Page, overlap: float) -> dict[tuple[str, int], Difference]:
    """An entry, by kind name and key, for everything that the page speaks of."""
    source = page.batch(Channel.LISTING).source
    own = [
        item for item in page.items if not isinstance(item, User) and not (isinstance(item, Record) and item.embedded)
    ]
    stored = rows.load(connection, (item.ref for item in own))
    buried = rows.load_tombstones(connection, (item.ref for item in own if item.ref not in stored))
    found = _compare_users(connection, page)
    for item in own:
        row = stored.get(item.ref)
        if isinstance(item, Poison):
            difference = Difference(Problem.UNREADABLE, (item.error,))
        elif isinstance(item, Removal):
            difference = Difference(Problem.EXTRA if row else None)
        elif row:
            difference = _compare_row(row, item, source, overlap)
        else:  # A lagging list may still show what GitHub has told us is deleted.
            lagging = (
                (tombstone := buried.get(item.ref)) and tombstone.certain and tombstone.buried_at + overlap > source.at
            )
            difference = Difference(None if lagging else Problem.MISSING)
        found[item.ref.kind.name, item.ref.key] = difference
    return found


def _compare_row(row: Row, record: Record, source: Source, overlap: float) -> Difference:
    fresh = fresh_until(row, overlap, source.skew) > source.at
    if fresh and record.version and record.version < row["mirror_version"] and recently_heard(row, source, overlap):
        return Difference(None)  # A webhook is ahead of this replica.
    ignored = UNCOMPARED
    if recently_heard(row, source, overlap):
        ignored = record.ref.kind.quiet
        if (record.version or 0) <= row["mirror_version"]:  # We have this very change, less what its webhook left out.
            ignored |= NOT_IN_WEBHOOKS & (row["mirror_lagging"] or {}).keys()
    fields = tuple(name for name, value in record.fields.items() if name not in ignored and not same(row[name], value))
    return Difference(Problem.ALTERED if fields else None, fields)


def _compare_users(connection: Connection, page: Page) -> dict[tuple[str, int], Difference]:
    logins = {item.id: item.fields.get("login") for item in page.items if isinstance(item, User)}
    ours = {
        row.id: row.login for row in connection.execute(select(users.c.id, users.c.login).where(users.c.id.in_(logins)))
    }
    return {
        ("user", user_id): Difference(Problem.ALTERED, ("login",)) if user_id in ours else Difference(Problem.MISSING)
        for user_id, login in logins.items()
        if user_id not in ours or ours[user_id] != login
    }
