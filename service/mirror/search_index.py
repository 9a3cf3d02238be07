"""The full-text index, with the differences between FTS5 and tsvector kept in this file."""

import time
from collections.abc import Collection, Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from sqlalchemy import (
    CTE,
    ColumnElement,
    Connection,
    Double,
    Select,
    Subquery,
    case,
    cast,
    func,
    literal_column,
    select,
    true,
    tuple_,
    union,
    union_all,
)

from service.db.engine import Database
from service.db.tables.search import search_erasures, search_words
from service.db.tables.search import search_posts as posts
from service.mirror.access import in_repositories
from service.mirror.reads.conditions import unindexed
from service.mirror.search_query import Term

#: Titles are the quick measure of how common a word is. About fifteen posts have it for each title that does.
COMMON_TITLES = 600
RARE_TITLES = 150
#: By place. One word in the title outweighs the most words that a query may have anywhere else.
_WEIGHTS = (100, 4, 1)
_PAGES_PER_STEP = 64
_PAUSE_SECONDS = 0.02


class Place(IntEnum):
    TITLE = 0
    BODY = 1
    COMMENTS = 2


class Words(NamedTuple):
    """What to look for and where, with what is known of how often it occurs."""

    wanted: Sequence[Term]
    unwanted: Sequence[Term]
    places: Collection[Place]  # Empty: anywhere.
    repository_ids: Collection[int] | None  # None: all.
    titles: Mapping[Term, int]  # How many have each word, counted up to `COMMON_TITLES`.
    titled: bool = False  # Only threads whose title has a wanted term. They outrank all others.

    @property
    def rare(self) -> Term | None:
        """The wanted term that the fewest titles have, if those are few."""
        few = (term for term in self.wanted if self.titles.get(term, RARE_TITLES) < RARE_TITLES)
        return min(few, key=self.titles.__getitem__, default=None)

    @property
    def common(self) -> bool:
        """Finding every match would mean reading very many posts."""
        return bool(self.wanted) and self.rare is None and sum(self.titles.values()) >= COMMON_TITLES


def weigh(
    connection: Connection, terms: Sequence[Term], places: Collection[Place], repository_ids: Collection[int] | None
) -> Words:
    wanted, unwanted = ([term for term in terms if term.negated is negated] for negated in (False, True))
    # A phrase is too dear to ask for twice.
    titles = {term: _count_titles(connection, term, repository_ids) for term in terms if not term.quoted}
    return Words(wanted, unwanted, places, repository_ids, titles)


def hits(connection: Connection, words: Words) -> CTE:
    """Threads that have every wanted term somewhere and no unwanted one: `repository_id`, `number`, `score`.

    With nothing wanted, it is the threads that have any unwanted term. Each term scores for its best place.
    Unless all are in the title, more matching posts add up to 1. The order is the same on both databases.
    """
    terms = [*words.wanted, *words.unwanted]
    found = _matches(connection, words, terms)
    places = [case((found.c.term == index, found.c.place)) for index in range(len(terms))]
    best = [func.min(place) for place in (places if len(terms) > 1 else [found.c.place])]
    wanted, unwanted = best[: len(words.wanted)], best[len(words.wanted) :]
    busy = cast(func.count(), Double) / (func.count() + 4)
    score: Any = case((sum(wanted, literal_column("0")) == 0, 0), else_=busy)
    for place in wanted:
        score += case(dict(enumerate(_WEIGHTS)), value=place)
    query = select(found.c.repository_id, found.c.number, score.label("score"))
    if wanted and len(terms) > 1:
        query = query.having(*(place.is_not(None) for place in wanted), *(place.is_(None) for place in unwanted))
    return query.group_by(found.c.repository_id, found.c.number).cte()


def _matches(connection: Connection, words: Words, terms: Sequence[Term]) -> Subquery:
    """A row for each post and each term that it has: `repository_id`, `number`, `place` and `term`, its index."""

    def having(term: Term, places: Collection[Place] = words.places) -> Select[Any, Any]:
        return _posts_with(connection, term, places, words.repository_ids)

    each = [having(term) for term in terms]
    few = None  # The only threads in which a common word need be looked for.
    if words.titled and len(terms) == 1:
        each = [having(terms[0], [Place.TITLE])]
    elif words.titled:
        few = union(*(having(term, [Place.TITLE]) for term in words.wanted)).cte()
    elif words.rare and sum(words.titles.get(term, COMMON_TITLES) for term in terms) >= COMMON_TITLES:
        few = having(words.rare).distinct().cte()
    if few is not None and connection.dialect.name == "postgresql":
        return _read_threads(few, terms, words.places)
    if few is not None:
        each = [
            query.where(tuple_(unindexed(connection, posts.c.repository_id), posts.c.number).in_(select(few)))
            for query in each
        ]
    return union_all(*(query.add_columns(posts.c.place, _index(n)) for n, query in enumerate(each))).subquery()


def _read_threads(threads: CTE, terms: Sequence[Term], places: Collection[Place]) -> Subquery:
    """PostgreSQL reads a page for each post that its word index names, so a few whole threads cost it less."""
    own = select(posts.c.place, posts.c.words).where(
        posts.c.repository_id == threads.c.repository_id, posts.c.number == threads.c.number, *_within(places)
    )
    post = own.offset(literal_column("0")).lateral()  # The offset keeps the planner from undoing this.
    asked = union_all(*(select(_index(n), _tsquery(term).label("query")) for n, term in enumerate(terms))).subquery()
    matched = threads.join(post, true()).join(asked, post.c.words.bool_op("@@")(asked.c.query))
    return select(threads, post.c.place, asked.c.term).select_from(matched).subquery()


def _index(number: int) -> ColumnElement[Any]:
    return literal_column(f"{number:d}").label("term")


def _count_titles(connection: Connection, term: Term, repository_ids: Collection[int] | None) -> int:
    found = _posts_with(connection, term, [Place.TITLE], repository_ids).cte()
    if connection.dialect.name == "postgresql":  # Shown the limit, it would pass over the index and read the table.
        found = found.prefix_with("MATERIALIZED")
    return connection.scalar(select(func.count()).select_from(select(found).limit(COMMON_TITLES).subquery())) or 0


def _posts_with(
    connection: Connection, term: Term, places: Collection[Place], repository_ids: Collection[int] | None
) -> Select[Any, Any]:
    """The term is bound as one phrase, so nothing in it is an operator."""
    query = select(posts.c.repository_id, posts.c.number).where(*_within(places))
    if repository_ids is not None:
        query = query.where(in_repositories(unindexed(connection, posts.c.repository_id), repository_ids))
    if connection.dialect.name == "sqlite":
        phrase = '"' + term.text.replace('"', '""') + '"'
        return query.where(search_words.c.words.match(phrase), posts.c.id == search_words.c.rowid + 0)
    return query.where(posts.c.words.bool_op("@@")(_tsquery(term)))


def _tsquery(term: Term) -> ColumnElement[Any]:
    return func.phraseto_tsquery(literal_column("'search_english'"), func.search_plain(term.text))


def _within(places: Collection[Place]) -> list[ColumnElement[bool]]:
    """Written out rather than bound, so that the planner sees when the index of titles will do."""
    return [posts.c.place.in_([literal_column(f"{place:d}") for place in sorted(places)])] if places else []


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
