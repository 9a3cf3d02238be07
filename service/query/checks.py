"""A commit's check runs, statuses and workflow runs. Each commit is complete or not on its own."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, func, or_, select

from service.db import bulk
from service.errors import UsageError
from service.kinds import CHECK_RUN, COMMIT_CHECK, COMMIT_STATUS, WORKFLOW_RUN, Kind
from service.kinds.commit_check import NO_CHECKS, PENDING, combined_state
from service.kinds.records import Ref
from service.kinds.tables import commit_checks, pull_requests, repositories
from service.query.batches import among
from service.query.check_state import not_enabled
from service.query.completeness import Gaps
from service.query.conditions import Condition, user_ids
from service.query.errors import InvalidArgument, NotMirrored
from service.query.repository import RepositoryView
from service.query.search.qualifiers import in_period
from service.store import heads, optional_kinds
from service.store.repositories import Repository

_SHA = re.compile(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}")
_PULL_HEAD = re.compile(r"pull/([0-9]{1,18})/head")


@dataclass(frozen=True)
class WorkflowRunFilter:
    """An empty field matches everything."""

    head_sha: str = ""
    branch: str = ""
    event: str = ""
    state: str = ""  # A status or a conclusion.
    actor: str = ""
    check_suite_id: int = 0
    workflow: int | str = ""  # Its id, or its file's name.
    created: str = ""  # A date or a range, as in a search.


def require_enabled(view: RepositoryView, kind: Kind) -> None:
    """Raises `NotMirrored` if our credentials lack an optional permission that this kind needs."""
    for error in disabled(view.mirror.connection, [view.repository], kind).values():
        raise error


def disabled(connection: Connection, sources: Collection[Repository], kind: Kind) -> dict[int, NotMirrored]:
    """By repository id, the error for each in which this kind is not enabled."""
    enabled = optional_kinds.load(connection, [each.id for each in sources])
    return {
        each.id: NotMirrored(not_enabled(each.full_name, needed))
        for each in sources
        for needed in (kind, COMMIT_CHECK)
        if enabled[each.id].get(needed) is False
    }


def resolve(view: RepositoryView, ref: str) -> str:
    """The SHA that a full SHA, the default branch, an open pull request's branch or `pull/N/head` names."""
    if _SHA.fullmatch(ref):
        return ref.lower()
    connection, repository_id = view.mirror.connection, view.repository.id
    name, pulls = ref.removeprefix("refs/"), pull_requests.c
    branch = name.removeprefix("heads/")
    default_branch = connection.scalar(select(repositories.c.default_branch).where(repositories.c.id == repository_id))
    query = select(pulls.head_sha).where(pulls.repository_id == repository_id, pulls.head_sha.is_not(None))
    if number := _PULL_HEAD.fullmatch(name):
        query = query.where(pulls.number == int(number[1]))
    elif ref == "HEAD" or branch == default_branch:
        query = select(commit_checks.c.sha).where(COMMIT_CHECK.scope == repository_id, heads.IS_DEFAULT_HEAD)
    else:
        query = query.where(pulls.state == "open", pulls.head_repository_id == repository_id, pulls.head_ref == branch)
    if len(shas := set(connection.scalars(query))) != 1:
        raise NotMirrored(
            f"Gapless does not know which commit {ref[:100]!r} is. It takes a full SHA, the default branch, "
            "an open pull request's branch or pull/NUMBER/head."
        )
    return str(shas.pop())


def gaps(view: RepositoryView, sha: str, kind: Kind) -> Gaps:
    """Why this commit's rows of this kind may not be all. Raises `NotMirrored` if they will not become so."""
    [found] = gaps_by_commit(view.mirror.connection, [(view.repository.id, sha)], kind, view.gaps.parked).values()
    if isinstance(found, NotMirrored):
        raise found
    return found


def gaps_by_commit(
    connection: Connection, commits: Collection[tuple[int, str]], kind: Kind, parked: Collection[tuple[int, str, str]]
) -> dict[tuple[int, str], Gaps | NotMirrored]:
    """As `gaps`, for many commits, each given as repository id and SHA."""
    rows = bulk.find(connection, commit_checks, ("repository_id", "sha"), commits)
    listed = {(row["repository_id"], row["sha"]): row["mirror_listed"] for row in rows}
    head = [pull_requests.c.repository_id, pull_requests.c.head_sha]
    unheld = set(commits) - listed.keys()
    pull_heads = {tuple(row) for row in connection.execute(select(*head).where(*among(head, unheld)))} if unheld else ()

    def of(repository_id: int, sha: str) -> Gaps | NotMirrored:
        kinds_listed = listed.get((repository_id, sha))
        if kind.name in (kinds_listed or ()) and (repository_id, COMMIT_CHECK.name, sha) not in parked:
            return Gaps([], set())
        if kinds_listed == []:
            return NotMirrored(f"GitHub did not have the commit {sha} when Gapless last asked.")
        if (repository_id, sha) in unheld and (repository_id, sha) not in pull_heads:
            return NotMirrored(f"Gapless does not hold the checks of {sha}, which is not the head of any pull request.")
        return Gaps([f"Gapless has not yet listed all the {kind.table_name.replace('_', ' ')} of {sha}."], set())

    return {at: of(*at) for at in commits}


def check_runs(view: RepositoryView, sha: str, *, name: str = "", status: str = "", app_id: int = 0) -> list[Ref]:
    """Newest first. An empty argument matches everything."""
    c = CHECK_RUN.table.c
    where = _equal(CHECK_RUN, head_sha=sha, name=name, status=status, app_id=app_id)
    return _refs(view, CHECK_RUN, where, [c.id.desc()])


def statuses(view: RepositoryView, sha: str, *, newest_first: bool = True) -> list[Ref]:
    """The latest of each context."""
    c = COMMIT_STATUS.table.c
    return _refs(
        view, COMMIT_STATUS, [c.sha == sha], [c.created_at.desc() if newest_first else c.created_at, c.context_key]
    )


def state_of_statuses(view: RepositoryView, sha: str, *, is_complete: bool) -> str:
    """As GitHub's combined status: check runs play no part, and a commit with no status is pending."""
    query = select(COMMIT_STATUS.table.c.state).filter_by(repository_id=view.repository.id, sha=sha)
    states = list(view.mirror.connection.scalars(query))
    state = combined_state(states if is_complete else [*states, PENDING])
    return PENDING if state == NO_CHECKS else state


def workflow_runs(view: RepositoryView, wanted: WorkflowRunFilter, limit: int, offset: int) -> tuple[list[Ref], int]:
    """A page of them, newest first, and how many match in all."""
    c = WORKFLOW_RUN.table.c
    where = _equal(
        WORKFLOW_RUN,
        head_sha=wanted.head_sha,
        head_branch=wanted.branch,
        event=wanted.event,
        check_suite_id=wanted.check_suite_id,
    )
    if wanted.state:
        where.append(or_(c.status == wanted.state, c.conclusion == wanted.state))
    if wanted.actor:
        where.append(c.actor_id.in_(user_ids(wanted.actor)))
    if isinstance(wanted.workflow, int):
        where.append(c.workflow_id == wanted.workflow)
    elif wanted.workflow:
        where.append(c.path == f".github/workflows/{wanted.workflow}")
    if wanted.created:
        try:
            where.append(in_period(c.created_at, "created", wanted.created))
        except UsageError as error:
            raise InvalidArgument("created", str(error).replace("created:", "created=")) from None
    total = view.mirror.connection.scalar(select(func.count()).where(WORKFLOW_RUN.scope == view.repository.id, *where))
    return _refs(view, WORKFLOW_RUN, where, [c.created_at.desc(), c.id.desc()], limit, offset), total or 0


def filter_gaps(view: RepositoryView, sha: str, wanted: WorkflowRunFilter) -> Gaps:
    """A filter on what only REST says of a run cannot match the commit's runs that REST has not described."""
    c = WORKFLOW_RUN.table.c
    if not (wanted.branch or wanted.actor or (wanted.workflow and isinstance(wanted.workflow, str))):
        return Gaps([], set())
    undescribed = _refs(view, WORKFLOW_RUN, [c.head_sha == sha, c.run_attempt.is_(None), c.path.is_(None)], [], 1)
    reason = f"Gapless does not know the branch, actor and file of every workflow run of {sha}. Filter by `head_sha`."
    return Gaps([reason] if undescribed else [], set())


def find(view: RepositoryView, kind: Kind, row_id: int) -> Ref:
    """A check run or a workflow run, loaded. One that we do not hold may well be on GitHub."""
    if not (found := view.mirror.load(_refs(view, kind, [kind.table.c.id == row_id], []))):
        raise NotMirrored(f"Gapless does not hold {kind.name.replace('_', ' ')} {row_id}.")
    return found[0]


def open_pull_requests(view: RepositoryView, shas: Collection[str]) -> dict[str, list[Any]]:
    """By SHA: the pull requests that GitHub names in a run on that commit. It leaves out those from forks."""
    c, repository_id = pull_requests.c, view.repository.id
    query = select(c.id, c.number, c.head_ref, c.head_sha, c.base_ref, c.base_sha).where(c.head_sha.in_(shas))
    found: dict[str, list[Any]] = {sha: [] for sha in shas}
    own = query.filter_by(repository_id=repository_id, head_repository_id=repository_id, state="open")
    for pull in view.mirror.connection.execute(own.order_by(c.number)):
        found[pull.head_sha].append(pull)
    return found


def _equal(kind: Kind, **values: object) -> list[Condition]:
    return [kind.table.c[name] == value for name, value in values.items() if value]


def _refs(
    view: RepositoryView,
    kind: Kind,
    where: list[Condition],
    order: list[Any],
    limit: int | None = None,
    offset: int = 0,
) -> list[Ref]:
    query = select(*kind.table.c[kind.identity]).where(kind.scope == view.repository.id, *where).order_by(*order)
    found = view.mirror.connection.execute(query.limit(limit).offset(offset))
    return [Ref(kind, view.repository.id, tuple(row)) for row in found]
