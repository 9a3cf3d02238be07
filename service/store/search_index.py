"""Write the search index.

Triggers take a changed text out of the index at once and list it in the backlog. The ingester indexes its own
changes before it commits; `catch_up` does what an upgrade or an edit by hand has left.
"""

import re
import time
from collections.abc import Collection, Iterator
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, func, select

from service import kinds, words
from service.db.engine import Database, lock
from service.db.pipeline import NO_RESULT
from service.db.tables.search import search_backlog, search_erasures
from service.kinds import Kind

#: Twice what GitHub allows.
INDEXED_CHARACTERS = 131072
_MOST_TEXTS_PER_BATCH = 10_000  # More than a batch of the ingester has. It bounds the cost of a large edit by hand.
_TEXTS_PER_STEP = 500
_PAGES_PER_STEP = 192  # A step then takes about as long as the pause after it.
_PAUSE_SECONDS = 0.02

_CODE = re.compile(r"^ {0,3}(```|~~~).*?(?:^ {0,3}\1|\Z)|`[^`\n]*`|<!--.*?(?:-->|\Z)", re.DOTALL | re.MULTILINE)
_MENTION = re.compile(r"(?<![\w/@])@([a-z0-9][\w-]{0,99}+)(?!/\w)", re.ASCII | re.IGNORECASE)
_REFERENCE = re.compile(r"(?<![\w&/])#([1-9][0-9]{0,9})\b", re.ASCII)


class Place(IntEnum):
    TITLE = 0
    BODY = 1
    COMMENTS = 2


class Source(NamedTuple):
    """A column of text."""

    kind: Kind
    column: str
    place: Place


#: The index and its triggers know each kind and source by its position here.
KINDS = (kinds.ISSUE, kinds.PULL_REQUEST, kinds.DISCUSSION, kinds.RELEASE)
COMMENT_KINDS = (kinds.ISSUE_COMMENT, kinds.REVIEW, kinds.REVIEW_COMMENT, kinds.DISCUSSION_COMMENT)
SOURCES = (
    *(Source(kind, place.name.lower(), place) for kind in KINDS[:3] for place in (Place.TITLE, Place.BODY)),
    *(Source(kind, "body", Place.COMMENTS) for kind in COMMENT_KINDS),
    Source(kinds.RELEASE, "name", Place.TITLE),
    Source(kinds.RELEASE, "tag_name", Place.TITLE),
    Source(kinds.RELEASE, "body", Place.BODY),
)


class _Post(msgspec.Struct):
    repository_id: int
    number: int
    source: int
    key: int
    place: int
    kind: int
    words: str


def mention_word(login: str) -> str:
    """What a post is indexed under if it mentions this user. No text normalises to it, and FTS5 does not split it."""
    return "\uff20" + login.lower().encode().hex()


def number_word(number: int) -> str:
    """As `mention_word`, for a thread's own title and for a post that refers to it."""
    return f"\uff03{number}"


def index_changes(connection: Connection, repository_ids: Collection[int]) -> None:
    """Index the texts that have changed in these repositories, whose locks the caller holds."""
    if repository_ids:
        listed = ",".join(str(int(each)) for each in repository_ids)
        _index(connection, f"repository_id IN ({listed}) AND rebuild = false", _MOST_TEXTS_PER_BATCH)


def catch_up(db: Database, *, seconds: float = float("inf")) -> bool:
    """Index the whole backlog in short transactions, so that webhooks are not held up. False if time ran out."""
    deadline = time.monotonic() + seconds
    while True:
        with db.read() as connection:
            repository_id = connection.scalar(select(func.min(search_backlog.c.repository_id)))
        if repository_id is None:
            return True
        if time.monotonic() > deadline:
            return False
        with db.write(durable=False) as connection:
            lock(connection, [repository_id])
            _index(connection, f"repository_id = {repository_id:d}", _TEXTS_PER_STEP)
        if db.is_sqlite:
            time.sleep(0.002)  # A waiting writer looks for the lock every millisecond.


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


def _index(connection: Connection, condition: str, limit: int) -> None:
    is_sqlite = connection.dialect.name == "sqlite"
    some = f"FROM search_backlog WHERE {condition} LIMIT {limit}"
    chosen = f"rowid IN (SELECT rowid {some})" if is_sqlite else f"ctid = ANY (ARRAY(SELECT ctid {some}))"
    taken = connection.exec_driver_sql(
        f"DELETE FROM search_backlog WHERE {chosen} RETURNING source, repository_id, key"
    )
    keys = sorted(set(map(tuple, taken.all())))
    if keys and (posts := list(_read(connection, keys))):
        (_store_in_sqlite if is_sqlite else _store_in_postgresql)(connection, posts)


def _read(connection: Connection, keys: list[tuple[int, ...]]) -> Iterator[_Post]:
    """Each key is a source, a repository id and the key of a row."""
    parameters: tuple[Any, ...] = (msgspec.json.encode(keys).decode(),)
    if connection.dialect.name == "postgresql":
        parameters = tuple(f"{{{','.join(map(str, column))}}}" for column in zip(*keys, strict=True))
    rows = connection.exec_driver_sql(_select_texts(connection.dialect.name), parameters)
    for source, repository_id, number, key, thread_kind, text in rows.all():
        if thread_kind is None:  # A trigger lists it again when its thread arrives, or its release is published.
            continue
        place = SOURCES[source].place
        own_number = [number_word(number)] if place is Place.TITLE and number > 0 else []
        # With a space at each end, a phrase is a substring that starts and ends with one.
        indexed = " ".join(["", *_words_of(text), *own_number, ""])
        yield _Post(repository_id, number, source, key, place, thread_kind, indexed)


@cache
def _select_texts(dialect: str) -> str:
    given = "SELECT * FROM unnest(%s::integer[], %s::bigint[], %s::bigint[])"
    if dialect == "sqlite":
        given = f"SELECT {_json_values(3)} FROM json_each(?)"
    each_source = (f"SELECT * FROM ({_select_source(dialect, source)}) AS texts" for source in range(len(SOURCES)))
    return f"WITH given (source, repository_id, key) AS MATERIALIZED ({given}) {' UNION ALL '.join(each_source)}"


def _select_source(dialect: str, source: int) -> str:
    kind, column, _ = SOURCES[source]
    number = f"t.{kind.number}" if kind.number else "-t.id"  # Negative, so that no release has a thread's number.
    # FOR SHARE: an edit by hand waits for our commit, so that its trigger finds the post and removes it.
    return f"""SELECT given.source, t.repository_id, {number} AS number, given.key, {_thread_kind(kind)} AS kind,
            substr(t.{column}, 1, {INDEXED_CHARACTERS})
        FROM given CROSS JOIN {kind.table.name} AS t
        WHERE given.source = {source} AND t.repository_id = given.repository_id AND t.{kind.key} = given.key
            AND t.{column} <> '' AND {number} IS NOT NULL
        {"FOR SHARE OF t" if dialect == "postgresql" else ""}"""


def _json_values(count: int) -> str:
    return ", ".join(f"json_extract(value, '$[{index}]')" for index in range(count))


def _thread_kind(kind: Kind) -> str:
    """SQL for the kind that a post in the row `t` is found under. Null if it is not to be found."""
    if kind is kinds.RELEASE:  # GitHub shows a draft only to those who may push.
        return f"CASE WHEN t.draft IS NOT TRUE THEN {KINDS.index(kind)} END"
    same_thread = f"p.repository_id = t.repository_id AND p.number = t.{kind.number}"
    stored = [f"(SELECT {KINDS.index(each)} FROM {each.table.name} p WHERE {same_thread})" for each in kind.parents]
    return f"coalesce({', '.join(stored)}, NULL)" if stored else str(KINDS.index(kind))


def _words_of(text: str) -> list[str]:
    found = words.split(text)
    if "@" in text or "#" in text:
        prose = _CODE.sub(" ", text)  # GitHub links nothing in code.
        found += [mention_word(login) for login in _MENTION.findall(prose)]
        found += [number_word(int(number)) for number in _REFERENCE.findall(prose)]
    return found


def _store_in_sqlite(connection: Connection, posts: list[_Post]) -> None:
    """A text that was listed twice may be indexed already. That post is current, since a change removes it."""
    names = _Post.__struct_fields__[:-1]
    values = _json_values(len(names))
    by_identity = {msgspec.structs.astuple(post)[:-1]: post.words for post in posts}
    added = connection.exec_driver_sql(
        f"INSERT INTO search_posts ({', '.join(names)}) SELECT {values} FROM json_each(?) WHERE true "
        f"ON CONFLICT DO NOTHING RETURNING id, {', '.join(names)}",
        (msgspec.json.encode(list(by_identity)).decode(),),
    )
    # In rising order of id, or FTS5 writes a segment at each step back.
    if rows := sorted((row[0], by_identity[row[1:]]) for row in added.all()):
        connection.exec_driver_sql("INSERT INTO search_words (rowid, words) VALUES (?, ?)", rows)


def _store_in_postgresql(connection: Connection, posts: list[_Post]) -> None:
    connection.exec_driver_sql(
        "INSERT INTO search_posts SELECT * FROM json_populate_recordset(NULL::search_posts, %s::json) "
        "ON CONFLICT DO NOTHING",
        (msgspec.json.encode(posts).decode(),),
        NO_RESULT,
    )
