"""What callers asked for, each with its one result."""

from sqlalchemy import BigInteger, Column, Index, Table, Text

from service.db.tables import metadata
from service.db.types import Json, Seconds

requests = Table(
    "requests",
    metadata,
    Column("id", Text, primary_key=True),  # The caller's.
    Column("kind", Text, nullable=False),
    Column("repository", Text, nullable=False),  # Its name when the request was made.
    Column("repository_id", BigInteger, nullable=False),
    Column("options", Json, nullable=False),
    Column("fingerprint", Text, nullable=False),  # Of the body as sent: tells a repeat from a clash.
    Column("requested_by", Text, nullable=False),
    Column("created_at", Seconds, nullable=False),
    Column("cutoff_at", Seconds, nullable=False),  # No work starts after this.
    Column("deadline_at", Seconds, nullable=False),
    Column("started_at", Seconds),
    Column("progress", Json),  # Whatever its kind needs to resume, or to tell whether it took effect.
    Column("waiting_for", Text),
    Column("outcome", Text),  # Written once.
    Column("reason", Text),
    Column("result", Json),
    Column("finished_at", Seconds),
    Index(None, "outcome", "deadline_at"),
    Index(None, "created_at"),
    Index(None, "repository_id"),
)
