"""The sync task: bring one repository up to the pulse that the sweep saw."""

import time

from sqlalchemy import Connection, exists, select

from service.github.budget import TOKEN, Priority
from service.github.faults import AccessLost
from service.mirror import repositories
from service.mirror.kinds import ISSUE, ISSUE_COMMENT, PULL_REQUEST, THREADS, Kind
from service.mirror.records import Channel, Doubt, Ref
from service.mirror.repositories import State
from service.sync import AUDIT, DISCOVER, doubts, scans
from service.sync.census import take_census
from service.sync.details import complete_pull_requests
from service.sync.lanes import list_owed
from service.sync.lookups import describe_repository
from service.sync.refetch import recount, settle_due
from service.sync.scans import Scan
from service.sync.visit import Visit, visit_for
from service.work import tasks
from service.work.outcomes import Wait
from service.work.runner import Run


def sync_repository(run: Run) -> None:
    visit_for(run, Priority.BACKGROUND, bring_up_to_date)


def bring_up_to_date(visit: Visit) -> None:
    """Raises unless the repository is complete, apart from parked rows and kinds that we may not read."""
    with visit.context.db.read() as connection:
        standing = scans.load(connection, [visit.repository.id])[visit.repository.id]
    try:
        failure = list_owed(visit, standing)
    finally:
        _check_name_held(visit)
    if failure:
        if not isinstance(failure, Wait):  # It may fail for good, and deletions of other kinds must still be found.
            _check_counts(visit, standing)
        raise failure
    _doubt_half_known(visit, standing)
    settle_due(visit)
    _check_counts(visit, standing)
    if recount(visit):
        settle_due(visit)
    if not standing[PULL_REQUEST].problem:
        complete_pull_requests(visit)
    _complete_description(visit)
    with visit.write() as connection:
        repositories.mark_swept(connection, [visit.repository.id])


def _doubt_half_known(visit: Visit, standing: dict[Kind, Scan]) -> None:
    """Have each thread looked up that one list showed and another skipped, which leaves every count right."""
    if standing[ISSUE].problem or not visit.repository.shows(ISSUE):
        return
    with visit.context.db.read() as connection:
        refs = set() if standing[PULL_REQUEST].problem else _missing_shapes(visit, connection)
        if visit.repository.mirror_state == State.BACKFILLING:
            refs |= _missing_parents(visit, connection)
        refs -= doubts.load(connection, refs).keys()
    if refs:
        with visit.write() as connection:
            doubts.add(connection, [Doubt(ref, ref.key) for ref in refs])


def _missing_shapes(visit: Visit, connection: Connection) -> set[Ref]:
    """Pull requests seen only as an issue, or only not as one. A later listing will still bring a recent one."""
    c = PULL_REQUEST.table.c
    halves = select(c.number, c.id).where(c.repository_id == visit.repository.id, c.id.is_(None) | c.issue_id.is_(None))
    settled = halves.where(c.mirror_version < time.time() - visit.overlap)
    return {visit.ref(ISSUE if pull_id else PULL_REQUEST, number) for number, pull_id in connection.execute(settled)}


def _missing_parents(visit: Visit, connection: Connection) -> set[Ref]:
    """A backfill can read a comment and then not find its issue, which was deleted or opened meanwhile."""
    number = ISSUE_COMMENT.table.c.issue_number
    orphaned = select(number).where(ISSUE_COMMENT.scope == visit.repository.id).distinct()
    for parent in ISSUE_COMMENT.parents:
        orphaned = orphaned.where(~exists().where(parent.scope == visit.repository.id, parent.table.c.number == number))
    return {visit.ref(ISSUE, each) for each in connection.scalars(orphaned)}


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


def _check_counts(visit: Visit, standing: dict[Kind, Scan]) -> None:
    for kind, scan in standing.items():
        if not kind.parents and not scan.owed and not scan.problem and visit.repository.shows(kind):
            _check_count(visit, kind, scan)


def _check_count(visit: Visit, kind: Kind, scan: Scan) -> None:
    count = (scan.pulse or {}).get("count")
    with visit.context.db.read() as connection:
        held = doubts.expected_counts(connection, kind, [visit.repository.id])[visit.repository.id]
    if count is None:  # The pulse failed. A census brings a total of its own.
        if kind in THREADS and held:
            take_census(visit, kind, scan)
    elif count - held != scan.count_gap or scan.census:
        if kind in THREADS:
            take_census(visit, kind, scan)
        else:
            _accept_gap(visit, scan, count - held)


def _accept_gap(visit: Visit, scan: Scan, gap: int) -> None:
    """A kind that is listed whole needs no census. But its list may lag, and show what the count has dropped."""
    pulse = scan.pulse or {}
    if gap != scan.count_gap and not pulse.get("recount"):
        return  # The next sweep lists it for this very reason.
    since = (scan.census or {}).get("since", pulse["at"])
    with visit.write() as connection:
        if gap < min(scan.count_gap, 0) and pulse["at"] < since + visit.overlap:
            scans.update(connection, scan, census={"since": since})
        else:
            scans.update(connection, scan, census=None, count_gap=gap)
