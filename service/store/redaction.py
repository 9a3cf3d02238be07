"""Take out of stored payloads the text that has since been edited out or deleted on GitHub.

A delivery's `subjects` list the fields that its payload quotes. When one of those changes in the mirror, the delivery
is marked stale in the same transaction, and compared with the rows soon after. A quoted field goes only if the mirror
knows something at least as new, so replaying what is left ends in the same state.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec
from sqlalchemy import Connection, bindparam, select

from service.db.engine import Database, lock
from service.db.tables.inbox import deliveries
from service.errors import Malformed
from service.github import wire
from service.github.wire import Raw
from service.kinds.records import Ref
from service.store import merge, payloads, quotes, rows
from service.store.ingested import Ingested
from service.store.quotes import Quote
from service.tasks.runner import Run

EVERY_SECONDS = 60
#: An edit to a repository, label or milestone can concern any number of payloads. A webhook waits for this many.
PAYLOADS_PER_TRANSACTION = 20

_NEWLY_STALE = (
    select(*deliveries.c["id", "repository_id", "event", "subjects", "payload", "stale_at"])
    .where(deliveries.c.stale_at >= bindparam("since"))
    .limit(PAYLOADS_PER_TRANSACTION)
)


def mark_outdated(connection: Connection, result: Ingested, marked: Collection[int]) -> bool:
    """Mark the deliveries that this ingest may have outdated, but for those just `marked`. False if there are none."""
    ids = payloads.quoting(connection, _outdated(result)).union(_given_up_on(connection, result)).difference(marked)
    payloads.mark_stale(connection, ids)
    return bool(ids)


def may_be_outdated(quoted: Iterable[Quote], known: Mapping[Ref, merge.Row]) -> bool:
    """Whether a payload has text that the `known` rows lack. That is rare, so few new payloads need redacting."""
    return any(quote.ref not in known or quote.adds_to(known[quote.ref][quote.field]) for quote in quoted)


def redact_some(db: Database, *, since: float = 0) -> bool:
    """Redact one transaction's worth of the deliveries marked since then. False if there were none.

    The payloads are read and redacted before any lock is taken, so that webhooks wait only for them to be stored.
    """
    with db.read() as connection:
        found = connection.execute(_NEWLY_STALE, {"since": since}).all()
        redacted = _redact(connection, found)
    if found:
        with db.write(durable=False) as connection:  # If this commit is lost, they are still marked.
            lock(connection, {row.repository_id for row in found if row.repository_id})
            payloads.rewrite(connection, redacted)
    return bool(found)


def redact_all(run: Run) -> None:
    while redact_some(run.context.db):
        run.checkpoint()


def _outdated(result: Ingested) -> list[payloads.Mention]:
    """Each text field that has changed or gone. What belongs to no thread can be quoted in any of them."""
    found = []
    for ref, number in result.removed.items():
        found += _mentions(ref, number, ref.kind.prose)
    for ref, changed in result.written.items():
        if (edited := changed.intersection(ref.kind.prose)) and ref not in result.removed:
            number = ref.key if ref.kind.is_thread else result.rows[ref].get(ref.kind.number or "")
            found += _mentions(ref, number, edited)
    return found


def _mentions(ref: Ref, number: int | None, fields: Iterable[str]) -> list[payloads.Mention]:
    return [payloads.Mention(ref.repository_id, number, quotes.subject(ref, name)) for name in fields]


def _given_up_on(connection: Connection, result: Ingested) -> list[int]:
    """A delivery that was never applied may quote text that no row ever had, so any write to its objects counts."""
    written: dict[int, set[str]] = defaultdict(set)
    for ref in result.written:
        written[ref.repository_id].add(str(ref))
    return [
        delivery.id
        for delivery in payloads.given_up(connection, written)
        if any(each.partition(".")[0] in written[delivery.repository_id] for each in (delivery.subjects or "").split())
    ]


def _redact(connection: Connection, stored: Sequence[Any]) -> list[payloads.Redacted]:
    decoded = {row.id: _decoded(row.payload) for row in stored}
    quoted = {row.id: quotes.locate(row.event, decoded[row.id]) for row in stored}
    refs = {quote.ref for each in quoted.values() for quote, _ in each}
    known = rows.load(connection, refs)
    deleted = rows.load_tombstones(connection, refs - known.keys())
    rewritten = []
    for row in stored:
        payload, kept = decoded[row.id], []
        former = quotes.former_texts(payload)
        for change in former:
            del change["from"]
        for quote, holder in quoted[row.id]:
            if quote.ref in deleted or (quote.ref in known and _is_superseded(quote, known[quote.ref])):
                quote.remove_from(holder)
            else:
                kept.append(str(quote))
        changed = former or len(kept) < len(quoted[row.id])
        listed = (row.subjects or "").split()
        subjects = payloads.subjects([*(each for each in listed if "." not in each), *kept])
        # An edit made since the rows were read marks only the deliveries that list its field, so others are read again.
        stale_at = None if set(listed).issuperset(kept) else row.stale_at
        packed = payloads.compress(msgspec.json.encode(payload)) if changed else row.payload
        rewritten.append(payloads.Redacted(row.id, row.stale_at, packed, subjects, stale_at))
    return rewritten


def _decoded(packed: bytes | None) -> Raw:
    with suppress(Malformed):
        payload: Raw = wire.decode(payloads.decompress(packed), dict) if packed else {}
        return payload
    return {}


def _is_superseded(quote: Quote, row: merge.Row) -> bool:
    known_at = merge.known_as_of(row, quote.field)
    return known_at is not None and quote.adds_to(row[quote.field]) and not quote.is_newer_than(known_at)
