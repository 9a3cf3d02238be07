"""Search issues, pull requests and discussions, within what one reader may see.

`parse` reads a query, `search` gives a ranked page, and `matching` gives the same threads as a
subquery to combine with other filters. Each raises `UsageError` for a query that it cannot honour.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Subquery, func, literal, select, tuple_, union_all

from service.errors import UsageError
from service.mirror import kinds, repositories, search_index, search_qualifiers
from service.mirror.access import Access
from service.mirror.kinds import Kind
from service.mirror.reads import standing
from service.mirror.reads.conditions import Condition, comment_count
from service.mirror.repositories import Repository
from service.mirror.search_index import Place
from service.mirror.search_qualifiers import KINDS, choice
from service.mirror.search_query import Query, parse

__all__ = ["Hit", "Query", "Results", "condition", "matching", "parse", "search"]

SORTS = {"created": "created_at", "updated": "updated_at", "comments": "comments", "relevance": "score"}
_ORDERS = {
    f"{name}{suffix}": (column, suffix != "-asc") for name, column in SORTS.items() for suffix in ("", "-asc", "-desc")
}
_OWNERS = ("org", "user", "owner")
_NOT_CONDITIONS = ("repo", *_OWNERS, "in", "sort")


class Hit(NamedTuple):
    kind: Kind
    repository: Repository
    number: int
    score: float


class Results(NamedTuple):
    total: int
    hits: list[Hit]
    searched: list[Repository]


def search(
    connection: Connection, access: Access, query: Query, *, sort: str | None = None, limit: int = 30, offset: int = 0
) -> Results:
    """Best match first, unless `sort` (such as `created-asc`) or a `sort:` qualifier says otherwise."""
    name, descending = choice("sort", sort or next(reversed(query.values("sort")), "relevance"), _ORDERS)
    searched, ids = _scope(connection, access, query)
    if name == "score" and all(term.negated for term in query.terms):
        name = "updated_at"
    # Ranking by score alone reads only indexes, never a matching row.
    found = _matching(connection, query, kinds_of(query), ids, [] if name == "score" else [name])
    keys = [found.c[name], found.c.number, found.c.repository_id]
    page = select(found.c.kind, found.c.repository_id, found.c.number, found.c.score)
    page = page.order_by(*((key.desc() if descending else key.asc()).nulls_last() for key in keys))
    if query.terms:  # Finding the words is most of the work, so do it once for the page and the count.
        page = page.add_columns(func.count().over().label("total"))
    rows = connection.execute(page.limit(limit).offset(offset)).all()
    total = rows[0].total if rows and query.terms else len(rows)
    if (offset and not rows) or (not query.terms and (offset or total == limit)):
        total = connection.scalar(
            select(func.count()).select_from(_matching(connection, query, kinds_of(query), ids, []))
        )
    by_id = {repository.id: repository for repository in searched}
    hits = [Hit(kinds.BY_NAME[row[0]], by_id[row[1]], row[2], row[3]) for row in rows if row[1] in by_id]
    return Results(total, hits, searched)


def matching(connection: Connection, access: Access, query: Query, among: Sequence[Kind] = kinds.THREADS) -> Subquery:
    """Columns: `kind` (its name), `repository_id`, `number`, `score`, `created_at` and `updated_at`."""
    return _matching(connection, query, among, _scope(connection, access, query)[1], ["created_at", "updated_at"])


def condition(connection: Connection, access: Access, query: Query, kind: Kind) -> Condition:
    """True for the rows of `kind.table` that match."""
    found = matching(connection, access, query, [kind])
    return tuple_(kind.scope, kind.table.c.number).in_(select(found.c.repository_id, found.c.number))


def kinds_of(query: Query) -> list[Kind]:
    """As on GitHub, discussions are searched only when asked for."""
    named = {KINDS[value] for value in query.values("is", "type") if value in KINDS}
    if query.values("category") or {"answered", "unanswered"} & set(query.values("is")):
        named.add(kinds.DISCUSSION)
    return [kind for kind in kinds.THREADS if kind in named] or [kinds.ISSUE, kinds.PULL_REQUEST]


def _scope(connection: Connection, access: Access, query: Query) -> tuple[list[Repository], list[int] | None]:
    """The repositories to search, and their ids unless that is every one."""
    everything = repositories.where(connection)
    visible = standing.readable(everything, access)
    names, owners = query.values("repo"), query.values(*_OWNERS)
    known_owners = {name.partition("/")[0] for name in visible}
    for missing in [*(n for n in names if n not in visible), *(o for o in owners if o not in known_owners)]:
        raise UsageError(f"`{missing}` cannot be searched: it is not mirrored here, or this token may not read it.")
    barred = {*query.values("repo", *_OWNERS, negated=True)}
    wanted = {*names, *owners}
    searched = [
        repository
        for name, repository in sorted(visible.items())
        if not (spellings := {name, name.partition("/")[0]}) & barred and (spellings & wanted or not wanted)
    ]
    whole = len(searched) == len(everything) and access.patterns is None
    return searched, None if whole else [each.id for each in searched]


def _matching(
    connection: Connection, query: Query, among: Sequence[Kind], ids: list[int] | None, columns: Sequence[str]
) -> Subquery:
    if query.values("in", "sort", negated=True):
        raise UsageError("`in:` and `sort:` cannot be negated. Name what you want, as in in:title,body.")
    places = {choice("in", value, {place.name.lower(): place for place in Place}) for value in query.values("in")}
    wanted, unwanted = ([term for term in query.terms if term.negated is negated] for negated in (False, True))
    hits = search_index.hits(connection, wanted, unwanted, places, ids) if query.terms else None
    branches = []
    for kind in among:
        c = kind.table.c
        score: Any = hits.c.score if hits is not None and wanted else literal(1.0)
        branch = select(literal(kind.name).label("kind"), c.repository_id, c.number, score.label("score"))
        branch = branch.add_columns(*((comment_count(kind) if n == "comments" else c[n]).label(n) for n in columns))
        if hits is not None:
            same = (hits.c.repository_id == c.repository_id) & (hits.c.number == c.number)
            branch = branch.join_from(kind.table, hits, same, isouter=not wanted)
            branch = branch if wanted else branch.where(hits.c.number.is_(None))
        if ids is not None and not wanted:
            branch = branch.where(c.repository_id.in_(ids))
        filters = (each for each in query.qualifiers if each.name not in _NOT_CONDITIONS)
        branches.append(branch.where(*(search_qualifiers.condition(kind, each) for each in filters)))
    return union_all(*branches).subquery()
