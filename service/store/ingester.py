"""The one way that GitHub's data gets into the mirror.

Webhooks, sweeps, audits and replays all come through `ingest`, inside their own transaction.
Repeats and reordering are harmless. What it cannot decide it returns as a pending lookup, for the
caller to store.
"""

from collections.abc import Sequence
from typing import TypeGuard

from sqlalchemy import Connection, exc

from service.db import plans
from service.db.engine import lock
from service.errors import describe
from service.kinds.records import AllChildren, Batch, Poison, Record, Ref, Removal, Source, Stale, User, listed
from service.store import changes, commits, feed_entries, search_index, sets, users
from service.store.ingested import Ingested
from service.store.pending_lookups import PendingLookup
from service.store.working_set import Step, WorkingSet, to_look_up

#: The database refused these particular values. Any other database error is nobody's poison.
REFUSED = (exc.DataError, exc.IntegrityError)


def ingest(connection: Connection, batches: Sequence[Batch], *, overlap: float) -> Ingested:
    """Merge the batches in order. A fetched row that the database refuses is returned, not raised."""
    placed = [item for batch in batches for item in batch.items if not isinstance(item, User)]
    lock(connection, (item.ref.repository_id for item in placed))
    plans.discard_outgrown(connection)
    result = Ingested(rejected=[item for item in placed if isinstance(item, Poison)])
    if all(batch.source.is_fetch for batch in batches):
        fetched_sets = [(source, each) for source, items in batches for each in items if _is_set(each)]
        sources = sets.sources(connection, fetched_sets)
        fetched_sets = [(sources[each.ref], each) for _, each in fetched_sets]
        _apply_isolating(connection, _steps(batches, sources), overlap, result)
        if fetched_sets:
            shown = listed(placed) | {poison.ref for poison in result.rejected}
            WorkingSet(connection, overlap).replace_sets(fetched_sets, shown, result)
    else:
        WorkingSet(connection, overlap).apply(_steps(batches, {}), result)
    seen = ((batch.source, item) for batch in batches for item in batch.items if isinstance(item, User))
    result.changes[:0] = users.store(connection, seen)
    stale = ((source, item) for source, items in batches for item in items if isinstance(item, Stale))
    result.lookups += [PendingLookup(item.ref, item.number, source.at) for source, item in stale]
    commits.follow(connection, batches, result, overlap)
    search_index.index_changes(connection, {item.ref.repository_id for item in placed})
    changes.append(connection, feed_entries.without_repeats(result.changes))
    return result


def _is_set(item: object) -> TypeGuard[AllChildren]:
    return isinstance(item, AllChildren) and item.ref.kind.is_set


def _steps(batches: Sequence[Batch], of_sets: dict[Ref, Source]) -> list[Step]:
    """In order. A record that several batches share is applied once."""
    steps: dict[int, Step] = {}
    for source, items in batches:
        for item in items:
            if isinstance(item, (Record, Removal)):
                its_own = of_sets.get(to_look_up(item.ref, item.number)) if of_sets else None
                steps.setdefault(id(item), (its_own or source, item))
    return list(steps.values())


def _apply_isolating(connection: Connection, steps: list[Step], overlap: float, result: Ingested) -> None:
    try:
        with connection.begin_nested():
            WorkingSet(connection, overlap).apply(steps, result)
    except REFUSED as error:
        item = steps[0][1]
        if len(steps) > 1:
            _apply_isolating(connection, steps[: len(steps) // 2], overlap, result)
            _apply_isolating(connection, steps[len(steps) // 2 :], overlap, result)
        elif isinstance(item, Record):
            ref = to_look_up(item.lookup, item.number)
            result.rejected.append(Poison(ref, item.number, describe(error), counted=not item.listed_as))
        else:
            raise
