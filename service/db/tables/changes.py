"""The change feed."""

from sqlalchemy import BigInteger, Column, Index, Table, Text

from service.db.tables import metadata, partial_index
from service.db.types import Json, Seconds, Serial

changes = Table(
    "changes",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("at", Seconds, nullable=False),
    Column("repository_id", BigInteger),
    Column("kind", Text, nullable=False),
    Column("id", BigInteger),
    Column("number", BigInteger),
    Column("action", Text, nullable=False),
    Column("origin", Text, nullable=False),
    Column("fields", Json),
    Column("old_state", Text),
    Column("new_state", Text),
    Column("request_id", Text),
    Index(None, "repository_id", "seq"),
    Index(None, "at"),
    partial_index("ix_changes_swept", "at", where="origin = 'sweep'"),
    sqlite_autoincrement=True,
)
