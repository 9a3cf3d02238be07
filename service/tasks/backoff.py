"""Which repositories are left alone for a while because their last sync or audit died."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from service.context import Context
from service.db.tables.tasks import journal as table
from service.db.types import iso
from service.errors import Wait
from service.tasks import journal

KINDS = ("sync", "audit")


class Entry(NamedTuple):
    at: float
    outcome: str
    kind: str
    repository_id: int | None
    dead_letter_id: int | None


def fold(history: Iterable[Entry], *, now: float, window: float) -> dict[int, float]:
    """When each repository's backoff ends. `history` is in the order that it happened."""
    deaths: dict[int, dict[int | None, float]] = {}
    for entry in history:
        if entry.repository_id is None or entry.kind not in KINDS:
            continue
        letters = deaths.setdefault(entry.repository_id, {})
        if entry.outcome == journal.DEAD:
            letters[entry.dead_letter_id] = entry.at
        elif entry.outcome == journal.COMPLETED:
            letters.clear()
        else:
            letters.pop(entry.dead_letter_id, None)
    free_at = {repository: max(letters.values()) + window for repository, letters in deaths.items() if letters}
    return {repository: until for repository, until in free_at.items() if until > now}


def current(connection: Connection, window: float) -> dict[int, float]:
    """`fold` of the journal as it is now.

    Only a repository with a death inside the window can matter, and only from its last completion on.
    So no more than that is read, however long the journal is.
    """
    if not window:
        return {}
    now = time.time()
    start, later = now - window, table.alias()
    troubled = select(table.c.repository_id).where(table.c.outcome == journal.DEAD, table.c.at > start)
    each = troubled.where(table.c.kind.in_(KINDS)).distinct().subquery()
    completions = select(later.c.at).where(
        later.c.repository_id == each.c.repository_id,
        later.c.at > start,
        later.c.outcome.not_in([journal.DEAD, journal.DISMISSED, journal.REPLAYED]),  # Keeps to the repository's index.
        later.c.kind.in_(KINDS),
    )
    last = completions.order_by(later.c.at.desc()).limit(1).correlate(each).scalar_subquery()
    bounds = select(each.c.repository_id, func.coalesce(last, start).label("since")).cte().prefix_with("MATERIALIZED")
    relevant = (table.c.repository_id == bounds.c.repository_id) & (table.c.at >= bounds.c.since)
    query = select(*table.c[Entry._fields], table.c.id).join_from(bounds, table, relevant)
    rows = sorted(connection.execute(query), key=lambda row: row.id)
    return fold((Entry(*row[:-1]) for row in rows), now=now, window=window)


def require_clear(context: Context, repository_id: int | None) -> None:
    """Raises `Wait` while the repository is backing off."""
    with context.db.read() as connection:
        until = current(connection, context.settings.gapless_backoff_seconds).get(repository_id or 0)
    if until:
        raise Wait(advice(until), until=until)


def advice(until: float) -> str:
    return (
        f"Syncs and audits of this repository wait until {iso(until)}, because one died. Webhooks still land. "
        "To end the wait, fix the cause and run `gapless dlq replay`, or run `gapless dlq dismiss`."
    )
