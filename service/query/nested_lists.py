"""The lists that are read under many parents at once, with their filters and orders."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, Connection, or_, select

from service.kinds import LABEL, MILESTONE, PULL_REQUEST, RELEASE, REPOSITORY, REVIEW, Kind
from service.kinds import tables as t
from service.query import conditions, lists, repository_sets
from service.query.access import Access
from service.query.batches import NestedList
from service.query.conditions import Condition
from service.query.errors import InvalidArgument
from service.query.lists import MAX_LABELS, Order, ThreadFilter
from service.query.paging import Part
from service.query.repository import PUBLISHED, is_named


def threads(kind: Kind, holder: Kind, wanted: ThreadFilter, order: Order, *where: Condition) -> NestedList:
    """Of a repository, whose parent is its id, or of a label or milestone, whose parent is that id and its own."""
    parent: list[ColumnElement[Any]] = [kind.scope]
    if holder is MILESTONE:
        parent.append(kind.table.c.milestone_id)
    elif holder is LABEL:
        repository_id, number, label_id = kind.links["label_ids"].alias().c
        parent.append(label_id)
        where = (*where, repository_id == kind.scope, number == kind.table.c.number)
    filters = [*lists.filters(kind, wanted), *lists.updated_since(kind, wanted.since)]
    part = Part(kind, lists.sort_value(kind, order), [*filters, *where])
    return NestedList(part, parent, order.descending)


def in_any_state(kind: Kind, states: Collection[str]) -> Condition:
    """A merged pull request is `merged`, and not `closed`."""
    c = kind.table.c
    if kind is not PULL_REQUEST:
        return c.state.in_(states)
    closed = c.state == "closed"
    meanings = {"open": c.state == "open", "merged": closed & c.merged, "closed": closed & c.merged.is_not(True)}
    return or_(*(meanings[state] for state in sorted(states)))


def with_any_label(kind: Kind, names: Collection[str]) -> Condition:
    if len(names) > MAX_LABELS:
        raise InvalidArgument("labels", f"`labels` takes at most {MAX_LABELS} names.")
    named = or_(*(conditions.same_text(t.labels.c.name, name) for name in names))
    return conditions.linked(kind, "label_ids", select(t.labels.c.id).where(named))


def in_milestone(kind: Kind, column: str, value: int) -> Condition:
    """The milestone is named by its `id` or its `number`."""
    return conditions.in_milestone(kind, t.milestones.c[column] == value)


def answered(kind: Kind, yes: bool) -> Condition:
    return kind.table.c.answer_id.is_not(None) if yes else kind.table.c.answer_id.is_(None)


def children(kind: Kind, order: Order, *where: Condition, under: str = "") -> NestedList:
    """A parent is a repository's id and a thread's number and then, if `under` names a column, its value."""
    parent = [kind.scope, *(kind.table.c[name] for name in (kind.number, under) if name)]
    return NestedList(Part(kind, lists.sort_value(kind, order), where), parent, order.descending)


def top_level(kind: Kind) -> Condition:
    return kind.table.c.parent_id.is_(None)


def reviews(author: str | None, states: Collection[str]) -> NestedList:
    where = [conditions.written_by(REVIEW, author)] if author else []
    return children(REVIEW, Order(), *where, *([in_any_state(REVIEW, states)] if states else []))


def releases(*, descending: bool, final_only: bool = False) -> NestedList:
    where = [PUBLISHED, *([t.releases.c.prerelease.is_not(True)] if final_only else [])]
    return NestedList(Part(RELEASE, t.releases.c.created_at, where), [RELEASE.scope], descending)


def named(kind: Kind, name: str | int) -> NestedList:
    """A repository's label, milestone or release. The newest is first, since a name can be reused."""
    return NestedList(Part(kind, None, [is_named(kind, name)]), [kind.scope], descending=True)


def whole(kind: Kind) -> NestedList:
    """All of a repository's rows of a kind, by id."""
    return NestedList(Part(kind), [kind.scope])


def repositories(connection: Connection, access: Access, order: Order, **equal: object) -> NestedList:
    """Those that the caller can read, with these values, such as `fork=False`. A parent is an owner's id."""
    c = t.repositories.c
    value = repository_sets.sortable_name(connection) if order.by == "name" else c.get(order.by or "")
    where = [repository_sets.readable(connection, access).condition, *(c[name] == v for name, v in equal.items())]
    return NestedList(Part(REPOSITORY, value, where), [c.owner_id], order.descending)
