"""Judge the measurements: is the mirror current and complete, and if not, does it need a person?"""

import shutil
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Connection, select

from service.audit import unrepaired
from service.context import Context
from service.db.tables.tasks import tasks
from service.db.types import iso
from service.errors import GaplessError
from service.github import credentials
from service.github.budget import RESERVE
from service.health import feeds, heartbeat, measurements
from service.health.findings import Finding, Level
from service.health.measurements import Budget, Inbox, Queue, RepositoryHealth, Workers
from service.humanize import ago, counted, duration, first_few
from service.query import completeness
from service.query.access import OPERATOR, Access
from service.store import repositories, withholding
from service.store.repositories import Repository, State
from service.sync import app_status
from service.tasks import dead_letters
from service.tasks.names import AUDIT, DISCOVER, RECOVER, REDACT, REFETCH, SWEEP, SYNC
from service.tasks.outcomes import MAX_ATTEMPTS

INBOX_SLOW_SECONDS = 60
INBOX_STUCK_SECONDS = 3600  # Past a delivery's last retry.
QUEUE_SLOW_SECONDS = 900
MISSED_SWEEPS = 3
LEAST_FREE_MB = 16  # SQLite's log grows by this much between checkpoints.

_START = "Start the workers (`gapless up`, or the Procfile's `worker`), or run `gapless sync`."
_NOTHING_YET = Finding(
    Level.WARN, "repositories", "No repository is mirrored yet.", "Install the App, or run `gapless sync OWNER/REPO`."
)
_NOTHING_CURRENT = Finding(
    Level.WARN,
    "repositories",
    "No repository is being kept current.",
    "`gapless repos list` shows the state of each, and `gapless repos enable` resumes a disabled one.",
)
_MIRROR_TASKS = (DISCOVER, RECOVER, SWEEP, SYNC, REFETCH, AUDIT, REDACT)
_WORST_FIRST = (Level.FAIL, Level.WARN, Level.OK)


@dataclass(frozen=True)
class CatchUp:
    """Repositories by how far along they are. Frozen and disabled ones are in none of these."""

    total: int
    current: int
    backfilling: int
    stale: int  # A sweep is overdue, or an audit must still catch it up or repair it.


@dataclass(frozen=True)
class Report:
    """Times are epoch seconds; `as_json` writes them as ISO text."""

    inbox: Inbox
    queues: list[Queue]
    workers: Workers
    catch_up: CatchUp
    repositories: list[RepositoryHealth]
    budgets: list[Budget]
    dead_letters: dict[str, int]  # Open ones, by kind.
    set_aside: int
    requests: dict[str, int]  # "open", "succeeded" and "failed".
    findings: list[Finding] = field(default_factory=list)  # Worst first.

    @property
    def status(self) -> Level:
        return self.findings[0].level if self.findings else Level.OK

    @property
    def verdict(self) -> str:
        """The status in words. Only a report with no findings may claim that the mirror is complete."""
        if self.status is Level.OK:
            return "The mirror is current and complete"
        if self.status is Level.FAIL:
            return "The mirror needs attention"
        if not self.catch_up.total:
            return "Nothing is being mirrored"
        if self.catch_up.backfilling:
            return "The mirror is backfilling"
        return "The mirror is behind" if self.catch_up.stale else "The mirror has warnings"

    def as_json(self) -> dict[str, Any]:
        shown = asdict(self, dict_factory=lambda pairs: {name: _shown(name, value) for name, value in pairs})
        findings = [each._asdict() for each in self.findings]
        return {"status": self.status, "verdict": self.verdict} | shown | {"findings": findings}


def report(context: Context, access: Access = OPERATOR) -> Report:
    """Nothing in it names a repository outside `access`."""
    unlimited = access.patterns is None
    with context.db.read() as connection:
        workers = heartbeat.worker_settings(connection)
    is_app, findings = _check_credentials(context, workers)
    with context.db.read() as connection:
        chosen = repositories.where(connection, access.covers(connection))
        withheld = repositories.where(connection, access.names(connection), withholding.WITHHELD)
        visible = access.limit(connection, tasks.c.repository_id)
        covering = None if unlimited else {each.mirror_installation_id for each in chosen}
        inbox = measurements.measure_inbox(connection)
        by_queue = measurements.measure_queues(context, connection, visible)
        measured = measurements.measure_repositories(context, connection, chosen)
        budgets = measurements.measure_budgets(connection, is_app=is_app, only=covering)
        letters = measurements.count_letters(connection, access)
        requests = measurements.count_requests(connection, access)
        unreadable = completeness.unreadable(connection)
        findings += _failing_tasks(connection, visible, unlimited=unlimited)
        findings += _differences(connection, measured)
    backfilling = [each for each in measured if each.mirror_state == State.BACKFILLING]
    live = [each for each in measured if each.mirror_state == State.LIVE]
    sweep_seconds = workers.sweep_seconds if workers else context.settings.gapless_sweep_seconds
    stale_before = time.time() - MISSED_SWEEPS * sweep_seconds - 60
    stale = [each for each in live if (each.last_swept_at or 0) < stale_before]
    behind = len({each.id for each in stale} | {each.id for each in live if each.awaits_audit or each.differences})
    found = Report(
        inbox=inbox,
        queues=list(by_queue.values()),
        workers=measurements.count_workers(context, by_queue),
        catch_up=CatchUp(len(live) + len(backfilling), len(live) - behind, len(backfilling), behind),
        repositories=measured,
        budgets=budgets,
        dead_letters=letters.get(dead_letters.OPEN, {}),
        set_aside=sum(letters.get(dead_letters.SET_ASIDE, {}).values()),
        requests=requests,
    )
    findings += [*_disk(context), *_workers(found), *_backlog(found), *_letters(found)]
    findings += _progress(found, backfilling, stale)
    if not found.catch_up.total:
        findings.append(_NOTHING_CURRENT if measured or withheld else _NOTHING_YET)
    findings += (finding for each in budgets for finding in _budget(each))
    findings += (finding for each in measured for finding in _repository(each, each.id in unreadable))
    findings += (finding for each in withheld for finding in _withheld(each))
    findings += feeds.findings(context) if unlimited else []
    found.findings.extend(sorted(findings, key=lambda finding: _WORST_FIRST.index(finding.level)))
    return found


def _shown(name: str, value: Any) -> Any:
    if value is not None and name.endswith(("_at", "_until")):
        return iso(value)
    return round(value, 3) if isinstance(value, float) else value


def _check_credentials(context: Context, workers: heartbeat.WorkerSettings | None) -> tuple[bool, list[Finding]]:
    """Whether we are an App, and what is wrong. The workers call GitHub, so theirs are the credentials that count."""
    try:
        found = credentials.load(context)
    except GaplessError as error:
        return True, [Finding(Level.FAIL, "credentials", "The stored credentials cannot be read.", str(error))]
    if workers and workers.has_credentials:
        return workers.is_app, _refused_app(context, workers.app_id)
    # An App from set-up reaches the workers through the database, perhaps since their last heartbeat.
    in_environment = context.settings.github_token or context.settings.github_app_id
    if found.usable and not (workers and in_environment):
        return found.is_app, _refused_app(context, found.app_id)
    message = f"{'The workers have' if workers else 'This process has'} no GitHub credentials."
    remedy = "Set GITHUB_TOKEN, or set up an App with `gapless up`."
    return found.is_app, [Finding(Level.WARN, "credentials", message, remedy)]


def _refused_app(context: Context, app_id: str | None) -> list[Finding]:
    """No retry brings back a deleted App or key, and tokens that it issued earlier can hide the loss for an hour."""
    with context.db.read() as connection:
        status = app_status.load(connection, app_id)
    if not (app_id and status and status.refusal):
        return []
    remedy = "If its key was deleted, run `gapless rotate app-key`. If the App was, replace it on the set-up page."
    return [Finding(Level.FAIL, "credentials", f"GitHub does not accept the App. {status.refusal}", remedy)]


def _failing_tasks(connection: Connection, visible: ColumnElement[bool], *, unlimited: bool) -> Iterator[Finding]:
    """A failed sweep or sync shows at once. Other tasks show when they outlast the retries that end in a letter."""
    has_failed = tasks.c.last_error.is_not(None) | (tasks.c.attempts > 1)
    failing = (tasks.c.kind.in_(_MIRROR_TASKS) & has_failed) | (tasks.c.attempts > MAX_ATTEMPTS)
    query = select(tasks).where(visible | tasks.c.kind.in_((DISCOVER, SWEEP)), failing)
    for task in connection.execute(query.order_by(tasks.c.attempts.desc(), tasks.c.id).limit(10)).all():
        repository = task.repository_id and repositories.by_id(connection, task.repository_id)
        failures = counted(max(task.attempts - bool(task.lease), 1), "time")
        message = f"The {task.kind} task{f' of {repository.full_name}' if repository else ''} has failed {failures}"
        # A sweep's error may name a repository that this reader may not see.
        message += f": {task.last_error or 'its worker died.'}" if unlimited or repository else "."
        if task.attempts > MAX_ATTEMPTS:
            remedy = "It is retried for ever. Fix the cause; `gapless doctor` may help."
            yield Finding(Level.FAIL, "tasks", message, remedy)
        else:
            yield Finding(Level.WARN, "tasks", message, "The workers, or the next `gapless sync`, will try it again.")


def _disk(context: Context) -> Iterator[Finding]:
    """A full disk still answers reads, so nothing else would show it until the sweeps were overdue."""
    folder = Path(context.db.location).parent
    if context.db.is_sqlite and (free_mb := shutil.disk_usage(folder).free // 2**20) < LEAST_FREE_MB:
        message = f"The database's disk is full: it has {free_mb} MB free."
        yield Finding(Level.FAIL, "disk", message, "Free some space. Sweeps then fetch whatever was not stored.")


def _workers(found: Report) -> Iterator[Finding]:
    workers = found.workers
    seen = f"One last ran {ago(workers.last_seen_at)}." if workers.last_seen_at else "None has ever run."
    if workers.redis == "unreachable":
        remedy = "Check REDIS_URL and the server. Nothing is lost: work waits in SQL."
        yield Finding(Level.FAIL, "workers", "Redis cannot be reached, so the workers are unknown.", remedy)
    elif not workers.running:
        # With no REDIS_URL the user may run only `gapless sync`, so this fails only once sweeps are overdue.
        level = Level.FAIL if workers.redis == "ok" else Level.WARN
        yield Finding(level, "workers", f"No worker is running. {seen}", _START)
    elif unserved := [queue.name for queue in found.queues if queue.workers == 0]:
        remedy = "Restart the `worker` process with the same settings as the others, and read its log."
        yield Finding(Level.FAIL, "workers", f"No worker serves these queues: {', '.join(unserved)}.", remedy)
    elif workers.last_seen_at and not heartbeat.is_recent(workers.last_seen_at):
        message = f"The workers are up, but are not running tasks. {seen}"
        yield Finding(Level.FAIL, "workers", message, "Check that they can reach the database, and read their log.")


def _backlog(found: Report) -> Iterator[Finding]:
    inbox, running = found.inbox, found.workers.running
    if inbox.oldest_seconds > INBOX_SLOW_SECONDS:
        waiting = counted(inbox.pending, "delivery waits", "deliveries wait")
        message = f"{waiting} in the inbox, the oldest for {duration(inbox.oldest_seconds)}."
        remedy = "If this does not shrink, run `gapless doctor` and read the workers' log." if running else _START
        recovering = running and inbox.oldest_seconds < INBOX_STUCK_SECONDS
        yield Finding(Level.WARN if recovering else Level.FAIL, "inbox", message, remedy)
    for queue in found.queues:
        if running and queue.oldest_seconds > QUEUE_SLOW_SECONDS:
            due = f"{counted(queue.due, 'task')} due, the oldest for {duration(queue.oldest_seconds)}"
            remedy = "If this lasts, add workers: GAPLESS_BACKGROUND_WORKERS, or another `worker` process."
            yield Finding(Level.WARN, "queues", f"The {queue.name} queue has {due}.", remedy)


def _letters(found: Report) -> Iterator[Finding]:
    if total := sum(found.dead_letters.values()):
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in sorted(found.dead_letters.items()))
        remedy = "`gapless dlq list` shows each with its cause. Replay or dismiss them."
        yield Finding(Level.FAIL, "dead letters", f"{counted(total, 'dead letter')} ({kinds}).", remedy)
    if found.set_aside:
        message = f"{counted(found.set_aside, 'job')} named no work, and had to be set aside."
        remedy = "`gapless dlq list --state set_aside` shows them, and `gapless dlq dismiss ID` ends this warning."
        yield Finding(Level.WARN, "dead letters", message, remedy)


def _progress(found: Report, backfilling: list[RepositoryHealth], stale: list[RepositoryHealth]) -> Iterator[Finding]:
    running = found.workers.running
    level, remedy = (Level.WARN, "The workers are catching up.") if running else (Level.FAIL, _START)
    if backfilling:
        yield Finding(level, "catch-up", f"The backfill of {_some(backfilling)} has not finished.", remedy)
    if stale:
        oldest = min(stale, key=lambda each: each.last_swept_at or 0)
        message = f"A sweep of {_some(stale)} is overdue. The oldest was {ago(oldest.last_swept_at)}."
        yield Finding(level, "catch-up", message, remedy)
    fetching = [each for each in found.repositories if each.history_percent is not None]
    if fetching := [each for each in fetching if each.mirror_state == State.LIVE]:
        percent = sum(each.history_percent or 0 for each in fetching) // len(fetching)
        message = f"The history of {_some(fetching)} is {percent}% fetched. All else is served meanwhile."
        yield Finding(Level.WARN, "catch-up", message, "Sweeps fetch the rest, with up to half of the API budget.")
    if unaudited := [each for each in found.repositories if each.awaits_audit]:
        message = f"Webhooks of {_some(unaudited)} were missed, and the audit that makes up for them has not finished."
        remedy = "The workers will run it." if running else "Start the workers, or run `gapless verify --repair`."
        yield Finding(Level.WARN, "catch-up", message, remedy)


def _differences(connection: Connection, measured: list[RepositoryHealth]) -> Iterator[Finding]:
    left = unrepaired.by_repository(connection)
    for each in measured:
        if each.differences and each.id in left:
            # Gaps may be the cause, which no repair can change, and they have a finding of their own.
            level = Level.FAIL if left[each.id].by_verify and not each.gaps else Level.WARN
            message = f"{each.full_name} had {counted(each.differences, 'difference')} from GitHub when last compared."
            yield Finding(level, "differences", message, f"Run `gapless verify {each.full_name} --repair`.")


def _some(chosen: list[RepositoryHealth]) -> str:
    return first_few([each.full_name for each in chosen], 3)


def _budget(budget: Budget) -> Iterator[Finding]:
    if budget.pause_cause:
        refused = budget.pause_cause == "credentials"
        message = f"Calls as {budget.caller} are paused ({budget.pause_cause}). {budget.pause_reason or ''}".strip()
        remedy = "`gapless doctor` checks the credentials." if refused else "They resume by themselves."
        yield Finding(Level.FAIL if refused else Level.WARN, "github", message, remedy)
    for meter in budget.meters:
        if meter.reset_at and meter.remaining <= min(RESERVE, meter.limit // 10):
            message = f"The {meter.resource} budget of {budget.caller} is down to {meter.remaining:,}."
            yield Finding(Level.WARN, "github", message, f"Sweeps resume at {iso(meter.reset_at)}.")


def _withheld(repository: Repository) -> Iterator[Finding]:
    name, purge_at = repository.full_name, withholding.purge_at(repository)
    if purge_at:
        outlook = f"It will be purged on {iso(purge_at)[:10]}, when GitHub can no longer restore it."
    elif repository.mirror_state == State.DISABLED:
        return
    else:
        outlook = f"It returns if access does. `gapless repos disable {name}` keeps its rows and silences this."
    remedy = f"{repository.mirror_withheld} {outlook} `gapless repos purge {name} --withheld` removes it now."
    yield Finding(Level.WARN, "repositories", f"{name} is withheld from all but admins.", remedy)


def _repository(repository: RepositoryHealth, unreadable: bool) -> Iterator[Finding]:
    name = repository.full_name
    if repository.advice:
        yield Finding(Level.WARN, "backoff", f"{name} is backing off.", repository.advice)
    if repository.mirror_state == State.FROZEN and not repository.withheld:
        remedy = f"{repository.note} `gapless repos disable {name}` silences this."
        yield Finding(Level.WARN, "repositories", f"{name} is frozen.", remedy)
    if repository.gaps:
        # A gap left by a parked row only warns: its dead letter already fails the report until it is dismissed.
        level = Level.FAIL if unreadable and not repository.syncing else Level.WARN
        yield Finding(level, "completeness", f"{name} is incomplete.", " ".join(repository.gaps))
