"""Which repositories are left alone because their last sync or audit died. One fold, used by everyone."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, select

from service.db.tables.work import journal as facts
from service.db.types import iso
from service.work import journal

POISONING_KINDS = ("sync", "audit")


class Fact(NamedTuple):
    at: float
    outcome: str
    kind: str
    repository_id: int | None
    dead_letter_id: int | None


def fold(history: Iterable[Fact], *, now: float, window: float) -> dict[int, float]:
    """When each poisoned repository becomes free. `history` is in the order that it happened."""
    standing: dict[int, dict[int | None, float]] = {}
    for fact in history:
        if fact.repository_id is None or fact.kind not in POISONING_KINDS:
            continue
        letters = standing.setdefault(fact.repository_id, {})
        if fact.outcome == journal.DEAD:
            letters[fact.dead_letter_id] = fact.at
        elif fact.outcome == journal.COMPLETED:
            letters.clear()
        else:
            letters.pop(fact.dead_letter_id, None)
    free_at = {repository: max(letters.values()) + window for repository, letters in standing.items() if letters}
    return {repository: until for repository, until in free_at.items() if until > now}


def current(connection: Connection, window: float) -> dict[int, float]:
    """The fold as of now. Only repositories with a death inside the window can matter, so only they are read."""
    if not window:
        return {}
    now = time.time()
    recent = (facts.c.at > now - window) & facts.c.kind.in_(POISONING_KINDS)
    troubled = select(facts.c.repository_id).where(facts.c.outcome == journal.DEAD, recent)
    rows = connection.execute(
        select(*(facts.c[name] for name in Fact._fields))
        .where(recent, facts.c.repository_id.in_(troubled))
        .order_by(facts.c.id)
    )
    return fold((Fact(*row) for row in rows), now=now, window=window)


def advice(until: float) -> str:
    return (
        f"Syncs and audits of this repository wait until {iso(until)}, because one died. Webhooks still land. "
        "To end the wait, fix the cause and run `gapless dlq replay`, or run `gapless dlq dismiss`."
    )
