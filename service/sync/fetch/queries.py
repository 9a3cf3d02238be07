"""Our GraphQL queries, written from the kinds' declarations.

GitHub charges a point per hundred connections that a query *could* open, so each shape nests as
little as it can: long threads and replies are fetched afterwards, many parents to a query.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from service import kinds
from service.github.document import Document
from service.kinds import Fetch, Kind, user
from service.kinds.declaration import USER, Children
from service.kinds.reader import place
from service.sync.fetch.commit_summaries import SUMMARY

#: Kinds that REST lists, and that a backfill may fetch in the queries for sets instead.
WITH_SETS = tuple(kind for kind in kinds.CHILDREN if kind.fetch is Fetch.BY_TIME and kind.graphql.children)

_PAGE_INFO = "pageInfo { hasNextPage endCursor }"
_NAME = ("$owner: String!", "$name: String!")


class Nested(NamedTuple):
    """A connection that pages on its own, such as a pull request's reviews."""

    kind: Kind
    declared: Children
    parent_type: str
    selection: str
    replies: "Nested | None" = None  # What each of its nodes has in turn.

    def text(self, first: int | str, after: str = "") -> str:
        arguments = f"first: {first}, after: {after}" if after else f"first: {first}"
        total = "totalCount" if self.declared.is_capped or self.declared.expected else ""
        return f"{self.declared.name}({arguments}) {{ {total} {_PAGE_INFO} nodes {{ {self.selection} }} }}"


@cache
def nested(parent: Kind, fetch: Fetch, *, costly: bool = False) -> tuple[Nested, ...]:
    """The parent's connections that hold kinds which are fetched in this way."""
    found = []
    for kind in kinds.children(parent, fetch):
        for declared in kind.graphql.children:
            if parent in (declared.on or kind.parents):
                extra = fields_of(kind, costly=True) if costly else ""
                selection, replies = declared.select or f"...{kind.graphql.type} {extra}", None
                if declared.replies:
                    replies = Nested(kind, Children(declared.replies[0]), kind.graphql.type, selection)
                elif declared.inner:
                    replies = Nested(kind, Children(declared.inner[0]), kind.graphql.type, declared.inner[1])
                found.append(Nested(kind, declared, parent.graphql.type, selection, replies))
    return tuple(found)


def thread(kind: Kind, *, costly: bool) -> str:
    """The selection for a thread with the first of its children."""
    children = (
        each.text((costly and each.declared.first_in_delta) or each.declared.first)
        for each in nested(kind, Fetch.WITH_PARENT, costly=costly)
    )
    return f"...{kind.graphql.type} {' '.join(children)}"


def newest_first(kind: Kind, order: str, selection: str, beside: Sequence[Nested] = ()) -> Document:
    """One page of a repository's connection, and any `continuation` beside it. Variables: owner, name, first, after."""
    arguments = f"first: $first, after: $after, orderBy: {{field: {order}, direction: DESC}}"
    page = f"page: {kind.graphql.connection}({arguments}) {{ totalCount {_PAGE_INFO} nodes {{ {selection} }} }}"
    variables, fields = _continued(beside)
    return _query([*_NAME, "$first: Int!", "$after: String", *variables], [in_repository(page), *fields])


def by_number(kind: Kind, numbers: Iterable[int]) -> Document:
    """Threads with their children, aliased `n<number>`. Variables: owner, name."""
    selection = thread(kind, costly=True)
    aliases = (f"n{n:d}: {kind.graphql.by_number}(number: {n:d}) {{ {selection} }}" for n in numbers)
    return _query(_NAME, [in_repository(" ".join(aliases))])


def sets_by_number(threads: Sequence[tuple[Kind, str]], beside: Sequence[Nested]) -> Document:
    """The first page of every set of some threads, aliased `n<i>`, and any `continuation` beside them.

    Each thread is given as its kind, and the selection of those connections whose size is `expected`.
    Variables: owner, name, number<i>. The text is long, and without the numbers a server can reuse its parsed form.
    """
    aliases = (
        f"n{i}: {kind.graphql.by_number}(number: $number{i}) {{ ...SetsOf{kind.graphql.type} {sized} }}"
        for i, (kind, sized) in enumerate(threads)
    )
    variables, fields = _continued(beside)
    variables += (f"$number{i}: Int!" for i in range(len(threads)))
    return _query([*_NAME, *variables], [in_repository(" ".join(aliases)), *fields], of_sets=True)


def continuation(wanted: Sequence[Nested]) -> Document:
    """The next children of each of so many parents, aliased `n<i>`. Variables: id<i>, after<i>, first<i>."""
    return _query(*_continued(wanted))


def pulse(extras: Sequence[str], pulsed: Iterable[Kind]) -> Document:
    """Of a repository for each of these extra selections, aliased `r<i>`. Variables: owner<i>, name<i>."""
    variables = [f"$owner{i}: String!, $name{i}: String!" for i in range(len(extras))]
    aliases = [f"r{i}: repository(owner: $owner{i}, name: $name{i}) {{ ...Pulse {x} }}" for i, x in enumerate(extras)]
    fields = " ".join(kind.graphql.connection + kind.graphql.pulse for kind in pulsed)
    fragments = {"Summary": SUMMARY, "Pulse": f"on Repository {{ databaseId nameWithOwner updatedAt {fields} }}"}
    return Document(_query(variables, aliases).text, fragments)


def fields_of(kind: Kind, *, costly: bool = False) -> str:
    """The kind's ordinary fields, or else its costly ones."""
    inner: dict[str, dict[str, None]] = defaultdict(dict)
    for field in kind.fields:
        if (at := place(field, "graphql")) and at.path and field.is_costly == costly:
            first, *rest = at.path.split(".")
            selection = at.select or ("...Actor" if field.refers_to == USER else "")
            for key in reversed(rest):
                selection = _field(key, selection)
            inner[first][selection] = None
    deleted = [] if costly else [kind.graphql.deleted]
    return " ".join([*(_field(name, " ".join(parts)) for name, parts in inner.items()), *deleted])


def _field(name: str, selection: str) -> str:
    return f"{name} {{ {selection} }}" if selection else name


@cache
def _template(*, of_sets: bool) -> Document:
    """All but the text, for queries about sets or for the others."""
    chosen = [kind for kind in kinds.CONTENT if kind.graphql.type and kind.is_set == of_sets and not kind.on_commit]
    fragments = {"Actor": user.FRAGMENT}
    for kind in (*chosen, *WITH_SETS):
        fragments[kind.graphql.type] = f"on {kind.graphql.type} {{ {kind.graphql.select or fields_of(kind)} }}"
    for parent in kinds.THREADS if of_sets else ():
        unsized = (each for each in nested(parent, Fetch.AS_SET) if not each.declared.expected)
        sets = " ".join(f"{each.text(each.declared.first)} {each.declared.total}" for each in unsized)
        fragments[f"SetsOf{parent.graphql.type}"] = (
            f"on {parent.graphql.type} {{ id updatedAt author {{ ...Actor }} {sets} }}"
        )
    optional = {*user.OPTIONAL_FIELDS, *(name for kind in chosen for name in kind.graphql.optional)}
    children = [each for kind in chosen for each in kind.graphql.children]
    connections = {each.name for each in children} | {each.replies[0] for each in children if each.replies}
    return Document("", fragments, optional, connections, connections if of_sets else ())


def _continued(wanted: Sequence[Nested]) -> tuple[list[str], list[str]]:
    variables = [f"$id{i}: ID!, $after{i}: String, $first{i}: Int!" for i in range(len(wanted))]
    fields = [
        f"n{i}: node(id: $id{i}) {{ ... on {each.parent_type} {{ {each.text(f'$first{i}', f'$after{i}')} }} }}"
        for i, each in enumerate(wanted)
    ]
    return variables, fields


def in_repository(selection: str) -> str:
    return f"repository(owner: $owner, name: $name) {{ databaseId {selection} }}"


def _query(variables: Sequence[str], fields: Sequence[str], *, of_sets: bool = False) -> Document:
    return _template(of_sets=of_sets)._replace(text=f"query({', '.join(variables)}) {{ {' '.join(fields)} }}")
