"""Apply one batch of deliveries to the mirror and record each one's outcome, with no call to GitHub.

A delivery that fails is isolated by halving its batch, so its neighbours land.
"""

import gc
import time
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import Connection

from service import tasks
from service.context import Context
from service.db import plans
from service.db.engine import UNAVAILABLE, lock
from service.errors import Malformed
from service.github import wire
from service.kinds import REPOSITORY
from service.kinds.reader import Memo
from service.kinds.records import Batch, Channel, Item, Record, Ref, Removal, Source, User
from service.logs import log
from service.store import payloads, quotes, redaction
from service.store.accounts import Policy
from service.store.ingested import Ingested
from service.store.quotes import Quote
from service.store.sink import sink
from service.tasks import dead_letters
from service.tasks.names import DISCOVER
from service.tasks.outcomes import MAX_ATTEMPTS, Dead, Retry, Terminal, after_failure
from service.webhooks import events, inbox
from service.webhooks.admission import Admission, Verdict
from service.webhooks.events import Event
from service.webhooks.inbox import Delivery, Status, Via


class Parsed(NamedTuple):
    delivery: Delivery
    event: Event
    quoted: Sequence[Quote] = ()
    has_former_text: bool = False


def apply_batch(context: Context, policy: Policy, deliveries: Sequence[Delivery]) -> int:
    """Returns how many it dealt with. Another drain has taken the rest since they were read."""
    memo: Memo = {}
    gc.disable()  # A batch's many records are in use until it ends, and a collection would scan them all in vain.
    try:
        return _apply_isolating(context, policy, [_parse(delivery, memo) for delivery in deliveries])
    finally:
        gc.enable()


def _parse(delivery: Delivery, memo: Memo) -> Parsed:
    if delivery.attempts > MAX_ATTEMPTS:
        fatal = Malformed("Its worker died on every attempt. Check the workers' memory.")
        return Parsed(delivery, Event(delivery.event, error=fatal))
    try:
        payload = wire.decode(delivery.body() or b"{}", dict)
    except Malformed as error:
        return Parsed(delivery, Event(delivery.event, error=error))
    event = events.parse(delivery.event, payload, memo=memo)
    quoted = [quote for quote, _ in quotes.locate(delivery.event, payload)]
    return Parsed(delivery, event, quoted, bool(quotes.former_texts(payload)))


def _apply_isolating(context: Context, policy: Policy, batch: list[Parsed]) -> int:
    try:
        return context.db.write_optimistically(lambda connection: _apply(context, connection, policy, batch))
    except UNAVAILABLE:
        raise
    except Exception as error:
        if len(batch) > 1:
            halves = batch[: len(batch) // 2], batch[len(batch) // 2 :]
            return sum(_apply_isolating(context, policy, half) for half in halves)
        log.exception("delivery raised", guid=batch[0].delivery.guid)
        with context.db.write() as connection:
            lock(connection, batch[0].event.readers)
            if held := inbox.hold(connection, [batch[0].delivery]):
                inbox.update(connection, [_failed(connection, batch[0], error)])
                payloads.mark_stale(connection, held)
        return len(held)


def _apply(context: Context, connection: Connection, policy: Policy, batch: list[Parsed]) -> int:
    mentioned = {repository_id for parsed in batch for repository_id in parsed.event.readers}
    plans.prefer_indexes(connection)
    lock(connection, mentioned)
    held = inbox.hold(connection, [parsed.delivery for parsed in batch])
    batch = [parsed for parsed in batch if parsed.delivery.id in held]
    admission = Admission(connection, policy, mentioned)
    judged = [(parsed, admission.judge(parsed.event)) for parsed in batch]
    # An earlier drain chose to keep these payloads, and a replay that is refused must not cost them.
    spared = {parsed.delivery.id for parsed, verdict in judged if verdict.refusal and held[parsed.delivery.id]}
    outcomes = [_outcome(connection, parsed, verdict) for parsed, verdict in judged]

    accepted = [(parsed, verdict.items) for parsed, verdict in judged if not verdict.refusal and not parsed.event.error]
    batches = [Batch(_source(parsed.delivery), items) for parsed, items in accepted]
    result = sink(context, connection, batches, file_deliveries=partial(_file, connection, batch, outcomes))
    unwanted = [parsed for parsed, verdict in judged if not verdict.keep_payload and parsed.delivery.id not in spared]
    unwanted += [parsed for parsed, items in accepted if result.deleted and _mentions_any(items, result.deleted)]
    payloads.erase(connection, [parsed.delivery.id for parsed in unwanted])
    retried = [parsed.delivery.guid for parsed, _ in accepted if parsed.delivery.source != Via.LIVE]
    dead_letters.resolve(connection, dead_letters.DELIVERY, retried)

    for parsed, _ in accepted:
        admission.note_access(parsed.event)
    for parsed in batch:
        admission.note_deletion(parsed.event, parsed.delivery)
    created = any(change.kind == REPOSITORY.name and change.action == "created" for change in result.changes)
    if created or any(admission.calls_for_discovery(parsed.event) for parsed in batch):
        tasks.schedule(connection, DISCOVER, hurry=True)
    return len(batch)


def _outcome(connection: Connection, parsed: Parsed, verdict: Verdict) -> dict[str, Any]:
    if verdict.refusal:
        unnamed = {} if verdict.repository_known else {"repository_id": None, "number": None}
        return _status_row(parsed, Status.IGNORED, verdict.refusal) | unnamed
    if parsed.event.error:
        return _failed(connection, parsed, Terminal(str(parsed.event.error)))
    return _status_row(parsed, Status.APPLIED)


def _file(connection: Connection, batch: list[Parsed], outcomes: list[dict[str, Any]], result: Ingested) -> set[int]:
    """Store the outcomes, marking as stale the deliveries that have text which the rows lack. Returns their ids."""
    now = time.time()
    stale = {
        parsed.delivery.id
        for parsed in batch
        if parsed.has_former_text or redaction.may_be_outdated(parsed.quoted, result.rows)
    }
    inbox.update(connection, [each | {"stale_at": now if each["id"] in stale else None} for each in outcomes])
    return stale


def _mentions_any(items: list[Item], refs: set[Ref]) -> bool:
    return any(not isinstance(item, User) and item.ref in refs for item in items)


def _source(delivery: Delivery) -> Source:
    return Source(Channel.WEBHOOK) if delivery.source == Via.LIVE else Source(Channel.REPLAY, delivery.received_at)


def _status_row(parsed: Parsed, status: Status, note: str | None = None) -> dict[str, Any]:
    delivery, event = parsed.delivery, parsed.event
    now = time.time()
    return {
        "id": delivery.id,
        "status": status.value,
        "note": note,
        "attempts": delivery.attempts or 1,
        "due_at": now,
        "finished_at": now,
        "action": event.action and event.action[:100],
        "repository_id": event.repository_id,
        "number": event.number,
        "subjects": payloads.subjects(map(str, (*_own(event.items), *parsed.quoted))),
    }


def _own(items: list[Item]) -> list[Ref]:
    own = (item for item in items if isinstance(item, Removal) or (isinstance(item, Record) and not item.embedded))
    return [item.ref for item in own]


def _failed(connection: Connection, parsed: Parsed, error: Exception) -> dict[str, Any]:
    delivery, event = parsed.delivery, parsed.event
    match after_failure(error, attempts=delivery.attempts or 1, now=time.time()):
        case Dead(reason):
            log.error("delivery is dead", guid=delivery.guid, error=reason)
            dead_letters.add(
                connection, dead_letters.DELIVERY, delivery.guid, reason, repository_id=event.repository_id
            )
            return _status_row(parsed, Status.DEAD, reason)
        case Retry(at, reason):
            return _status_row(parsed, Status.PENDING, reason) | {"due_at": at, "finished_at": None}
        case _:
            raise error
