"""Indexes that keep work on one repository from reading the whole mirror, and a cheaper inbox on PostgreSQL."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

USER_COLUMNS = {
    "repositories": "owner_id",
    "issues": "user_id closed_by_id",
    "pull_requests": "user_id merged_by_id head_user_id closed_by_id",
    "issue_comments": "user_id",
    "reviews": "user_id",
    "review_comments": "user_id",
    "discussions": "user_id answer_chosen_by_id",
    "discussion_comments": "user_id",
    "releases": "user_id",
    "milestones": "user_id",
}


def upgrade() -> None:
    for table, columns in USER_COLUMNS.items():
        for column in columns.split():
            _partial(f"ix_{table}_{column}", table, [column], f"{column} IS NOT NULL")
    _partial("ix_pull_requests_auto_merge", "pull_requests", ["repository_id"], "auto_merge IS NOT NULL")
    _partial("ix_scans_problem", "scans", ["kind"], "problem IS NOT NULL")
    _partial("ix_deliveries_given_up", "deliveries", ["id"], "status IN ('dead', 'dismissed')")
    for table in ("dead_letters", "requests"):
        op.create_index(f"ix_{table}_repository_id", table, ["repository_id"])
    if op.get_bind().dialect.name == "postgresql":
        # Payloads are compressed already, and room in the page lets a claim update its row without the indexes.
        op.execute("ALTER TABLE deliveries ALTER payload SET STORAGE EXTERNAL, SET (fillfactor = 50)")


def _partial(name: str, table: str, columns: list[str], where: str) -> None:
    op.create_index(name, table, columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where))
