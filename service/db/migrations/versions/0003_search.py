"""The full-text search index, and indexes for the read API."""

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    pass
