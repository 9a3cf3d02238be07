"""The kinds of request that every mirror takes: sync, verify and replay."""

import time
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Annotated, Any, TypeVar

import msgspec
from sqlalchemy import Connection, select

from service.context import Context
from service.db.tables.work import dead_letters as letters
from service.db.tables.work import tasks as tasks_table
from service.errors import UsageError
from service.github.budget import Priority
from service.mirror import repositories
from service.mirror.access import Scope
from service.mirror.repositories import State
from service.ops import completeness, replay
from service.sync import SYNC, sweep
from service.sync.audit import Mode, audit
from service.sync.handlers import HANDLERS
from service.sync.visit import Visit, visit_for
from service.words import counted
from service.work import backoff, dead_letters, tasks
from service.work.outcomes import Dead, Done, Later, Retry, Wait, Yield
from service.work.requests import Failed, Job, RequestKind, Result
from service.work.runner import run_task

T = TypeVar("T")

MOST_DIFFERENCES = 1000


class _Body(msgspec.Struct, forbid_unknown_fields=True):
    id: str
    kind: str
    repository: str


class _VerifyBody(_Body):
    repair: bool = False


class _ReplayBody(_Body):
    guids: Annotated[list[str], msgspec.Meta(min_length=1, max_length=1000)] | None = None
    events: Annotated[list[str], msgspec.Meta(min_length=1, max_length=100)] | None = None
    statuses: Annotated[list[str], msgspec.Meta(min_length=1, max_length=10)] | None = None
    since: str | None = None
    until: str | None = None


def refusal(connection: Connection, repository_id: int) -> str | None:
    """Why no request can be served for this repository, if none can."""
    repository = repositories.by_id(connection, repository_id)
    if repository is None or repository.active:
        return None
    name = repository.full_name
    remedy = (
        repository.mirror_note if repository.mirror_state == State.FROZEN else f"Run `gapless repos enable {name}`."
    )
    return f"{name} is {repository.mirror_state}. {remedy}"


def _options(shape: type[_Body], _context: Context, body: dict[str, Any]) -> dict[str, Any]:
    names = shape.__struct_fields__[len(_Body.__struct_fields__) :]
    try:
        parsed = msgspec.convert(body, shape)
    except msgspec.ValidationError as error:
        optional = ", ".join(("deadline_seconds", *names))
        raise UsageError(f"{str(error)[:200]}. The optional fields of a {body['kind']} request: {optional}.") from None
    return {name: getattr(parsed, name) for name in names}


def _replay_options(context: Context, body: dict[str, Any]) -> dict[str, Any]:
    return asdict(replay.selection(**{name: v for name, v in _options(_ReplayBody, context, body).items() if v}))


def _visiting(job: Job, work: Callable[[Visit], T]) -> T:
    with job.context.db.read() as connection:
        poisoned = backoff.current(connection, job.context.settings.gapless_backoff_seconds)
    if until := poisoned.get(job.request.repository_id):
        raise Wait(backoff.advice(until), until=until)
    answers: list[T] = []
    visit_for(job.run, Priority.BACKGROUND, lambda visit: answers.append(work(visit)))
    if not answers:
        raise Yield  # It has just been frozen or disabled, which the next turn reports.
    return answers[0]


def _sync(job: Job) -> Result:
    """Take a pulse, then run the repository's own sync task here: its lease keeps two syncs from overlapping."""
    repository_id = job.request.repository_id
    if not job.request.progress:
        pulses = _visiting(job, lambda visit: sweep.take_pulses(visit.remote.api, [visit.repository]))
        with job.run.write() as connection:
            sweep.plan(connection, pulses)
        job.save("pulsed")
    _run_sync_task(job)
    with job.context.db.read() as connection:
        problem = refusal(connection, repository_id) or " ".join(completeness.gaps(connection).get(repository_id, []))
    if problem:
        raise Failed(problem)
    return {}


def _run_sync_task(job: Job) -> None:
    request, subject = job.request, str(job.request.repository_id)
    died = select(letters.c.error).where(dead_letters.IS_OPEN, letters.c.kind == SYNC, letters.c.subject == subject)
    with job.run.write() as connection:
        if error := connection.scalar(died.where(letters.c.failed_at > (request.started_at or time.time()))):
            raise Failed(error)
        tasks.ask(connection, SYNC, subject, repository_id=request.repository_id)
        its_task = select(tasks_table).where(tasks_table.c.kind == SYNC, tasks_table.c.subject == subject)
        task = connection.execute(its_task).one()
    match run_task(job.context, HANDLERS, task.id, stopping=job.run.stopping):
        case Done():
            return
        case Dead(error):
            raise Failed(error)
        case Retry(at, error):
            raise Wait(error, until=at)
        case Later(_, cause):
            raise cause or Yield
    raise Wait(task.last_error or "Another worker is syncing this repository.", until=max(task.due_at, time.time() + 1))


def _verify(job: Job) -> Result:
    mode = Mode.REPAIR if job.request.options["repair"] else Mode.CHECK
    findings = _visiting(job, lambda visit: audit(visit, f"request {job.request.id}", mode))
    remaining = sum(not finding.repaired for finding in findings)
    shown = sorted(findings, key=lambda finding: finding.repaired)[:MOST_DIFFERENCES]
    result = {"found": len(findings), "remaining": remaining, "differences": [each._asdict() for each in shown]}
    if remaining:
        remedy = (
            "The result names each." if mode is Mode.REPAIR else 'Send a verify with `"repair": true` to mend them.'
        )
        raise Failed(f"The mirror has {counted(remaining, 'difference')} from GitHub. {remedy}", result)
    return result


def _replay(job: Job) -> Result:
    chosen = replace(replay.Selection(**job.request.options), repository_ids=[job.request.repository_id])
    after, tally = job.request.progress or (0, {})
    summary = replay.Summary(**tally)
    with job.context.db.read() as connection:
        found = replay.find(connection, chosen)
    if unknown := replay.unknown_guids(chosen, found):
        raise Failed(f"No stored delivery of this repository matches these GUIDs: {', '.join(unknown)}.")
    # Deliveries that arrive meanwhile are left out, or a busy repository's replay would never end.
    todo = [each for each in found if each.id > after and each.received_at <= job.request.created_at]
    for batch in replay.batches(todo):
        summary.add(replay.run(job.context, batch))
        job.save((batch[-1].id, asdict(summary)))
        job.run.checkpoint()
    if summary.problem:
        raise Failed(summary.problem, asdict(summary))
    return asdict(summary)


#: All need `admin`: they write to the mirror, or spend the API budget that it depends on.
REQUEST_KINDS = {
    kind.name: kind
    for kind in (
        RequestKind("sync", Scope.ADMIN, partial(_options, _Body), _sync),
        RequestKind("verify", Scope.ADMIN, partial(_options, _VerifyBody), _verify, deadline_seconds=6 * 3600),
        RequestKind("replay", Scope.ADMIN, _replay_options, _replay),
    )
}
