"""Where the backstop stands in each repository."""

from sqlalchemy import BigInteger, Boolean, Column, Index, Table, Text

from service.db.tables import metadata, partial_index
from service.db.types import Json, Seconds, Serial

scans = Table(
    "scans",
    metadata,
    Column("repository_id", BigInteger, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("watermark", BigInteger),  # The newest healthy `updated_at` listed, in epoch seconds.
    Column("position", Json),  # Where a listing under way resumes.
    Column("wanted", Json),  # The pulse that the next listing is to satisfy.
    Column("pulse", Json),  # The pulse that the last completed listing satisfied.
    Column("listed_at", Seconds),  # When that listing began, by GitHub's clock.
    Column("etag", Json),  # [url, tag]
    Column("census", Json),  # Where a census under way resumes.
    Column("count_gap", BigInteger, nullable=False, server_default="0"),  # What no census could explain.
    Column("problem", Text),  # Why this kind cannot be read.
    partial_index("ix_scans_problem", "kind", where="problem IS NOT NULL"),
)

doubts = Table(
    "doubts",
    metadata,
    Column("repository_id", BigInteger, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("key", BigInteger, primary_key=True),
    Column("number", BigInteger),  # The thread that it belongs to.
    Column("due_at", Seconds, nullable=False),
    Column("hint", Text),  # "unlisted" or "missing"
    Column("parked", Boolean, nullable=False),
)

audits = Table(
    "audits",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("repository_id", BigInteger, nullable=False),
    Column("owner", Text, nullable=False, unique=True),  # Whoever resumes it.
    Column("position", Json, nullable=False),
    Column("touched_at", Seconds, nullable=False),
    sqlite_autoincrement=True,
)

audit_marks = Table(
    "audit_marks",
    metadata,
    Column("audit_id", BigInteger, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("key", BigInteger, primary_key=True),
    Column("repository_id", BigInteger, nullable=False),
    Column("problem", Text),  # Null for a row that GitHub listed and that matched.
    Column("fields", Json),
    Column("repaired", Boolean, nullable=False),
    Index(None, "repository_id"),
)
