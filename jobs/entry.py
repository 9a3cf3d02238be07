"""The two functions that RQ calls. Each carries an identity at most, and reads the rest from SQL."""

import os
import signal
import time
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any

import structlog
from rq import get_current_job

from service.context import Context
from service.ops.handlers import HANDLERS
from service.settings import load_settings
from service.sync.drain import drain as drain_inbox
from service.work import queues, runner


class Shutdown:
    """Whether this process has been told to stop. Being told again changes nothing."""

    def __init__(self) -> None:
        self._asked = False
        self._parent: int | None = None

    def listen(self, *, parent: int | None = None) -> None:
        self._parent = parent
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: setattr(self, "_asked", True))

    def __call__(self) -> bool:
        return self._asked or self._parent not in (None, os.getppid())


stopping = Shutdown()

#: Outbound tasks mostly wait for other people's servers, so they run side by side. Each bounds its own time.
_outbound = ThreadPoolExecutor(max_workers=64, thread_name_prefix="outbound")


@cache
def context() -> Context:
    return Context.open(load_settings())


def drain() -> None:
    job = get_current_job()
    assert job is not None
    queues.drain_started(job.connection)
    turn_ends = time.monotonic() + runner.TURN_SECONDS  # The clock queues another for whatever is left.
    drain_inbox(context(), lambda: stopping() or time.monotonic() > turn_ends)


def run_task(task_id: int) -> None:
    job = get_current_job()
    if job and job.origin == queues.OUTBOUND:
        _outbound.submit(runner.run_task, context(), HANDLERS, task_id, stopping=stopping).add_done_callback(_report)
    else:
        runner.run_task(context(), HANDLERS, task_id, stopping=stopping)


def _report(finished: Future[Any]) -> None:
    if error := finished.exception():
        structlog.get_logger().error("job raised; the clock will queue its work again", exc_info=error)
