"""A pull request's combined check state, for any query, view or page that shows it."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, select

from service.db.tables.optional_kinds import optional_kinds
from service.db.tables.sync import scans
from service.kinds import COMMIT_CHECK, PULL_REQUEST, WORKFLOW_RUN, Kind
from service.kinds.tables import repositories
from service.query.conditions import Condition

_NEEDS = {COMMIT_CHECK: ("Checks", "Checks, Commit statuses and Contents"), WORKFLOW_RUN: ("Workflow runs", "Actions")}


def check_state() -> ColumnElement[Any]:
    """For a pull request: `success`, `failure`, `pending`, `none` if its head has no checks, or null if unknown.

    In SQL it is `commit_checks.state`, joined on `repository_id` and `sha = head_sha`.
    """
    commits, pulls = COMMIT_CHECK.table, PULL_REQUEST.table
    is_head = commits.c.repository_id == pulls.c.repository_id, commits.c.sha == pulls.c.head_sha
    return select(commits.c.state).where(*is_head).correlate_except(commits).scalar_subquery()


def unknown_in(connection: Connection, which: Condition) -> list[str]:
    """Why pull requests have no state in the repositories that match, if they have none in any."""
    ours = (optional_kinds.c.repository_id == repositories.c.id) & (optional_kinds.c.kind == COMMIT_CHECK.name)
    scan = (scans.c.repository_id == repositories.c.id) & (scans.c.kind == COMMIT_CHECK.name)
    query = select(repositories.c.full_name, optional_kinds.c.enabled).select_from(repositories)
    query = query.outerjoin(optional_kinds, ours).outerjoin(scans, scan)
    lacking = optional_kinds.c.enabled.is_not(True) | scans.c.pulse.is_(None)
    return [
        not_enabled(name, COMMIT_CHECK) if enabled is False else f"The checks of {name} have not all been listed yet."
        for name, enabled in connection.execute(query.where(which, lacking).limit(1))
    ]


def not_enabled(full_name: str, kind: Kind) -> str:
    what, permissions = _NEEDS[kind]
    return (
        f"{what} are not enabled for {full_name}: Gapless needs read access to {permissions}. "
        "`gapless doctor` says where to approve that."
    )
