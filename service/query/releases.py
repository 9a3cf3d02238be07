"""Published releases: a list across repositories, and one release with what it shipped."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from service.kinds import DISCUSSION, ISSUE, PULL_REQUEST, RELEASE, Kind
from service.kinds.records import Ref
from service.kinds.tables import releases, repositories
from service.query import cards, filing, large_pages, lists
from service.query.cards import Card
from service.query.errors import QueryError
from service.query.repository import PUBLISHED, RepositoryView
from service.query.repository_sets import RepositorySet
from service.query.thread import LARGE_MARKDOWN_CHARACTERS
from service.store.merge import Row

SHIPPED_KINDS = (PULL_REQUEST, ISSUE, DISCUSSION)
TYPES = {"stable": releases.c.prerelease.is_not(True), "prerelease": releases.c.prerelease.is_(True)}


class Listed(NamedTuple):
    total: int
    cards: list[Card]


class Shipped(NamedTuple):
    totals: Counter[Kind]
    cards: list[Card]  # One page of them, in the order of `SHIPPED_KINDS` and then newest first.


@dataclass(frozen=True)
class Release:
    row: Row
    author: str | None
    is_latest: bool
    earlier_tag: str | None  # Of the releases that were published just before and after it.
    later_tag: str | None
    shipped: Shipped | None  # None while the repository's releases are incomplete.


def page(connection: Connection, within: RepositorySet, *, of_type: str = "", size: int, skip: int = 0) -> Listed:
    """Last published first."""
    c = releases.c
    where = [c.repository_id.in_(select(repositories.c.id).where(within.condition)), PUBLISHED]
    where += [TYPES[of_type]] if of_type else []
    newest_first = select(c.repository_id, c.id).where(*where).order_by(c.published_at.desc().nulls_last(), c.id.desc())
    refs = [Ref(RELEASE, *key) for key in connection.execute(newest_first.limit(size).offset(skip))]
    total = connection.scalar(select(func.count()).select_from(releases).where(*where)) or 0
    return Listed(total, cards.load(connection, refs))


def latest_id(view: RepositoryView) -> int | None:
    """Of the release that the API calls the latest."""
    with suppress(QueryError):
        return int(lists.latest_release(view).key)
    return None


def load(view: RepositoryView, tag: str, *, size: int, skip: int = 0) -> Release:
    """With `size` of the threads that it shipped. Raises a `QueryError` if there is no such release."""
    connection, ref = view.mirror.connection, view.named(RELEASE, tag)
    large_pages.expect_rows(connection, [ref], LARGE_MARKDOWN_CHARACTERS)
    row = view.mirror.rows[ref]
    earlier, later = filing.neighbours(connection, ref)
    return Release(
        row=row,
        author=view.mirror.users.get(row["user_id"], {}).get("login"),
        is_latest=latest_id(view) == ref.key,
        earlier_tag=earlier,
        later_tag=later,
        shipped=_shipped(view, ref, size, skip),
    )


def _shipped(view: RepositoryView, release: Ref, size: int, skip: int) -> Shipped | None:
    connection = view.mirror.connection
    if not filing.with_whole_history(connection, repositories.c.id == release.repository_id):
        return None
    refs = [
        Ref(kind, release.repository_id, number)
        for kind in filter(view.repository.shows, SHIPPED_KINDS)
        for number in filing.shipped_in(connection, kind, release)
    ]
    return Shipped(Counter(ref.kind for ref in refs), cards.load(connection, refs[skip : skip + size]))
