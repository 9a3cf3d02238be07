"""One whole sweep in this process, with no Redis: the same tasks that workers run, taken straight from SQL."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Row, select

from service import tasks
from service.admin import rewind
from service.context import Context
from service.db import deployment_state
from service.db.tables.tasks import tasks as table
from service.errors import Wait
from service.github import budget
from service.github.faults import Limited
from service.kinds.tables import repositories as repositories_table
from service.store import repositories
from service.sync.discovery import discover
from service.sync.refetch import refetch_repository
from service.sync.repository import sync_repository
from service.sync.sweep import sweep_installation
from service.tasks.names import DISCOVER, RECOVER, REFETCH, SWEEP, SYNC
from service.tasks.outcomes import Dead, Later, Outcome, Retry
from service.tasks.runner import Handler, run_task
from service.webhooks.drain import drain
from service.webhooks.recover import recover_deliveries

FAULT_PATIENCE_SECONDS = 7  # Three attempts, or three tries at a GitHub that is down.
LIMIT_PATIENCE_SECONDS = 150  # A secondary limit, but not an hour's budget.

#: In the order in which they run.
STEPS = {
    DISCOVER: Handler(discover, retry_forever=True),
    RECOVER: Handler(recover_deliveries, retry_forever=True),
    SWEEP: Handler(sweep_installation, retry_forever=True),
    SYNC: Handler(sync_repository),
    REFETCH: Handler(refetch_repository),
}


@dataclass
class Reporter:
    """Callbacks for progress."""

    step: Callable[[], None]
    waiting: Callable[[str, float], None]  # Given the reason and the seconds.


@dataclass
class _Sweep:
    context: Context
    patterns: Sequence[str]
    patient: bool
    reporter: Reporter
    given_up: dict[int, tuple[int | None, str]] = field(default_factory=dict)
    skipped: set[int] = field(default_factory=set)

    @property
    def subject(self) -> str:
        return " ".join(["by hand:", *sorted(self.patterns)])[:1000]

    def start(self) -> None:
        rewind.correct_stored_times(self.context)
        with self.context.db.write() as connection:
            tasks.break_leases(connection, tasks.orphans(connection))
            budget.try_again_now(connection)
            deployment_state.forget(connection, "sweep:% by hand:%")  # Left by a run that was interrupted.
            tasks.schedule(connection, DISCOVER, self.subject, payload=list(self.patterns) or ["*"], hurry=True)
        pending = [task.id for task in self.pending()]
        with self.context.db.write() as connection:
            connection.execute(table.update().where(table.c.id.in_(pending)).values(due_at=time.time()))

    def pending(self) -> list[Row[Any]]:
        with self.context.db.read() as connection:
            its = repositories_table.c.id == table.c.repository_id
            query = select(table, repositories_table.c.full_name).outerjoin(repositories_table, its)
            rows = connection.execute(query.where(table.c.kind.in_(STEPS))).all()
        now = time.time()

        def is_ours(task: Row[Any]) -> bool:
            if task.kind == REFETCH and task.due_at > now and not task.attempts and not task.waiting_for:
                return False  # This lookup is delayed on purpose, until GitHub's replicas have caught up.
            named = task.full_name and repositories.matches(task.full_name, self.patterns or ["*"])
            return bool(named or task.kind == RECOVER or task.subject.endswith(self.subject))

        ours = [task for task in rows if is_ours(task) and task.id not in self.given_up and task.id not in self.skipped]
        return sorted(ours, key=lambda task: (list(STEPS).index(task.kind), task.turn, task.id))

    def run(self) -> None:
        self.start()
        while drain(self.context) + len(pending := self.pending()):
            now = time.time()
            ready = [task for task in pending if max(task.due_at, task.lease_until or 0) <= now]
            for task in (task for task in ready if task.kind == ready[0].kind):
                self.note(task, run_task(self.context, STEPS, task.id, stopping=self.report, respect_backoff=False))
            if pending and not ready:
                first = min(pending, key=lambda task: task.due_at)
                reason = first.waiting_for or first.last_error or "Another process is working on it."
                self.reporter.waiting(reason, max(first.due_at - now, 0))
                time.sleep(min(max(first.due_at - now, 0.1), 1))

    def report(self) -> bool:
        self.reporter.step()
        return False

    def note(self, task: Row[Any], outcome: Outcome | None) -> None:
        self.reporter.step()
        match outcome:
            case Retry(_, error) if task.kind == RECOVER:
                self.skipped.add(task.id)  # The sweep does not depend on it, and `health` shows its error.
            case Dead(error):
                self.given_up[task.id] = (task.repository_id, error)
            case Retry(at, error) if at - time.time() > FAULT_PATIENCE_SECONDS:
                self.given_up[task.id] = (task.repository_id, error)
            case Later(_, cause) if cause and not worth_waiting(cause, patient=self.patient):
                self.given_up[task.id] = (task.repository_id, str(cause))


def sweep_now(
    context: Context, patterns: Sequence[str], *, patient: bool, reporter: Reporter
) -> list[tuple[int | None, str]]:
    """Returns what it gave up on: a repository's id, if it concerns just one, and the reason."""
    sweep = _Sweep(context, patterns, patient, reporter)
    sweep.run()
    return list(dict.fromkeys(sweep.given_up.values()))


def worth_waiting(wait: Wait, *, patient: bool) -> bool:
    """Whether a person at a terminal would rather wait than get an error."""
    seconds = wait.until - time.time()
    if isinstance(wait, Limited):
        return patient or seconds <= LIMIT_PATIENCE_SECONDS
    return seconds <= FAULT_PATIENCE_SECONDS
