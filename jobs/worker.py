"""An RQ worker that outlives Redis outages and stops only between jobs, however often it is signalled."""

import time
from typing import Any

import structlog
from redis import RedisError
from rq import SimpleWorker
from rq.exceptions import StopRequested
from rq.job import Job
from rq.serializers import JSONSerializer

from jobs import entry
from service.errors import describe
from service.work import queues

log = structlog.get_logger()


class OurJob(Job):
    @property
    def func(self) -> Any:
        """Write access to Redis must not be a way to run arbitrary code."""
        return {queues.DRAIN_JOB: entry.drain, queues.TASK_JOB: entry.run_task}[self.func_name or ""]


class Worker(SimpleWorker):
    job_class = OurJob
    max_connection_wait_time = 1.0
    dequeue_timeout = 1  # So that an idle worker notices a stop within a second.

    def heartbeat(self, timeout: int | None = None, pipeline: Any = None) -> None:
        if pipeline is None and entry.stopping():  # RQ passes a pipeline only while it holds a job.
            raise StopRequested
        super().heartbeat(timeout, pipeline)

    def _install_signal_handlers(self) -> None:
        """RQ's own would abandon the job on a second SIGTERM, which Heroku may send."""

    def subscribe(self) -> None:
        """We send workers no commands, and listening for them would cost a connection each."""

    def handle_exception(self, job: Job, *exc_info: Any) -> None:
        log.error("job raised; the clock will queue its work again", exc_info=exc_info[1])


def work(queue_name: str) -> None:
    while not entry.stopping():
        try:
            redis = queues.connect(entry.context().settings, timeout_seconds=None)
            worker = Worker([queue_name], connection=redis, serializer=JSONSerializer, worker_ttl=60)
            worker.work(logging_level="CRITICAL")
        except RedisError as error:
            log.warning("Redis is unreachable", queue=queue_name, error=describe(error))
        if not entry.stopping():
            time.sleep(1)
