"""Which release an issue, pull request or discussion is filed under.

The rule itself is the SELECT in `service.query.filing_rule`, which is also the view `next_releases`,
so the archive, the thread view and SQL cannot disagree.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, ColumnElement, Connection, FromClause, Select, bindparam, func, select, true

from service.kinds import RELEASE, Kind
from service.kinds.records import Ref
from service.kinds.tables import releases, repositories
from service.query import filing_rule
from service.store.repositories import ids_where

_BEFORE_GITHUB = datetime(1970, 1, 1, tzinfo=UTC)


class Status(StrEnum):
    FILED = "filed"
    ACTIVE = "active"  # Open, or closed with no release since.
    UNKNOWN = "unknown"  # Closed, but the mirror's release history is incomplete.


class Filing(NamedTuple):
    status: Status
    next_release: str | None  # The tag, if it is filed.
    release_id: int | None
    completed: bool  # False if it is open, unmerged, not planned, a duplicate or outdated.


@dataclass(frozen=True)
class Counted:
    """Which published releases count. By default, all."""

    prereleases: bool = True
    tags: tuple[str, ...] = ()  # Shell-style patterns, in which case matters.


def filing_of(connection: Connection, kind: Kind, repository_id: int, number: int) -> Filing | None:
    """None if there is no such item."""
    row = connection.execute(_select_one(kind), {"repository_id": repository_id, "number": number}).first()
    return _filing(row) if row else None


def filings(
    connection: Connection, kind: Kind, repository_id: int, counted: Counted, only: Collection[int] | None = None
) -> Iterator[tuple[int, Filing]]:
    """Every item of one kind, or `only` those with these numbers, by number."""
    ids = None if counted == Counted() else counted_releases(connection, repository_id, counted)
    query = _select_many(kind, narrowed=ids is not None, chosen=only is not None)
    rows = connection.execute(query, {"repository_id": repository_id, "ids": ids, "numbers": list(only or ())})
    return ((row.number, _filing(row)) for row in rows)


def shipped_in(connection: Connection, kind: Kind, release: Ref) -> list[int]:
    """The numbers of the completed items that are filed under this release, highest first.

    The rule is slow on a whole repository, so it is run only on the items that it could file here.
    """
    c = releases.c
    row = connection.execute(_published(release, c.tag_name, c.published_at).where(c.id == release.key)).first()
    if row is None:
        return []
    since = connection.scalar(_published(release, func.max(c.published_at)).where(c.published_at < row.published_at))
    bounds = {"since": since or _BEFORE_GITHUB, "until": row.published_at, "version": row.tag_name.lstrip("vV")}
    values = {"repository_id": release.repository_id, "release_id": release.key} | bounds
    return sorted(connection.scalars(_select_shipped(kind), values), reverse=True)


def neighbours(connection: Connection, release: Ref) -> tuple[str | None, str | None]:
    """The tags of the releases that were published just before and just after this one."""
    c = releases.c
    own = _published(release, c.tag_name)
    if (at := connection.scalar(_published(release, c.published_at).where(c.id == release.key))) is None:
        return None, None
    earlier = own.where(c.published_at <= at, (c.published_at < at) | (c.id < release.key))
    later = own.where(c.published_at >= at, (c.published_at > at) | (c.id > release.key))
    return (
        connection.scalar(earlier.order_by(c.published_at.desc(), c.id.desc()).limit(1)),
        connection.scalar(later.order_by(c.published_at, c.id).limit(1)),
    )


def counted_releases(connection: Connection, repository_id: int, counted: Counted) -> list[int]:
    """The ids of the releases that items can be filed under, oldest first."""
    query = select(releases.c.id, releases.c.tag_name, releases.c.prerelease)
    query = query.where(releases.c.repository_id == repository_id, filing_rule.published(releases))
    return [
        release_id
        for release_id, tag, prerelease in connection.execute(query.order_by(releases.c.published_at, releases.c.id))
        if counted.prereleases or not prerelease
        if not counted.tags or any(fnmatchcase(tag, pattern) for pattern in counted.tags)
    ]


def with_whole_history(connection: Connection, *conditions: ColumnElement[bool]) -> set[int]:
    """The ids of the matching repositories whose release history is complete."""
    return set(ids_where(connection, *conditions, filing_rule.has_all_releases(repositories.c.id)))


@cache  # Building the rule takes longer than running it on a small repository.
def _select_many(kind: Kind, *, narrowed: bool, chosen: bool) -> Select[Any]:
    # Written out, because there may be more than a statement has parameters.
    ids = bindparam("ids", type_=BigInteger, expanding=True, literal_execute=True)

    def narrowing(release: FromClause) -> ColumnElement[bool]:
        # "+ 0" keeps the planner walking releases by date rather than looking up every id for every item.
        return (release.c.id + 0).in_(ids) if narrowed else true()

    number = kind.table.c.number
    query = filing_rule.rule(kind.table, narrowing).where(kind.scope == bindparam("repository_id")).order_by(number)
    return query.where(number.in_(bindparam("numbers", expanding=True))) if chosen else query


@cache
def _select_shipped(kind: Kind) -> Select[Any]:
    number = kind.table.c.number
    filed = filing_rule.rule(kind.table).where(kind.scope == bindparam("repository_id"))
    column, filed = filed.selected_columns, filed.where(number.in_(filing_rule.candidates(kind.table)))
    return filed.with_only_columns(number).where(column.release_id == bindparam("release_id"), column.completed)


@cache
def _select_one(kind: Kind) -> Select[Any]:
    this = (kind.scope == bindparam("repository_id")) & (kind.table.c.number == bindparam("number"))
    return filing_rule.rule(kind.table).where(this)


def _published(release: Ref, *columns: ColumnElement[Any]) -> Select[*tuple[Any, ...]]:
    """Of the releases in this one's repository."""
    return select(*columns).where(RELEASE.scope == release.repository_id, filing_rule.published(releases))


def _filing(row: Any) -> Filing:
    return Filing(Status(row.status), row.next_release, row.release_id, bool(row.completed))
