"""The full-text index, with the differences between FTS5 and tsvector kept in this file."""

import time
from collections.abc import Collection, Sequence
from enum import IntEnum
from typing import Any

from sqlalchemy import (
    CTE,
    ColumnElement,
    Connection,
    Double,
    Select,
    case,
    cast,
    func,
    literal_column,
    select,
    tuple_,
    union_all,
)

from service.db.engine import Database
from service.db.tables.search import search_erasures, search_words
from service.db.tables.search import search_posts as posts
from service.mirror.search_query import Term

_FEW = 3000
_PAGES_PER_STEP = 64
_PAUSE_SECONDS = 0.02


class Place(IntEnum):
    TITLE = 0
    BODY = 1
    COMMENTS = 2


def hits(
    connection: Connection,
    wanted: Sequence[Term],
    unwanted: Sequence[Term],
    places: Collection[Place],
    repository_ids: Collection[int] | None,
) -> CTE:
    """Threads that have every wanted term somewhere and no unwanted one: `repository_id`, `number`, `score`.

    With nothing wanted, it is the threads that have any unwanted term. A term scores 9 in the title, else 4 in
    the body, else 1; more matching posts add up to 1. The order is therefore the same on both databases.
    """
    each = [
        _posts_with(connection, term).add_columns(literal_column(str(index)).label("term"))
        for index, term in enumerate([*wanted, *unwanted])
    ]
    if wanted and len(each) > 1 and (rare := _rarest(connection, wanted)) is not None:
        # A common word need then be looked for only in the few threads that have the rare one.
        few = _posts_with(connection, wanted[rare]).subquery()
        among = tuple_(_owner(connection), posts.c.number).in_(select(few.c.repository_id, few.c.number))
        each = [query if index == rare else query.where(among) for index, query in enumerate(each)]
    if places:
        each = [query.where(posts.c.place.in_([int(place) for place in places])) for query in each]
    if repository_ids is not None:
        each = [query.where(_owner(connection).in_(repository_ids)) for query in each]
    found = union_all(*each).subquery("found")
    best = [func.min(case((found.c.term == index, found.c.place))) for index in range(len(each))]
    score: Any = cast(func.count(), Double) / (func.count() + 4)
    for place in best[: len(wanted)]:
        score += (3 - place) * (3 - place)
    query = select(found.c.repository_id, found.c.number, score.label("score"))
    if wanted:
        query = query.having(*(p.is_not(None) if i < len(wanted) else p.is_(None) for i, p in enumerate(best)))
    return query.group_by(found.c.number, found.c.repository_id).cte()


def _rarest(connection: Connection, terms: Sequence[Term]) -> int | None:
    """The index of the term that the fewest posts have, if those are few. A phrase is too dear to ask twice."""
    counts = {
        index: connection.scalar(select(func.count()).select_from(_posts_with(connection, term).limit(_FEW).subquery()))
        or 0
        for index, term in enumerate(terms)
        if not term.quoted
    }
    return min((index for index in counts if counts[index] < _FEW), key=counts.__getitem__, default=None)


def _owner(connection: Connection) -> ColumnElement[Any]:
    # "+ 0" keeps SQLite from walking a repository's posts instead of starting from the word index.
    return posts.c.repository_id + 0 if connection.dialect.name == "sqlite" else posts.c.repository_id


def _posts_with(connection: Connection, term: Term) -> Select[Any, Any, Any]:
    """The term is bound as one phrase, so nothing in it is an operator."""
    query = select(posts.c.repository_id, posts.c.number, posts.c.place)
    if connection.dialect.name == "sqlite":
        phrase = '"' + term.text.replace('"', '""') + '"'
        return query.where(search_words.c.words.match(phrase), posts.c.id == search_words.c.rowid + 0)
    words = func.phraseto_tsquery(literal_column("'search_english'"), func.search_plain(term.text))
    return query.where(posts.c.words.bool_op("@@")(words))


def scrub(db: Database, *, seconds: float = float("inf")) -> bool:
    """Take the words of deleted and edited text out of a SQLite file. False if time ran out first.

    They stop matching at once, but FTS5 only marks them as deleted until its segments are merged. The
    merge goes in short transactions, so that webhooks are not held up. PostgreSQL's vacuum needs no help.
    """
    if not db.is_sqlite:
        return True
    with db.read() as connection:
        pending = connection.scalar(select(search_erasures.c.pending))
    deadline = time.monotonic() + seconds
    pages = -_PAGES_PER_STEP  # A negative number starts a merge of everything; a positive one continues it.
    while pending:
        with db.write(durable=False) as connection:
            before = connection.scalar(select(func.total_changes()))
            connection.exec_driver_sql("INSERT INTO search_words (search_words, rank) VALUES ('merge', ?)", (pages,))
            if connection.scalar(select(func.total_changes() - before < 2)):  # FTS5's sign that nothing is left.
                left = func.max(search_erasures.c.pending - pending, 0)
                connection.execute(search_erasures.update().values(pending=left))
                break
        if time.monotonic() > deadline:
            return False
        pages = _PAGES_PER_STEP
        time.sleep(_PAUSE_SECONDS)
    return True
