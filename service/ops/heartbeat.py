"""A task that only notes that it ran. It shows in SQL that the clock, Redis and a worker are all working."""

import time

from sqlalchemy import Connection

from service.db import facts
from service.work.runner import Run

HEARTBEAT = "heartbeat"
EVERY_SECONDS = 15
SILENT_SECONDS = 90  # It may wait behind a turn of the drain.


def beat(run: Run) -> None:
    with run.context.db.write(durable=False) as connection:
        facts.put(connection, HEARTBEAT, time.time())


def last(connection: Connection) -> float | None:
    at: float | None = facts.get(connection, HEARTBEAT)
    return at


def is_recent(at: float | None) -> bool:
    return at is not None and time.time() - at < SILENT_SECONDS
