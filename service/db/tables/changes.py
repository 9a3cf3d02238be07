"""The change feed."""

from sqlalchemy import BigInteger, Column, Index, Table, Text, text

from service.db.tables import metadata
from service.db.types import Json, Seconds, Serial

_SWEPT = text("origin = 'sweep'")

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
    Index("ix_changes_swept", "at", sqlite_where=_SWEPT, postgresql_where=_SWEPT),
    sqlite_autoincrement=True,
)
