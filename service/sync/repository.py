"""The sync task: bring one repository up to the pulse that the sweep saw."""

from service.github import rest
from service.github.budget import TOKEN, Priority
from service.github.faults import AccessLost
from service.mirror import repositories
from service.mirror.kinds import DISCUSSION, ISSUE, Kind
from service.mirror.records import Channel
from service.mirror.repositories import Repository, State
from service.sync import AUDIT, DISCOVER, doubts, scans
from service.sync.census import take_census
from service.sync.lanes import list_owed
from service.sync.lookups import describe_repository
from service.sync.refetch import recount, settle_due
from service.sync.scans import Scan
from service.sync.visit import Visit, visit_for
from service.work import tasks
from service.work.runner import Run


def sync_repository(run: Run) -> None:
    visit_for(run, Priority.BACKGROUND, bring_up_to_date)


def bring_up_to_date(visit: Visit) -> None:
    """Raises unless the repository is complete, apart from parked rows and kinds that we may not read."""
    with visit.context.db.read() as connection:
        standing = scans.load(connection, [visit.repository.id])[visit.repository.id]
    try:
        list_owed(visit, standing)
    finally:
        _check_name_held(visit)
    settle_due(visit)
    for kind, scan in standing.items():
        _check_count(visit, kind, scan)
    if recount(visit):
        settle_due(visit)
    _complete_description(visit)
    with visit.write() as connection:
        repositories.mark_swept(connection, [visit.repository.id])


def is_countable(repository: Repository, kind: Kind) -> bool:
    """A repository that switches a feature off hides its rows without deleting them."""
    return {ISSUE: repository.has_issues, DISCUSSION: repository.has_discussions}.get(kind) is not False


def _complete_description(visit: Visit) -> None:
    """An installation's list of repositories leaves out a few fields. Ask for them once; audits refresh them."""
    if visit.repository.mirror_state == State.BACKFILLING and visit.remote.api.caller != TOKEN:
        page = describe_repository(visit)
        with visit.write() as connection:
            visit.store(connection, page, Channel.LOOKUP, backfill=True)


def _check_name_held(visit: Visit) -> None:
    """Read by name, rows may have come from another repository if the name changed hands meanwhile."""
    if not visit.remote.by_name:
        return
    try:
        visit.remote.describe()
    except AccessLost:
        with visit.write() as connection:
            repositories.forget_scans(connection, [visit.repository.id])
            subject = f"{visit.repository.id} repair"
            tasks.ask(connection, AUDIT, subject, repository_id=visit.repository.id, payload="repair")
            tasks.ask(connection, DISCOVER, hurry=True)
        raise


def _check_count(visit: Visit, kind: Kind, scan: Scan) -> None:
    count = (scan.pulse or {}).get("count")
    if count is None or scan.problem or not is_countable(visit.repository, kind):
        return
    with visit.context.db.read() as connection:
        gap = count - doubts.expected_counts(connection, kind, [visit.repository.id])[visit.repository.id]
    if gap == scan.count_gap and scan.census is None:
        return
    if kind not in rest.READ_WHOLE:
        take_census(visit, kind, scan)
    elif (scan.pulse or {}).get("recount"):  # It was listed whole for this very reason, and is still off.
        with visit.write() as connection:
            scans.update(connection, scan, count_gap=gap)
