"""Move what SQL says is due onto RQ's queues. Any number of clocks may run: each step is compare-and-set."""

import secrets
import time
from collections.abc import Callable, Mapping, Sequence

import structlog
from redis import Redis, RedisError
from rq import Queue
from sqlalchemy import ColumnElement, func, select

from service.context import Context
from service.db.engine import UNAVAILABLE
from service.db.tables.work import tasks as table
from service.errors import describe
from service.github import budget
from service.sync import DISCOVER
from service.work import inbox, queues, tasks
from service.work.runner import UNKNOWN, Handler

TICK_SECONDS = 0.1
QUEUE_DEPTH = 50  # The line is kept in SQL. Redis holds only its head.
LOST_AFTER_SECONDS = 10  # A job that is neither queued nor claimed for this long has vanished.

log = structlog.get_logger()


class Clock:
    def __init__(self, context: Context, handlers: Mapping[str, Handler], redis: Redis) -> None:
        self.context = context
        self.handlers = handlers
        self.redis = redis
        self._checked_at: dict[str, float] = {}

    def run(self, stopping: Callable[[], bool]) -> None:
        started = False
        while not stopping():
            try:
                if not started:
                    self.start()
                    started = True
                self.tick()
            except (RedisError, *UNAVAILABLE) as error:
                log.warning("the clock is waiting for a store", error=describe(error))
                time.sleep(1)
            time.sleep(TICK_SECONDS)

    def start(self) -> None:
        """One sweep at start, whenever the last tick was."""
        with self.context.db.write() as connection:
            budget.try_again_now(connection)
            tasks.ask(connection, DISCOVER, hurry=True)

    def tick(self) -> None:
        for kind, handler in self.handlers.items():
            if handler.every and self._is_time(kind, min((every := handler.every(self.context)) / 10, 5)):
                with self.context.db.write(durable=False) as connection:
                    tasks.ask_periodically(connection, kind, every=every)
        if self._is_time("housekeeping", 1):
            self._free_orphans()
            with self.context.db.read() as connection:
                undrained = inbox.has_due(connection)
            if undrained:
                queues.wake_drain(self.redis)
        self._enqueue_due()

    def _is_time(self, what: str, interval: float) -> bool:
        now = time.time()
        if abs(now - self._checked_at.get(what, 0)) < interval:
            return False
        self._checked_at[what] = now
        return True

    def _free_orphans(self) -> None:
        with self.context.db.read() as connection:
            orphans = tasks.orphans(connection)
        if orphans:
            with self.context.db.write() as connection:
                tasks.break_leases(connection, orphans)

    def _enqueue_due(self) -> None:
        now = time.time()
        ready = tasks.runnable(now) & (func.coalesce(table.c.queued_at, 0) < now - LOST_AFTER_SECONDS)
        with self.context.db.read() as connection:
            kinds = set(connection.scalars(select(table.c.kind).where(ready).distinct()))
        lanes: dict[tuple[str, bool], list[str]] = {}
        for kind in kinds:
            handler = self.handlers.get(kind, UNKNOWN)
            lanes.setdefault((handler.queue, handler.urgent), []).append(kind)
        for (name, urgent), lane in sorted(lanes.items()):
            queue = queues.queue(self.redis, name)
            queued = [int(job_id.split("-")[1]) for job_id in queue.get_job_ids() if job_id.startswith("task-")]
            room = QUEUE_DEPTH * (2 if urgent else 1) - len(queued)
            first = select(table.c.id).where(ready, table.c.kind.in_(lane), table.c.id.not_in(queued))
            with self.context.db.read() as connection:
                ids = connection.scalars(first.order_by(table.c.turn, table.c.id).limit(max(room, 0))).all()
            if ids:
                self._enqueue(queue, ids, ready, urgent)

    def _enqueue(self, queue: Queue, ids: Sequence[int], ready: ColumnElement[bool], urgent: bool) -> None:
        with self.context.db.write(durable=False) as connection:
            taken = table.update().where(table.c.id.in_(ids), ready).values(queued_at=time.time())
            won = {row.id: row.kind for row in connection.execute(taken.returning(table.c.id, table.c.kind))}
        jobs = [
            Queue.prepare_data(
                queues.TASK_JOB,
                (task_id,),
                job_id=f"task-{task_id}-{secrets.token_hex(4)}",
                timeout=self.handlers.get(won[task_id], UNKNOWN).timeout_seconds,
                result_ttl=0,
                failure_ttl=60,
                at_front=urgent,
            )
            for task_id in (reversed(ids) if urgent else ids)
            if task_id in won
        ]
        queue.enqueue_many(jobs)
