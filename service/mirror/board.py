"""Issues and pull requests across repositories, sorted into lanes by where they stand."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Row,
    Select,
    Subquery,
    Text,
    case,
    cast,
    exists,
    false,
    func,
    or_,
    select,
    text,
    tuple_,
)

from service.db.tables import mirror as t
from service.mirror import kinds
from service.mirror.kinds import ISSUE, PULL_REQUEST, Kind

Key = tuple[int, int]  # Repository id and number.

_VERDICTS = ("approved", "changes_requested", "dismissed")


class Lane(StrEnum):
    OPEN = "open"
    DRAFT = "draft"
    IN_REVIEW = "in review"
    APPROVED = "approved"
    DONE = "done"


@dataclass(frozen=True)
class Filters:
    repository_ids: Collection[int] | None = None  # None: all. The caller applies the reader's access here.
    kinds: Sequence[Kind] = (ISSUE, PULL_REQUEST)
    label: str = ""
    author: str = ""
    assignee: str = ""
    among: Collection[Key] | None = None


class Card(NamedTuple):
    kind: Kind
    row: Row[Any]
    state: str | None
    labels: list[Row[*tuple[Any, ...]]]


@dataclass
class Column:
    total: int = 0
    cards: list[Card] = field(default_factory=list)


class _Place(NamedTuple):
    updated: float
    key: Key
    kind: Kind


def columns(
    connection: Connection, filters: Filters, *, size: int, skip: int = 0, only: Lane | None = None
) -> dict[Lane, Column]:
    """Each lane's total, and `size` of its cards, last updated first. With `only`, other lanes get no cards."""
    found = {lane: Column() for lane in Lane}
    places: dict[Lane, list[_Place]] = defaultdict(list)
    for kind in filters.kinds:
        for lane, total, row in _leaders(connection, kind, filters, skip + size):
            found[lane].total += total
            updated = row.updated_at.timestamp() if row.updated_at else 0
            places[lane].append(_Place(updated, (row.repository_id, row.number), kind))
    for lane in [only] if only else Lane:
        shown = sorted(places[lane], key=lambda place: (place.updated, place.key), reverse=True)[skip : skip + size]
        cards = {kind: _cards(connection, kind, [p.key for p in shown if p.kind is kind]) for kind in filters.kinds}
        # A row can be deleted between the two reads.
        found[lane].cards = [cards[p.kind][p.key] for p in shown if p.key in cards[p.kind]]
    return found


def narrowed(connection: Connection, filters: Filters, found: Subquery, *, most: int) -> Filters:
    """Only the `most` last updated of a search's hits that pass the filters, so that the search runs once."""
    query = select(found.c.repository_id, found.c.number).order_by(*_newest_first(found.c)).limit(most)
    if any(conditions := [list(_conditions(kind, filters)) for kind in filters.kinds]):
        passes = [
            exists().where(kind.scope == found.c.repository_id, kind.table.c.number == found.c.number, *each)
            for kind, each in zip(filters.kinds, conditions, strict=True)
        ]
        query = query.where(or_(*passes))
    return Filters(kinds=filters.kinds, among=[(row[0], row[1]) for row in connection.execute(query)])


def labels_of(connection: Connection, kind: Kind, keys: Collection[Key]) -> dict[Key, list[Row[*tuple[Any, ...]]]]:
    repository_id, number, label_id = kind.links["label_ids"].c
    query = (
        select(repository_id, number, t.labels.c.name, t.labels.c.color)
        .join(t.labels, (t.labels.c.id == label_id) & (t.labels.c.repository_id == repository_id))
        .where(_one_of(repository_id, number, keys))
        .order_by(t.labels.c.name)
    )
    found: dict[Key, list[Row[*tuple[Any, ...]]]] = defaultdict(list)
    for row in connection.execute(query):
        found[row[0], row[1]].append(row)
    return found


def _leaders(connection: Connection, kind: Kind, filters: Filters, depth: int) -> Iterator[tuple[Lane, int, Any]]:
    """The first `depth` rows of each lane. The first of each comes with the lane's total, the others with 0."""
    c = kind.table.c
    matching = select(c.repository_id, c.number, c.updated_at).where(*_conditions(kind, filters))
    totals = dict(connection.execute(matching.with_only_columns(c.state, func.count()).group_by(c.state)).all())
    for lane, state in ((Lane.OPEN, "open"), (Lane.DONE, "closed")):
        query = matching.where(c.state == state)
        if kind is PULL_REQUEST and lane is Lane.OPEN:
            for pull in connection.execute(_ranked_by_review(query, depth)):
                yield Lane(pull.lane), pull.total if pull.place == 1 else 0, pull
            continue
        for place, row in enumerate(connection.execute(query.order_by(*_newest_first(c)).limit(depth))):
            yield lane, 0 if place else totals.get(state, 0), row


def _newest_first(c: Any) -> list[ColumnElement[Any]]:
    return [c.updated_at.desc(), c.repository_id.desc(), c.number.desc()]


def _ranked_by_review(open_pulls: Select[Any, Any, Any], depth: int) -> Select[Any]:
    # Materialised, or the lane would be worked out again for each place that names it.
    laned = open_pulls.add_columns(_review_lane().label("lane")).cte().prefix_with("MATERIALIZED")
    ranked = select(
        laned,
        func.row_number().over(partition_by=laned.c.lane, order_by=_newest_first(laned.c)).label("place"),
        func.count().over(partition_by=laned.c.lane).label("total"),
    ).subquery()
    return select(ranked).where(ranked.c.place <= depth)


def _review_lane() -> ColumnElement[str]:
    """Only a reviewer's latest verdict stands, and a mere comment is no verdict."""
    pull, review, later = t.pull_requests.c, t.reviews.c, t.reviews.alias().c
    of_pull = (review.repository_id == pull.repository_id) & (review.pull_number == pull.number)
    superseded = exists().where(
        later.repository_id == review.repository_id,
        later.pull_number == review.pull_number,
        later.user_id.is_not_distinct_from(review.user_id),
        later.state.in_(_VERDICTS),
        tuple_(later.submitted_at, later.id) > tuple_(review.submitted_at, review.id),
    )

    def stands(verdict: str) -> ColumnElement[bool]:
        return exists().where(of_pull, review.state == verdict, ~superseded)

    asked = t.pull_request_reviewers.c
    under_review = or_(
        exists().where(of_pull, review.user_id.is_distinct_from(pull.user_id)),
        exists().where(asked.repository_id == pull.repository_id, asked.pull_number == pull.number),
        cast(pull.requested_teams, Text) != "[]",
    )
    return case(
        (pull.draft, Lane.DRAFT.value),
        (stands("approved") & ~stands("changes_requested"), Lane.APPROVED.value),
        (under_review, Lane.IN_REVIEW.value),
        else_=Lane.OPEN.value,
    )


def _conditions(kind: Kind, filters: Filters) -> Iterator[ColumnElement[bool]]:
    c = kind.table.c

    def linked(link: str, targets: Select[Any]) -> ColumnElement[bool]:
        repository_id, number, target = kind.links[link].c
        return tuple_(c.repository_id, c.number).in_(select(repository_id, number).where(target.in_(targets)))

    if filters.repository_ids is not None:
        yield c.repository_id.in_(filters.repository_ids)
    if filters.among is not None:
        yield _one_of(c.repository_id, c.number, filters.among)
    if filters.label:
        yield linked("label_ids", select(t.labels.c.id).where(func.lower(t.labels.c.name) == func.lower(filters.label)))
    if filters.author:
        yield c.user_id.in_(_user(filters.author))
    if filters.assignee:
        yield linked("assignee_ids", _user(filters.assignee))


def _user(login: str) -> Select[Any]:
    return select(t.users.c.id).where(func.lower(t.users.c.login) == login.lower())


def _one_of(repository_id: Any, number: Any, keys: Collection[Key]) -> ColumnElement[bool]:
    """As a table of values: for a plain list of pairs, SQLite uses no index and PostgreSQL plans slowly."""
    if not keys:
        return false()
    rows = ", ".join(f"({key[0]:d}, {key[1]:d})" for key in keys)
    wanted = text(f"SELECT column1, column2 FROM (VALUES {rows}) AS wanted")
    return tuple_(repository_id, number).in_(wanted.columns(column1=BigInteger, column2=BigInteger))


def _cards(connection: Connection, kind: Kind, keys: Collection[Key]) -> dict[Key, Card]:
    if not keys:
        return {}
    c, repository = kind.table.c, t.repositories.c
    names = ("repository_id", "number", "title", "state", "draft", "merged", "comments", "updated_at")
    query = (
        select(*(c[name] for name in names if name in c), repository.full_name, repository.mirror_state)
        .add_columns(t.users.c.login)
        .join_from(kind.table, t.repositories, repository.id == c.repository_id)
        .outerjoin(t.users, t.users.c.id == c.user_id)
        .where(_one_of(c.repository_id, c.number, keys))
    )
    labels = labels_of(connection, kind, keys)
    rows = {(row.repository_id, row.number): row for row in connection.execute(query)}
    return {key: Card(kind, row, kinds.state_of(kind, row._asdict()), labels[key]) for key, row in rows.items()}
