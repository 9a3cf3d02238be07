"""One issue, pull request or discussion with its conversation, in reading order."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, select

from service import kinds
from service.kinds import PULL_REQUEST, Kind
from service.kinds import tables as t
from service.kinds.records import Ref
from service.query import cards, completeness, conversation, filing, large_pages, repository_sets
from service.query.access import Access
from service.query.check_state import check_state
from service.query.conversation import Entry, Post
from service.store.merge import is_known
from service.store.repositories import Repository

LARGE_MARKDOWN_CHARACTERS = 50_000  # Less than for other pages, since Markdown is slow to render.


class Place(NamedTuple):
    """A thread that the caller may read."""

    repository: Repository
    kind: Kind
    number: int


@dataclass(frozen=True)
class Thread:
    repository: Repository
    kind: Kind
    row: Row[Any]
    state: str | None
    labels: list[Row[*tuple[Any, ...]]]
    assignees: list[str]
    reviewers: list[str]
    milestone: str | None
    check_state: str | None
    outline: list[Entry]  # Of all its posts.
    posts: list[Post]  # One page of them.
    filed: filing.Filing | None
    gaps: completeness.Gaps

    @property
    def ref(self) -> Ref:
        return Ref(self.kind, self.repository.id, self.row.number)

    @property
    def total(self) -> int:
        return len(self.outline)

    @property
    def requested_teams(self) -> list[str]:
        """As `owner/slug`."""
        owner = self.repository.full_name.partition("/")[0]
        return [f"{owner}/{team['slug']}" for team in self.row._mapping.get("requested_teams") or ()]

    @property
    def requests_hidden_team(self) -> bool:
        """Users and teams are read together, so where only the teams are unknown, the App may not see one."""
        row = self.row._mapping
        return self.kind is PULL_REQUEST and row["requested_teams"] is None and is_known(row, "reviewer_ids")


def locate(connection: Connection, access: Access, name_or_id: str | int, number: int) -> Place | None:
    """None if the thread is absent or the caller may not see it. Raises `Withheld`."""
    repository = repository_sets.find(connection, access, name_or_id)
    if repository is None:
        return None
    for kind in kinds.THREADS:
        if connection.scalar(select(kind.scope).where(kind.scope == repository.id, kind.table.c.number == number)):
            return Place(repository, kind, number)
    return None


def load(connection: Connection, place: Place, *, size: int, skip: int = 0) -> Thread | None:
    """The thread with `size` of its posts. None if it was deleted since it was located."""
    repository, kind, number = place
    repository_id = repository.id
    outline = conversation.outline(connection, kind, repository_id, number)
    shown = outline[skip : skip + size]
    refs = [Ref(kind, repository_id, number), *(Ref(each.key.kind, repository_id, each.key.id) for each in shown)]
    large_pages.expect_rows(connection, refs, LARGE_MARKDOWN_CHARACTERS)
    row = connection.execute(conversation.with_author(kind, repository_id).where(kind.table.c.number == number)).first()
    if row is None:
        return None
    milestone = select(t.milestones.c.title).where(
        t.milestones.c.repository_id == repository_id, t.milestones.c.id == row._mapping.get("milestone_id")
    )
    checks = select(check_state()).where(PULL_REQUEST.scope == repository_id, t.pull_requests.c.number == number)
    return Thread(
        repository=repository,
        kind=kind,
        row=row,
        state=kind.state(row._asdict()),
        labels=cards.labels_of(connection, kind, [(repository_id, number)])[repository_id, number],
        assignees=_logins(connection, kind, "assignee_ids", row),
        reviewers=_logins(connection, kind, "reviewer_ids", row),
        milestone=connection.scalar(milestone),
        check_state=connection.scalar(checks) if kind is PULL_REQUEST else None,
        outline=outline,
        posts=conversation.posts(connection, repository_id, shown),
        filed=filing.filing_of(connection, kind, repository_id, number),
        gaps=completeness.check(connection, [repository], [kind, *conversation.post_kinds(kind)]),
    )


def _logins(connection: Connection, kind: Kind, link: str, row: Row[Any]) -> list[str]:
    if link not in kind.links:
        return []
    repository_id, number, user_id = kind.links[link].c
    query = select(t.users.c.login).where(
        t.users.c.id == user_id, repository_id == row.repository_id, number == row.number
    )
    return list(connection.scalars(query.order_by(t.users.c.login)))
