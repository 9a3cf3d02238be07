"""Apply the inbox to the mirror, a batch at a time, with no call to GitHub.

A delivery that fails is isolated by halving its batch, so its neighbours land.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import structlog
from sqlalchemy import Connection

from service.context import Context
from service.db.engine import UNAVAILABLE, lock
from service.db.tables.mirror import repositories as repositories_table
from service.github import events, installations, wire
from service.github.events import Event
from service.mirror import repositories
from service.mirror.kinds import REPOSITORY
from service.mirror.records import Batch, Channel, Item, Malformed, Record, Removal, Source, User
from service.mirror.repositories import Repository, State
from service.sync import DISCOVER, accounts
from service.sync.accounts import Policy
from service.sync.sink import sink
from service.work import dead_letters, inbox, tasks
from service.work.inbox import Delivery, Status, Via
from service.work.outcomes import MAX_ATTEMPTS, Dead, Retry, Terminal, after_failure

#: Webhooks cannot be committed while a batch holds SQLite's one write lock, so its batches are short.
SQLITE_BATCH_SIZE = 100
BATCH_SIZE = 300
GATHER_SECONDS = 0.03

log = structlog.get_logger()


class Parsed(NamedTuple):
    delivery: Delivery
    event: Event


def drain(context: Context, should_stop: Callable[[], bool] = lambda: False) -> int:
    """Work until the inbox is empty or `should_stop()`. Returns how many deliveries it took."""
    policy, taken = accounts.policy(context), 0
    size = SQLITE_BATCH_SIZE if context.db.is_sqlite else BATCH_SIZE
    while policy and not should_stop():
        with context.db.write(durable=False) as connection:
            claimed = inbox.claim(connection, size)
        if not claimed:
            break
        memo: events.Memo = {}
        try:
            _apply_isolating(context, policy, [Parsed(delivery, _parse(delivery, memo)) for delivery in claimed])
        except UNAVAILABLE:
            with suppress(*UNAVAILABLE), context.db.write() as connection:
                inbox.hand_back(connection, claimed)
            raise
        taken += len(claimed)
        if 1 < len(claimed) < size and taken > len(claimed):
            time.sleep(GATHER_SECONDS)  # They keep coming, and a batch costs far less per delivery than a trickle.
    return taken


def _parse(delivery: Delivery, memo: events.Memo) -> Event:
    if delivery.attempts > MAX_ATTEMPTS:
        return Event(delivery.event, error=Malformed("Its worker died on every attempt. Check the workers' memory."))
    try:
        return events.parse(delivery.event, wire.decode(delivery.body() or b"{}", dict), memo=memo)
    except Malformed as error:
        return Event(delivery.event, error=error)


def _apply_isolating(context: Context, policy: Policy, batch: list[Parsed]) -> None:
    try:
        with context.db.write() as connection:
            _apply(context, connection, policy, batch)
    except UNAVAILABLE:
        raise
    except Exception as error:
        if len(batch) > 1:
            _apply_isolating(context, policy, batch[: len(batch) // 2])
            _apply_isolating(context, policy, batch[len(batch) // 2 :])
            return
        log.exception("delivery raised", guid=batch[0].delivery.guid)
        with context.db.write() as connection:
            inbox.update(connection, [_failed(connection, batch[0], error)])


def _apply(context: Context, connection: Connection, policy: Policy, batch: list[Parsed]) -> None:
    mentioned = {repository_id for _, event in batch for repository_id in event.readers}
    lock(connection, mentioned)
    known = {
        repository.id: repository
        for repository in repositories.where(connection, repositories_table.c.id.in_(mentioned))
    }
    marks, accepted, batches, ignored = [], [], [], []
    for parsed in batch:
        delivery, event = parsed
        refusals = {repository_id: _refusal(policy, event, repository_id, known) for repository_id in event.readers}
        items = [item for each, reader in event.readers.items() if not refusals[each] for item in reader.items]
        if reason := _reason_to_ignore(policy, event, refusals):
            marks.append(_mark(parsed, Status.IGNORED, reason) | {"repository_id": None, "number": None})
            ignored.append(delivery.id)
        elif event.error:
            marks.append(_failed(connection, parsed, Terminal(str(event.error))))
        else:
            marks.append(_mark(parsed, Status.APPLIED))
            accepted.append(parsed)
            batches.append(Batch(_source(delivery), items))
            if len(event.readers) > 1 and any(refusals.values()):
                ignored.append(delivery.id)
    inbox.update(connection, marks)  # First, so that a deletion later in this batch finds these payloads.
    result = sink(context, connection, batches)
    for (delivery, _), (_, items) in zip(accepted, batches, strict=True) if result.buried else ():
        if any(not isinstance(item, User) and item.ref in result.buried for item in items):
            ignored.append(delivery.id)
    inbox.erase(connection, ignored)
    assigned: set[int] = set()
    retried = [delivery.guid for delivery, _ in accepted if delivery.source != Via.LIVE]
    dead_letters.resolve(connection, dead_letters.DELIVERY, retried)
    for delivery, event in accepted:
        if delivery.source == Via.LIVE and event.action == "deleted":
            _end_access(connection, event)
        elif event.installation_id and (new := event.readers.keys() - known.keys() - assigned):
            repositories.assign(connection, new, event.installation_id)
            assigned |= new
    created = any(change.kind == REPOSITORY.name and change.action == "created" for change in result.changes)
    if created or any(_bears_on_access(policy, event, known) for _, event in batch):
        tasks.ask(connection, DISCOVER, hurry=True)


def _refusal(policy: Policy, event: Event, repository_id: int, known: dict[int, Repository]) -> str | None:
    stored, name = known.get(repository_id), event.names.get(repository_id)
    if stored and stored.mirror_state == State.DISABLED:
        return "The repository is disabled."
    if name and event.account and not policy.allows_repository(name, event.account, known=stored is not None):
        return "The account is not in GAPLESS_ACCOUNTS."
    return None


def _reason_to_ignore(policy: Policy, event: Event, refusals: dict[int, str | None]) -> str | None:
    if event.account is None:
        return None if event.error else "It names no repository, or is not an event that we use."
    if event.name in events.INSTALLATION_EVENTS:
        return None if policy.allows(event.account) else "The account is not in GAPLESS_ACCOUNTS."
    return next(iter(refusals.values()), None) if all(refusals.values()) else None


def _bears_on_access(policy: Policy, event: Event, known: dict[int, Repository]) -> bool:
    if event.name in events.INSTALLATION_EVENTS:
        return event.name == "installation_target" or bool(event.account and policy.allows(event.account))
    stored = known.get(event.repository_id or 0)
    moved = event.name == "repository" and event.action in ("deleted", "transferred", "created")
    return moved and stored is not None


def _end_access(connection: Connection, event: Event) -> None:
    """A deletion needs no second opinion from discovery."""
    if event.name == "repository" and event.repository_id:
        repositories.freeze(connection, [event.repository_id], "It was deleted on GitHub.")
    elif event.name == "installation" and event.installation_id:
        installations.mark_deleted(connection, event.installation_id)
        covered = repositories.where(connection, repositories_table.c.mirror_installation_id == event.installation_id)
        repositories.freeze(connection, [repository.id for repository in covered], "The App was uninstalled.")


def _source(delivery: Delivery) -> Source:
    return Source(Channel.WEBHOOK) if delivery.source == Via.LIVE else Source(Channel.REPLAY, delivery.received_at)


def _mark(parsed: Parsed, status: Status, note: str | None = None) -> dict[str, Any]:
    delivery, event = parsed
    now = time.time()
    return {
        "id": delivery.id,
        "status": status.value,
        "note": note,
        "due_at": now,
        "finished_at": now,
        "action": event.action and event.action[:100],
        "repository_id": event.repository_id,
        "number": event.number,
        "subjects": _subjects(event.items),
    }


def _subjects(items: list[Item]) -> str:
    own = (item for item in items if isinstance(item, Removal) or (isinstance(item, Record) and not item.embedded))
    return f" {' '.join(str(item.ref) for item in own)} "


def _failed(connection: Connection, parsed: Parsed, error: Exception) -> dict[str, Any]:
    delivery, event = parsed
    match after_failure(error, attempts=delivery.attempts, now=time.time()):
        case Dead(reason):
            log.error("delivery is dead", guid=delivery.guid, error=reason)
            dead_letters.bury(
                connection, dead_letters.DELIVERY, delivery.guid, reason, repository_id=event.repository_id
            )
            return _mark(parsed, Status.DEAD, reason)
        case Retry(at, reason):
            return _mark(parsed, Status.PENDING, reason) | {"due_at": at, "finished_at": None}
        case _:
            raise error
