"""Commit deliveries to the inbox in groups, and wake the drain off the request's thread."""

import threading
import time
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any

import structlog
from redis import Redis, RedisError

from service.db.engine import WAIT_SECONDS, Database
from service.work import inbox, queues

_WAKE_INTERVAL_SECONDS = 0.02

log = structlog.get_logger()


@dataclass
class _Ticket:
    entry: dict[str, Any]
    pending: threading.Lock  # Held until the commit is over. An Event would cost several times as much.
    error: Exception | None = None


class Intake:
    """All the deliveries that arrive during one commit share the next, and with it one fsync."""

    def __init__(self, db: Database, redis: Redis | None) -> None:
        self._db = db
        self._waiting: SimpleQueue[_Ticket] = SimpleQueue()
        self._stored = threading.Event()
        threading.Thread(target=self._commit_for_ever, daemon=True).start()
        if redis:
            threading.Thread(target=self._wake_for_ever, args=(redis,), daemon=True).start()

    def store(self, entry: dict[str, Any]) -> None:
        """Returns once the delivery is durable; otherwise raises."""
        ticket = _Ticket(entry, threading.Lock())
        ticket.pending.acquire()
        self._waiting.put(ticket)
        if not ticket.pending.acquire(timeout=WAIT_SECONDS + 1):
            raise TimeoutError("The database did not commit in time.")
        if ticket.error:
            raise ticket.error

    def _commit_for_ever(self) -> None:
        while True:
            group = [self._waiting.get() for _ in range(self._waiting.qsize() or 1)]
            failure = None
            try:
                with self._db.write() as connection:
                    inbox.add(connection, [ticket.entry for ticket in group])
                self._stored.set()
            except Exception as error:
                failure = error
            for ticket in group:
                ticket.error = failure
                ticket.pending.release()

    def _wake_for_ever(self, redis: Redis) -> None:
        while self._stored.wait():
            self._stored.clear()
            try:
                queues.wake_drain(redis)
            except RedisError:
                log.warning("Redis is unreachable; deliveries wait in the inbox until it is back")
                time.sleep(1)
            time.sleep(_WAKE_INTERVAL_SECONDS)
