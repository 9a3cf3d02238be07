"""The ingester's one caller. Rows, pending lookups, parked rows and erased payloads all commit together."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from sqlalchemy import Connection

from service import tasks
from service.context import Context
from service.kinds.records import Batch, Ref
from service.logs import log
from service.store import payloads, pending_lookups, redaction
from service.store.ingested import Ingested
from service.store.ingester import ingest
from service.store.pending_lookups import Hint, PendingLookup
from service.tasks import dead_letters
from service.tasks.names import REDACT


def sink(
    context: Context,
    connection: Connection,
    batches: Sequence[Batch],
    *,
    answered: Collection[Ref] = (),
    file_deliveries: Callable[[Ingested], Collection[int]] = lambda _: (),
) -> Ingested:
    """`answered` names the pending lookups that the batches were fetched for. They end unless raised anew.

    `file_deliveries` records what the batches' own payloads are about, so that a deletion among them erases those too.
    It returns the ids of those that it has marked as stale.
    """
    result = ingest(connection, batches, overlap=context.settings.gapless_overlap_seconds)
    marked = file_deliveries(result)
    rejected = {poison.ref for poison in result.rejected}
    held = pending_lookups.load(connection, {*result.landed, *result.removed, *answered, *rejected})
    closed = [lookup for ref, lookup in held.items() if ref not in rejected]
    pending_lookups.drop(connection, [lookup.ref for lookup in closed])
    dead_letters.resolve(
        connection, dead_letters.ROW, [pending_lookups.letter_subject(x.ref) for x in closed if x.parked]
    )

    # A fresh row may have come from a lagging replica, so it is looked up once more when it is no longer fresh.
    asked_at = min((batch.source.at for batch in batches), default=0)
    unsettled = [PendingLookup(x.ref, x.number, at) for x in closed if (at := result.landed.get(x.ref, 0)) > asked_at]
    pending_lookups.add(connection, [*unsettled, *result.lookups])
    _park(connection, result, held)
    _erase_payloads(connection, result)
    if redaction.mark_outdated(connection, result, marked) and any(batch.source.is_fetch for batch in batches):
        tasks.schedule(connection, REDACT)  # After webhooks, the drain does it.
    return result


def _park(connection: Connection, result: Ingested, held: dict[Ref, PendingLookup]) -> None:
    parked = {}
    for poison in result.rejected:
        ref, subject = poison.ref, pending_lookups.letter_subject(poison.ref)
        hint = Hint.MISSING if poison.counted else None
        parked[ref] = PendingLookup(ref, poison.number, pending_lookups.NEXT_SWEEP, hint, parked=True)
        log.warning("row is parked", row=subject, error=poison.error)
        if ref in held and held[ref].parked:  # If its letter was dismissed, it stays dismissed.
            dead_letters.note_failure(connection, dead_letters.ROW, subject, poison.error)
        else:
            dead_letters.add(connection, dead_letters.ROW, subject, poison.error, repository_id=ref.repository_id)
    pending_lookups.save(connection, parked.values())


def _erase_payloads(connection: Connection, result: Ingested) -> None:
    threads: dict[tuple[int, int | None], list[Ref]] = defaultdict(list)
    for ref, number in result.removed.items():
        if ref.kind.prose:
            threads[ref.repository_id, number].append(ref)
    for (repository_id, number), refs in threads.items():
        # Every payload about a child also holds its parent, so a parent's removal covers the thread.
        parents = [ref for ref in refs if not ref.kind.parents]
        payloads.erase_mentions(connection, repository_id, number, [str(ref) for ref in parents or refs])
