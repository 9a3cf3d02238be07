"""Subscriptions and watches."""

import sqlalchemy as sa
from alembic import op

from service.db.types import Json, Serial, Timestamp

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "senders",
        sa.Column("id", Serial, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("filter", Json, nullable=False),
        sa.Column("cursor", sa.Text(), nullable=False),
        sa.Column("paused", sa.Boolean(), nullable=False),
        sa.Column("medium", sa.Text()),
        sa.Column("place", sa.Text()),
        sa.Column("sealed_url", sa.Text()),
        sa.Column("sealed_secret", sa.Text()),
        sa.Column("sent_at", sa.Double()),
        sa.Column("sending_until", sa.Text()),
        sa.Column("options", Json),
        sa.Column("due_at", sa.Double()),
        sa.Column("checked_at", sa.Double()),
        sa.Column("gap", Json),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_senders_kind_name", "senders", ["kind", "name"], unique=True)
    op.create_table(
        "watch_baselines",
        sa.Column("sender_id", sa.BigInteger(), nullable=False),
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("taken_at", Timestamp, nullable=False),
        sa.Column("floor", Timestamp, nullable=False),
        sa.PrimaryKeyConstraint("sender_id", "repository_id", "kind"),
    )
    op.create_table(
        "watch_items",
        sa.Column("sender_id", sa.BigInteger(), nullable=False),
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("key", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.Text()),
        sa.Column("head_sha", sa.Text()),
        sa.PrimaryKeyConstraint("sender_id", "repository_id", "kind", "key"),
    )
