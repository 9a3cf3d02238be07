"""Empty the inbox, a batch at a time.

A lease costs a transaction, so a drain takes one only for its first batch, for retries and check events, and once
another drain has taken something that it had read. Any other delivery that kills a drain is counted when a later
drain begins with it.
"""

import time
from collections.abc import Callable
from contextlib import suppress

from service.context import Context
from service.db.engine import UNAVAILABLE, Database
from service.store import accounts, redaction
from service.webhooks import inbox
from service.webhooks.batch import apply_batch
from service.webhooks.inbox import Delivery

BATCH_SIZE = 2000
#: Webhooks cannot be committed while a batch holds SQLite's one write lock, so its batches are shorter, and shortest
#: while any are arriving.
SQLITE_BATCH_SIZE, _SHORTEST_BATCH_SIZE = 400, 240
_LULL_SECONDS = 0.05

_BURST_SIZE = 20  # A batch of this many shows a burst.
_FULL_SIZE = 120  # In a burst on SQLite, the drain waits a little for this many.
_FILL_SECONDS, _FILL_STEP_SECONDS = 0.03, 0.007
_STAY_SECONDS = 3  # Other jobs of its queue, and the redaction of payloads, wait meanwhile.


def drain(context: Context, should_stop: Callable[[], bool] = lambda: False, *, idle_seconds: float = 0) -> int:
    """Work until the inbox is empty or `should_stop()`. Returns how many deliveries it took.

    For its first few seconds, it stays until the inbox has been empty for `idle_seconds`.
    """
    db, policy, began_at = context.db, accounts.policy(context), time.time()
    taken, has_rival = 0, False
    while policy and not should_stop():
        patience = idle_seconds if time.time() < began_at + _STAY_SECONDS else 0
        batch = _next_batch(db, leased=has_rival or not taken) if inbox.wait_for_due(db, patience) else []
        if not batch:
            # Payloads are redacted only now, so that no delivery waits.
            if taken and redaction.redact_some(db, since=began_at):
                idle_seconds = 0
                continue
            break
        try:
            applied = apply_batch(context, policy, batch)
        except UNAVAILABLE:
            with suppress(*UNAVAILABLE), db.write() as connection:
                inbox.hand_back(connection, batch)
            raise
        taken += applied
        has_rival |= applied < len(batch)
        if db.is_sqlite and applied >= _BURST_SIZE:
            _let_batch_fill(db)
    return taken


def _next_batch(db: Database, *, leased: bool) -> list[Delivery]:
    with db.read() as connection:
        limit = BATCH_SIZE
        if db.is_sqlite:
            limit = _SHORTEST_BATCH_SIZE if inbox.arrivals(connection, _LULL_SECONDS) else SQLITE_BATCH_SIZE
        if not leased and (batch := inbox.peek(connection, limit)):
            return batch
    with db.write(durable=False) as connection:
        return inbox.claim(connection, limit)


def _let_batch_fill(db: Database) -> None:
    """A full batch holds the write lock for less time for each delivery. The wait ends once no more arrive."""
    deadline, waiting = time.monotonic() + _FILL_SECONDS, -1
    while time.monotonic() < deadline:
        with db.read() as connection:
            before, waiting = waiting, inbox.count_pending(connection, _FULL_SIZE)
        if waiting in (before, _FULL_SIZE):
            return
        time.sleep(_FILL_STEP_SECONDS)
