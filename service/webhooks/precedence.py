"""Let webhooks go ahead of the sweep's and the audit's long transactions.

Those hold SQLite's one write lock. On PostgreSQL they hold the feed's lock, and fill the log that commits wait for.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from service.db.engine import Database
from service.webhooks import inbox

_RECENT_SECONDS = 1
_PAUSE_SECONDS = 0.003  # A writer that waits for the lock looks every millisecond, if a processor is free.
_MOST_PAUSES = 10
_CLEAR_LOOKS = 2  # In a row. One alone may get ahead of a delivery that is still waiting for SQLite's lock.

_turn = threading.RLock()  # Or a backfill's second thread would write during the first one's pause.


@contextmanager
def after_webhooks(db: Database) -> Iterator[None]:
    """While webhooks are arriving, enter once those in hand are applied, or have had a few moments to be."""
    with _turn:
        with db.read() as connection:
            pauses = _MOST_PAUSES if inbox.arrivals(connection, _RECENT_SECONDS) else 0
        clear_looks = 0
        for _ in range(pauses):
            time.sleep(_PAUSE_SECONDS)
            with db.write(durable=False) as connection:  # SQLite's lock waits for a delivery being committed.
                clear_looks = 0 if inbox.has_pending(connection) else clear_looks + 1
            if clear_looks == _CLEAR_LOOKS:
                break
        yield
