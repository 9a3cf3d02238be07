"""Commit deliveries to the inbox in groups, and wake the drain, both off the event loop."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from redis import Redis, RedisError

from service.db.engine import Database
from service.db.write_lock import WAIT_SECONDS
from service.logs import log
from service.tasks import queues
from service.webhooks import inbox

ANSWER_SECONDS: float = WAIT_SECONDS + 1  # The longest that a delivery waits on the database, in all.

#: A commit costs as much as several requests do, so in a burst it lets more arrive first. On SQLite it waits less,
#: since it can commit only between the drain's writes.
_GATHER_SECONDS, _SQLITE_GATHER_SECONDS = 0.003, 0.002
_BURST_SIZE = 5  # A commit of this many shows a burst.
_WAKE_INTERVAL_SECONDS = 0.1  # A drain that was woken waits longer than this for more.


class Intake:
    """All the deliveries that arrive during one commit share the next, and with it one fsync."""

    def __init__(self, db: Database, redis: Redis | None) -> None:
        self._db = db
        self._writer = ThreadPoolExecutor(1)
        self._turn = asyncio.Lock()
        self._group: list[dict[str, Any]] = []
        self._in_burst = False
        self._gather_seconds = _SQLITE_GATHER_SECONDS if db.is_sqlite else _GATHER_SECONDS
        self._committing: asyncio.Task[None]
        self._stored = threading.Event()
        if redis:
            threading.Thread(target=self._wake_for_ever, args=(redis,), daemon=True).start()

    async def store(self, entry: dict[str, Any], waited: float = 0) -> None:
        """Returns once the delivery is durable; otherwise raises. It has `waited` on the database already."""
        await asyncio.shield(self.add(entry, waited))  # One sender hanging up must not cancel the others' commit.

    def add(self, entry: dict[str, Any], waited: float = 0) -> asyncio.Task[None]:
        """As `store`, but returns the commit that the delivery will be in."""
        if not self._group:
            self._committing = asyncio.create_task(self._commit(self._group, ANSWER_SECONDS - waited))
        self._group.append(entry)
        return self._committing

    async def _commit(self, group: list[dict[str, Any]], seconds: float) -> None:
        try:
            await asyncio.sleep(self._gather_seconds if self._in_burst else 0)
            async with asyncio.timeout(seconds), self._turn:
                self._group, self._in_burst = [], len(group) >= _BURST_SIZE
                await asyncio.get_running_loop().run_in_executor(self._writer, self._write, group)
        finally:
            if self._group is group:  # Its turn never came.
                self._group = []
            group.clear()  # A cancelled write stays in the writer's queue for as long as the one before it hangs.

    def _write(self, group: list[dict[str, Any]]) -> None:
        entries = group.copy()
        with self._db.write_promptly() as connection:
            inbox.add(connection, entries)
        self._stored.set()

    def _wake_for_ever(self, redis: Redis) -> None:
        while self._stored.wait():
            self._stored.clear()
            try:
                queues.wake_drain(redis)
            except RedisError:
                log.warning("Redis is unreachable; deliveries wait in the inbox until it is back")
                time.sleep(1)
            time.sleep(_WAKE_INTERVAL_SECONDS)
