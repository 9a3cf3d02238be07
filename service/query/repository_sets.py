"""Reads across repositories: which of them a caller may see, and lists of those."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Text, and_, func, select, true, type_coerce

from service.kinds import REPOSITORY, Kind
from service.kinds.records import Ref
from service.kinds.tables import repositories as table
from service.query import completeness
from service.query.access import Access
from service.query.conditions import Condition
from service.query.mirror import Mirror
from service.store import repositories
from service.store.repositories import ACTIVE, NAME, Repository, State

TYPES = {
    "all": true(),
    "public": table.c.private.is_(False),
    "private": table.c.private.is_(True),
    "forks": table.c.fork.is_(True),
    "sources": table.c.fork.is_(False),
}
_SERVED = (table.c.mirror_state != State.DISABLED) | table.c.last_swept_at.is_not(None)
_SUMMARY = select(
    func.min(table.c.last_swept_at),
    func.count(table.c.last_swept_at),
    *(func.count().filter(table.c.mirror_state == state) for state in State),
)


@dataclass(frozen=True)
class RepositorySet:
    """The repositories that an answer draws on, as a condition and a summary, so that thousands need not be loaded."""

    condition: Condition
    size: int
    states: list[str]
    swept_at: datetime | None  # The oldest of their last sweeps. None if one has had none.

    def gaps(self, connection: Connection, needed: Collection[Kind]) -> completeness.Gaps:
        """It loads only the repositories that may have a gap."""
        suspect: Condition = table.c.id.in_(completeness.IDS_WITH_PROBLEMS)
        if self.states != [State.LIVE]:  # No index serves this test, so it is skipped when all are live.
            suspect |= (table.c.mirror_state == State.BACKFILLING) | table.c.last_swept_at.is_(None)
        return completeness.check(connection, repositories.where(connection, self.condition, suspect), needed)

    def count(self, connection: Connection, of_type: str) -> int:
        query = select(func.count()).select_from(table).where(self.condition, TYPES[of_type])
        return self.size if of_type == "all" else connection.scalar(query) or 0

    def page(self, mirror: Mirror, of_type: str, sort: str, *, descending: bool, size: int, skip: int) -> list[Ref]:
        """Loaded, and sorted by `full_name` or by a time such as `pushed`."""
        order: list[ColumnElement[Any]]
        if sort == "full_name":
            name = sortable_name(mirror.connection)
            order = [name.desc() if descending else name]
        else:
            at = table.c[f"{sort}_at"]
            order = [at.desc().nulls_last(), table.c.id.desc()] if descending else [at.nulls_first(), table.c.id]
        return self._load(mirror, TYPES[of_type], order, size, skip)

    def owner_id(self, mirror: Mirror) -> int | None:
        """Of a set that has one owner. That user is loaded."""
        found = self._load(mirror, true(), [ACTIVE, table.c.id], 1, None)
        return next((mirror.rows[ref]["owner_id"] for ref in found), None)

    def _load(self, mirror: Mirror, where: Condition, order: list[Any], size: int, skip: int | None) -> list[Ref]:
        query = select(table.c.id, table.c.full_name).where(self.condition, where).order_by(*order)
        names = dict(mirror.connection.execute(query.limit(size).offset(skip)).all())
        mirror.admitted |= names
        return mirror.load(Ref(REPOSITORY, each, each) for each in names)


def sortable_name(connection: Connection) -> ColumnElement[str]:
    """PostgreSQL's usual collations ignore punctuation, and SQLite's does not."""
    return type_coerce(NAME.collate("C") if connection.dialect.name == "postgresql" else NAME, Text)


def readable(connection: Connection, access: Access, *by_name: Condition) -> RepositorySet:
    """Those whose content is served to the caller, and whose names meet these conditions."""
    named = and_(access.covers(connection), *by_name)
    condition = and_(named, _SERVED, *_not_superseded(connection, named))
    oldest, swept, *counts = connection.execute(_SUMMARY.where(condition)).one()
    states: list[str] = [state for state, count in zip(State, counts, strict=True) if count]
    return RepositorySet(condition, sum(counts), states, oldest if swept == sum(counts) else None)


def served(connection: Connection, access: Access, by_name: Condition) -> list[Repository]:
    """As `readable`, but loaded, for a few names."""
    named = repositories.where(connection, access.covers(connection), by_name)
    return [each for each in holders(named) if each.mirror_state != State.DISABLED or each.last_swept_at]


def owned_by(connection: Connection, access: Access, owner: str) -> RepositorySet | None:
    """None if the caller can read none of this owner's. Raises `Withheld`."""
    if not (found := readable(connection, access, repositories.owned_by(owner))).size:
        access.explain_absence(connection, repositories.owned_by(owner))
    return found if found.size else None


def find(connection: Connection, access: Access, name: str | int) -> Repository | None:
    """By full name or id, in any state. None if the caller may not see it. Raises `Withheld`."""
    found = repositories.by_id(connection, name) if isinstance(name, int) else repositories.by_name(connection, name)
    return found if found and access.admits(found) else None


def by_ids(connection: Connection, access: Access, ids: Collection[int]) -> list[Repository]:
    return repositories.where(connection, table.c.id.in_(ids), access.covers(connection))


def names(connection: Connection, access: Access, limit: int | None) -> Collection[str]:
    return repositories.names_where(connection, access.covers(connection), limit=limit).values()


def matching(connection: Connection, pattern: str) -> Condition:
    """A name or a pattern, in which the owner is optional. An empty one matches all."""
    return repositories.like(connection, [with_owner(pattern)]) if pattern else true()


def with_owner(pattern: str) -> str:
    return pattern if "/" in pattern else f"*/{pattern}"


def matching_ids(connection: Connection, access: Access, pattern: str) -> list[int] | None:
    """None means all. Raises `Withheld`."""
    if not pattern:
        return access.repository_ids(connection)
    if not (ids := repositories.ids_where(connection, access.covers(connection), matching(connection, pattern))):
        access.explain_absence(connection, matching(connection, pattern))
    return ids


def browse(
    connection: Connection, access: Access, text: str, state: str, *, size: int, skip: int
) -> tuple[list[Repository], Counter[str]]:
    """A page of those whose name contains `text`, in any state or in one, and how many each state has."""
    where = [access.covers(connection), *([NAME.contains(text.lower(), autoescape=True)] if text else [])]
    in_state = [table.c.mirror_state == state] if state else []
    by_state = select(table.c.mirror_state, func.count()).where(*where).group_by(table.c.mirror_state)
    found = repositories.where(connection, *where, *in_state, limit=size, skip=skip)
    return found, Counter(dict(connection.execute(by_state).all()))


def holders(rivals: Collection[Repository]) -> Collection[Repository]:
    """The present holder of each of their names."""
    return {each.full_name.lower(): each for each in sorted(rivals, key=lambda each: (each.active, each.id))}.values()


def _not_superseded(connection: Connection, named: Condition) -> list[Condition]:
    """If a name was reused, only its present holder is served. That is rare, so shared names are looked up first."""
    shared = select(NAME).where(named).group_by(NAME).having(func.count() > 1).correlate(None)
    rivals = repositories.where(connection, NAME.in_(shared))
    superseded = {each.id for each in rivals} - {each.id for each in holders(rivals)}
    return [table.c.id.not_in(superseded)] if superseded else []
