"""The objects that we have yet to look up on GitHub: disputed, unlisted, missing or parked."""

import time
from collections.abc import Collection, Iterable, Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, func, select

from service import kinds, tasks
from service.db import bulk
from service.db.tables.sync import pending_lookups as table
from service.kinds import Fetch, Kind
from service.kinds.records import UNREADABLE_KEY, Ref
from service.store import rows
from service.tasks.names import REFETCH

NEXT_SWEEP = 1e15  # A parked row's due time, until a sweep brings it forward.


class Hint(StrEnum):
    UNLISTED = "unlisted"  # We hold it, and one witness says that GitHub does not.
    MISSING = "missing"  # GitHub counts it, and we may not hold it.


class PendingLookup(NamedTuple):
    """Something to look up on GitHub at or after `due_at`."""

    ref: Ref
    number: int | None
    due_at: float = 0
    hint: Hint | None = None
    parked: bool = False  # It is a poison row, with a dead letter.


def letter_subject(ref: Ref) -> str:
    """Names a parked row's dead letter."""
    return f"{ref.repository_id}:{ref}"


def load(connection: Connection, refs: Collection[Ref]) -> dict[Ref, PendingLookup]:
    return {ref: _from_row(ref, row) for ref, row in rows.find_about(connection, table, refs).items()}


def add(connection: Connection, lookups: Iterable[PendingLookup]) -> None:
    """Merge with those already pending: the earlier time stands, and no evidence is forgotten."""
    lookups = list(lookups)
    stored = load(connection, {new.ref for new in lookups})
    merged = dict(stored)
    for new in lookups:
        old = merged.get(new.ref, new)
        merged[new.ref] = PendingLookup(
            new.ref,
            new.number or old.number,
            min(new.due_at, old.due_at),
            new.hint or old.hint,
            new.parked or old.parked,
        )
    # Scheduling for the others again would end the refetch task's wait, for a burst or a rate limit, with each batch.
    save(connection, [lookup for ref, lookup in merged.items() if lookup != stored.get(ref)])


def save(connection: Connection, lookups: Collection[PendingLookup]) -> None:
    """Store these as they are, and have each repository's refetch task run when the first is due."""
    _write(connection, {lookup.ref: lookup for lookup in lookups}.values())
    _schedule_earliest(connection, lookups)


def drop(connection: Connection, refs: Collection[Ref]) -> None:
    if refs:
        statement = table.delete().where(*(column == bindparam(column.name) for column in table.primary_key))
        connection.execute(statement, [_identity(ref) for ref in refs])


def due(connection: Connection, repository_id: int, before: float, limit: int) -> list[PendingLookup]:
    """Those that have been due longest, all of one kind."""
    query = select(table).where(table.c.repository_id == repository_id, table.c.due_at <= before)
    found = _read(connection, query.order_by(table.c.due_at, table.c.kind).limit(limit))
    return [lookup for lookup in found if lookup.ref.kind is found[0].ref.kind]


def schedule_next(connection: Connection, repository_id: int) -> None:
    waiting = (table.c.repository_id == repository_id) & (table.c.due_at < NEXT_SWEEP)
    if (due_at := connection.scalar(select(func.min(table.c.due_at)).where(waiting))) is not None:
        tasks.schedule(connection, REFETCH, repository_id, repository_id=repository_id, due_at=due_at)


def wake(connection: Connection, repository_ids: Collection[int]) -> None:
    """Once a sweep: give parked rows another try, and revive any refetch task that has died."""
    now, within = time.time(), table.c.repository_id.in_(repository_ids)
    listed_whole = [kind.name for kind in kinds.LISTED if kind.fetch is Fetch.WHOLE]
    findable = (table.c.key != str(UNREADABLE_KEY)) | table.c.kind.in_(listed_whole)
    connection.execute(table.update().where(within, table.c.parked, findable).values(due_at=now))
    waiting = select(table.c.repository_id).where(within, table.c.due_at <= now).distinct()
    for repository_id in sorted(connection.scalars(waiting)):
        tasks.schedule(connection, REFETCH, repository_id, repository_id=repository_id)


def expected_counts(connection: Connection, kind: Kind, repository_ids: Collection[int]) -> dict[int, int]:
    """What GitHub's total should be in each repository, if every hint proves right."""
    counts = dict.fromkeys(repository_ids, 0)
    held = select(kind.scope, func.count()).where(kind.scope.in_(repository_ids)).group_by(kind.scope)
    counts.update((repository_id, count) for repository_id, count in connection.execute(held))
    chosen = table.c.repository_id.in_(repository_ids), table.c.kind == kind.name, table.c.hint.is_not(None)
    hinted = _read(connection, select(table).where(*chosen))
    stored = rows.load(connection, (lookup.ref for lookup in hinted))
    for ref, _, _, hint, _ in hinted:
        counts[ref.repository_id] += counts_as_present(ref in stored, hint) - (ref in stored)
    return counts


def counts_as_present(stored: bool, hint: str | None) -> bool:
    return hint != Hint.UNLISTED if stored else hint == Hint.MISSING


def _identity(ref: Ref) -> dict[str, object]:
    return {"repository_id": ref.repository_id, "kind": ref.kind.name, "key": ref.stored_key}


def _write(connection: Connection, lookups: Iterable[PendingLookup]) -> None:
    values = [
        _identity(x.ref) | {"number": x.number, "due_at": x.due_at, "hint": x.hint, "parked": x.parked} for x in lookups
    ]
    bulk.upsert(connection, table, bulk.column_names(table), values)


def _schedule_earliest(connection: Connection, lookups: Iterable[PendingLookup]) -> None:
    earliest: dict[int, float] = {}
    for lookup in lookups:
        earliest[lookup.ref.repository_id] = min(lookup.due_at, earliest.get(lookup.ref.repository_id, NEXT_SWEEP))
    for repository_id, due_at in sorted(earliest.items()):
        if due_at < NEXT_SWEEP:
            tasks.schedule(connection, REFETCH, repository_id, repository_id=repository_id, due_at=due_at)


def _read(connection: Connection, query: Any) -> list[PendingLookup]:
    return [
        _from_row(Ref.from_stored(kinds.BY_NAME[row["kind"]], row["repository_id"], row["key"]), row)
        for row in connection.execute(query).mappings()
    ]


def _from_row(ref: Ref, row: Mapping[Any, Any]) -> PendingLookup:
    return PendingLookup(ref, row["number"], row["due_at"], row["hint"] and Hint(row["hint"]), row["parked"])
