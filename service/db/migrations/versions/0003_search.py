"""The full-text search index, and indexes for the read API.

The ingester, `repos purge` and people with a SQL prompt all write the mirror's tables directly,
so triggers maintain the index. Each title, body and comment is a post of its own: a new comment
costs the same on a long thread as on a short one.
"""

from typing import NamedTuple

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

TITLE, BODY, COMMENT = 0, 1, 2
#: Twice what GitHub allows, and few enough that no text can overflow a tsvector.
INDEXED_CHARACTERS = 131072


class Source(NamedTuple):
    table: str
    key: str
    number: str
    text: str
    place: int

    @property
    def name(self) -> str:
        return f"search_{self.table}_{self.text}"

    @property
    def watched(self) -> list[str]:
        return list(dict.fromkeys(["repository_id", self.key, self.number, self.text]))

    def present(self, row: str) -> str:
        return f"{row}.{self.text} <> '' AND {row}.{self.number} IS NOT NULL"

    def post(self, row: str) -> str:
        return f"repository_id = {row}.repository_id AND source = {SOURCES.index(self)} AND key = {row}.{self.key}"

    def values(self, row: str) -> str:
        return f"{row}.repository_id, {SOURCES.index(self)}, {row}.{self.key}, {row}.{self.number}, {self.place}"


SOURCES = [
    *(
        Source(table, "number", "number", text, place)
        for table in ("issues", "pull_requests", "discussions")
        for text, place in (("title", TITLE), ("body", BODY))
    ),
    Source("issue_comments", "id", "issue_number", "body", COMMENT),
    Source("reviews", "id", "pull_number", "body", COMMENT),
    Source("review_comments", "id", "pull_number", "body", COMMENT),
    Source("discussion_comments", "id", "discussion_number", "body", COMMENT),
]
COLUMNS = "repository_id, source, key, number, place"


def upgrade() -> None:
    for statement in _sqlite() if op.get_bind().dialect.name == "sqlite" else _postgresql():
        op.get_bind().exec_driver_sql(statement)
    planned = sa.text("milestone_id IS NOT NULL")
    for table in ("issues", "pull_requests"):
        columns = ["repository_id", "state", "created_at", "number"]
        op.create_index(f"ix_{table}_repository_id_state_created_at_number", table, columns)
        op.create_index(
            f"ix_{table}_comments", table, ["repository_id", sa.text("coalesce(comments, 0)"), "number", "state"]
        )
        op.create_index(
            f"ix_{table}_milestone_id_state",
            table,
            ["milestone_id", "state"],
            sqlite_where=planned,
            postgresql_where=planned,
        )
    for table in ("issue_comments", "review_comments"):
        op.create_index(f"ix_{table}_repository_id_id", table, ["repository_id", "id"])
        op.create_index(f"ix_{table}_repository_id_updated_at_id", table, ["repository_id", "updated_at", "id"])
    columns = ["repository_id", "created_at", "id"]
    op.create_index("ix_issue_comments_repository_id_created_at_id", "issue_comments", columns)
    clock = sa.text("coalesce(issue_updated_at, updated_at)")
    op.create_index("ix_pull_requests_issue_clock", "pull_requests", ["repository_id", clock, "number"])


def _sqlite() -> list[str]:
    statements = [
        # Ids of our own, because VACUUM may renumber the rowids of the mirror's tables. They are never
        # reused: `INSERT OR REPLACE` fires no delete trigger, and the words it strands must match nothing.
        """CREATE TABLE search_posts (
            id INTEGER PRIMARY KEY AUTOINCREMENT, repository_id INTEGER NOT NULL, source INTEGER NOT NULL,
            key INTEGER NOT NULL, number INTEGER NOT NULL, place INTEGER NOT NULL)""",
        "CREATE UNIQUE INDEX search_posts_key ON search_posts (repository_id, source, key)",
        """CREATE VIRTUAL TABLE search_words
            USING fts5(words, content='', columnsize=0, tokenize='porter unicode61 remove_diacritics 2')""",
        "CREATE TABLE search_erasures (pending INTEGER NOT NULL)",
        "INSERT INTO search_erasures VALUES (0)",
    ]
    for source in SOURCES:
        name, table, text = source.name, source.table, source.text
        add = f"""
            DELETE FROM search_posts WHERE {source.post("new")};
            INSERT INTO search_posts ({COLUMNS}) SELECT {source.values("new")} WHERE {source.present("new")};
            INSERT INTO search_words (rowid, words)
                SELECT id, substr(new.{text}, 1, {INDEXED_CHARACTERS}) FROM search_posts WHERE {source.post("new")};"""
        remove = f"""
            INSERT INTO search_words (search_words, rowid, words)
                SELECT 'delete', id, substr(old.{text}, 1, {INDEXED_CHARACTERS})
                FROM search_posts WHERE {source.post("old")};
            DELETE FROM search_posts WHERE {source.post("old")};
            UPDATE search_erasures SET pending = pending + 1 WHERE {source.present("old")};"""
        changed = " OR ".join(f"old.{column} IS NOT new.{column}" for column in source.watched)
        statements += [
            f"CREATE TRIGGER {name}_insert AFTER INSERT ON {table} BEGIN {add} END",
            f"CREATE TRIGGER {name}_update AFTER UPDATE ON {table} WHEN {changed} BEGIN {remove} {add} END",
            f"CREATE TRIGGER {name}_delete AFTER DELETE ON {table} BEGIN {remove} END",
            f"""INSERT INTO search_posts ({COLUMNS})
                SELECT {source.values("t")} FROM {table} t WHERE {source.present("t")}""",
            f"""INSERT INTO search_words (rowid, words)
                SELECT p.id, substr(t.{text}, 1, {INDEXED_CHARACTERS})
                FROM {table} t JOIN search_posts p ON p.{source.post("t")}""",
        ]
    return statements


def _postgresql() -> list[str]:
    statements = [
        # English stems with no stop list, so that a phrase means every one of its words.
        "CREATE TEXT SEARCH DICTIONARY search_stems (TEMPLATE = snowball, LANGUAGE = english)",
        "CREATE TEXT SEARCH CONFIGURATION search_english (COPY = english)",
        "ALTER TEXT SEARCH CONFIGURATION search_english ALTER MAPPING REPLACE english_stem WITH search_stems",
        # Without punctuation the parser sees no paths, hosts or tags, and splits words as SQLite does.
        rf"""CREATE FUNCTION search_plain(text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
            SELECT left(regexp_replace(
                regexp_replace(normalize(left($1, {INDEXED_CHARACTERS}), NFD), '[\u0300-\u036f]+', '', 'g'),
                '[!-/:-@[-`{{-~]+', ' ', 'g'), {INDEXED_CHARACTERS}) $$""",
        """CREATE TABLE search_posts (
            repository_id bigint, key bigint, number bigint NOT NULL, source smallint, place smallint NOT NULL,
            words tsvector NOT NULL, CONSTRAINT search_posts_key PRIMARY KEY (repository_id, number, source, key))""",
    ]
    for source in SOURCES:
        name, table = source.name, source.table
        changed = " OR ".join(f"old.{column} IS DISTINCT FROM new.{column}" for column in source.watched)
        edited = ", ".join(f"new.{column} AS {column}" for column in source.watched)
        run = f"EXECUTE FUNCTION {name}()"
        statements += [
            # It runs as its owner, so that whoever may edit the public tables needs no other grant.
            f"""CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
                SET search_path = {_own_schema()}, pg_temp AS $$ BEGIN
                IF TG_OP = 'INSERT' THEN
                    {_index_rows(source, "added")};
                ELSIF TG_OP = 'TRUNCATE' THEN
                    DELETE FROM search_posts WHERE source = {SOURCES.index(source)};
                ELSE
                    DELETE FROM search_posts WHERE {source.post("old")} AND number = old.{source.number};
                END IF;
                IF TG_OP = 'UPDATE' THEN
                    {_index_rows(source, f"(SELECT {edited})")};
                END IF;
                RETURN NULL;
            END $$""",
            f"REVOKE ALL ON FUNCTION {name}() FROM PUBLIC",
            # Once a statement, since rows arrive in batches.
            f"CREATE TRIGGER {name}_insert AFTER INSERT ON {table} REFERENCING NEW TABLE AS added {run}",
            f"CREATE TRIGGER {name}_delete AFTER DELETE ON {table} FOR EACH ROW {run}",
            f"CREATE TRIGGER {name}_update AFTER UPDATE ON {table} FOR EACH ROW WHEN ({changed}) {run}",
            f"CREATE TRIGGER {name}_truncate AFTER TRUNCATE ON {table} {run}",
            _index_rows(source, table),
        ]
    return [
        *statements,
        "CREATE INDEX search_posts_words ON search_posts USING gin (words)",
        f"CREATE INDEX search_posts_titles ON search_posts USING gin (words) WHERE place = {TITLE}",
    ]


def _index_rows(source: Source, rows: str) -> str:
    return f"""INSERT INTO search_posts ({COLUMNS}, words)
        SELECT {source.values("t")}, to_tsvector('search_english', search_plain(t.{source.text}))
        FROM {rows} t WHERE {source.present("t")}"""


def _own_schema() -> str:
    return str(op.get_bind().scalar(sa.text("SELECT quote_ident(current_schema())")))
