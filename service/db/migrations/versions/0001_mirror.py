"""The mirror, its change feed, the backstop's bookkeeping and the work queue."""

import sqlalchemy as sa
from alembic import op

from service.db.types import Json, Serial, Timestamp

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "users",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("login", sa.Text()),
        sa.Column("type", sa.Text()),
        sa.Column("avatar_url", sa.Text()),
        sa.Column("node_id", sa.Text()),
        sa.Column("site_admin", sa.Boolean()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_users_login", "users", [sa.literal_column("lower(login)")])
    op.create_table(
        "repositories",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("full_name", sa.Text(), nullable=False),
        sa.Column("owner_id", sa.BigInteger()),
        sa.Column("name", sa.Text()),
        sa.Column("description", sa.Text()),
        sa.Column("html_url", sa.Text()),
        sa.Column("homepage", sa.Text()),
        sa.Column("language", sa.Text()),
        sa.Column("default_branch", sa.Text()),
        sa.Column("visibility", sa.Text()),
        sa.Column("node_id", sa.Text()),
        sa.Column("private", sa.Boolean()),
        sa.Column("fork", sa.Boolean()),
        sa.Column("archived", sa.Boolean()),
        sa.Column("disabled", sa.Boolean()),
        sa.Column("is_template", sa.Boolean()),
        sa.Column("allow_forking", sa.Boolean()),
        sa.Column("has_issues", sa.Boolean()),
        sa.Column("has_discussions", sa.Boolean()),
        sa.Column("has_projects", sa.Boolean()),
        sa.Column("has_wiki", sa.Boolean()),
        sa.Column("has_pages", sa.Boolean()),
        sa.Column("size", sa.BigInteger()),
        sa.Column("stargazers_count", sa.BigInteger()),
        sa.Column("watchers_count", sa.BigInteger()),
        sa.Column("forks_count", sa.BigInteger()),
        sa.Column("open_issues_count", sa.BigInteger()),
        sa.Column("subscribers_count", sa.BigInteger()),
        sa.Column("network_count", sa.BigInteger()),
        sa.Column("mirror_url", sa.Text()),
        sa.Column("topics", Json),
        sa.Column("license", Json),
        sa.Column("created_at", Timestamp),
        sa.Column("updated_at", Timestamp),
        sa.Column("pushed_at", Timestamp),
        sa.Column("mirror_state", sa.Text(), server_default="backfilling", nullable=False),
        sa.Column("mirror_note", sa.Text()),
        sa.Column("last_swept_at", Timestamp),
        sa.Column("last_verified_at", Timestamp),
        sa.Column("mirror_installation_id", sa.BigInteger()),
        sa.Column("mirror_audit_due_at", sa.Double()),
        sa.Column("mirror_version", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("mirror_lagging", Json),
        sa.Column("mirror_heard_at", sa.Double()),
        sa.Column("mirror_fetched_at", sa.Double()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_repositories_full_name", "repositories", [sa.literal_column("lower(full_name)")])
    op.create_table(
        "issues",
        sa.Column("id", sa.BigInteger(), autoincrement=False),
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("title", sa.Text()),
        sa.Column("state", sa.Text()),
        sa.Column("user_id", sa.BigInteger()),
        sa.Column("body", sa.Text()),
        sa.Column("author_association", sa.Text()),
        sa.Column("created_at", Timestamp),
        sa.Column("updated_at", Timestamp),
        sa.Column("closed_at", Timestamp),
        sa.Column("locked", sa.Boolean()),
        sa.Column("active_lock_reason", sa.Text()),
        sa.Column("state_reason", sa.Text()),
        sa.Column("closed_by_id", sa.BigInteger()),
        sa.Column("milestone_id", sa.BigInteger()),
        sa.Column("comments", sa.BigInteger()),
        sa.Column("reactions", Json),
        sa.Column("type", Json),
        sa.Column("sub_issues_summary", Json),
        sa.Column("issue_dependencies_summary", Json),
        sa.Column("performed_via_github_app", Json),
        sa.Column("mirror_recount", sa.Boolean()),
        sa.Column("node_id", sa.Text()),
        sa.Column("mirror_version", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("mirror_lagging", Json),
        sa.Column("mirror_heard_at", sa.Double()),
        sa.Column("mirror_fetched_at", sa.Double()),
        sa.PrimaryKeyConstraint("repository_id", "number"),
    )
    op.create_index(
        "ix_issues_recount",
        "issues",
        ["repository_id"],
        sqlite_where=sa.text("mirror_recount = 1"),
        postgresql_where=sa.text("mirror_recount"),
    )
    op.create_index("ix_issues_repository_id_created_at_number", "issues", ["repository_id", "created_at", "number"])
    op.create_index("ix_issues_repository_id_updated_at_number", "issues", ["repository_id", "updated_at", "number"])
    op.create_index(
        "ix_issues_state_updated_at_repository_id_number_user_id",
        "issues",
        ["state", "updated_at", "repository_id", "number", "user_id"],
    )
    op.create_table(
        "pull_requests",
        sa.Column("id", sa.BigInteger(), autoincrement=False),
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("title", sa.Text()),
        sa.Column("state", sa.Text()),
        sa.Column("user_id", sa.BigInteger()),
        sa.Column("body", sa.Text()),
        sa.Column("author_association", sa.Text()),
        sa.Column("created_at", Timestamp),
        sa.Column("updated_at", Timestamp),
        sa.Column("closed_at", Timestamp),
        sa.Column("locked", sa.Boolean()),
        sa.Column("active_lock_reason", sa.Text()),
        sa.Column("draft", sa.Boolean()),
        sa.Column("merged", sa.Boolean()),
        sa.Column("maintainer_can_modify", sa.Boolean()),
        sa.Column("merged_at", Timestamp),
        sa.Column("merge_commit_sha", sa.Text()),
        sa.Column("head_ref", sa.Text()),
        sa.Column("head_sha", sa.Text()),
        sa.Column("head_repository_name", sa.Text()),
        sa.Column("base_ref", sa.Text()),
        sa.Column("base_sha", sa.Text()),
        sa.Column("merged_by_id", sa.BigInteger()),
        sa.Column("head_repository_id", sa.BigInteger()),
        sa.Column("head_user_id", sa.BigInteger()),
        sa.Column("milestone_id", sa.BigInteger()),
        sa.Column("comments", sa.BigInteger()),
        sa.Column("commits", sa.BigInteger()),
        sa.Column("additions", sa.BigInteger()),
        sa.Column("deletions", sa.BigInteger()),
        sa.Column("changed_files", sa.BigInteger()),
        sa.Column("requested_teams", Json),
        sa.Column("auto_merge", Json),
        sa.Column("rest_details", Json),
        sa.Column("issue_id", sa.BigInteger()),
        sa.Column("closed_by_id", sa.BigInteger()),
        sa.Column("issue_updated_at", Timestamp),
        sa.Column("issue_node_id", sa.Text()),
        sa.Column("state_reason", sa.Text()),
        sa.Column("reactions", Json),
        sa.Column("performed_via_github_app", Json),
        sa.Column("mirror_recount", sa.Boolean()),
        sa.Column("node_id", sa.Text()),
        sa.Column("mirror_version", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("mirror_lagging", Json),
        sa.Column("mirror_heard_at", sa.Double()),
        sa.Column("mirror_fetched_at", sa.Double()),
        sa.PrimaryKeyConstraint("repository_id", "number"),
    )
    op.create_index(
        "ix_pull_requests_recount",
        "pull_requests",
        ["repository_id"],
        sqlite_where=sa.text("mirror_recount = 1"),
        postgresql_where=sa.text("mirror_recount"),
    )
    op.create_index(
        "ix_pull_requests_repository_id_created_at_number", "pull_requests", ["repository_id", "created_at", "number"]
    )
    op.create_index(
        "ix_pull_requests_repository_id_updated_at_number", "pull_requests", ["repository_id", "updated_at", "number"]
    )
    op.create_index(
        "ix_pull_requests_state_updated_at_repository_id_number_user_id",
        "pull_requests",
        ["state", "updated_at", "repository_id", "number", "user_id"],
    )
    op.create_table(
        "issue_comments",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("issue_number", sa.BigInteger()),
        sa.Column("user_id", sa.BigInteger()),
        sa.Column("body", sa.Text()),
        sa.Column("author_association", sa.Text()),
        sa.Column("created_at", Timestamp),
        sa.Column("updated_at", Timestamp),
        sa.Column("reactions", Json),
        sa.Column("performed_via_github_app", Json),
        sa.Column("node_id", sa.Text()),
        sa.Column("mirror_version", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("mirror_lagging", Json),
        sa.Column("mirror_heard_at", sa.Double()),
        sa.Column("mirror_fetched_at", sa.Double()),
        sa.PrimaryKeyConstraint("id", "repository_id"),
    )
    op.create_index(
        "ix_issue_comments_repository_id_issue_number_id", "issue_comments", ["repository_id", "issue_number", "id"]
    )
    op.create_table(
        "reviews",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("pull_number", sa.BigInteger()),
        sa.Column("user_id", sa.BigInteger()),
        sa.Column("mirror_comments", sa.BigInteger()),
        sa.Column("state", sa.Text()),
        sa.Column("body", sa.Text()),
        sa.Column("commit_id", sa.Text()),
        sa.Column("author_association", sa.Text()),
        sa.Column("submitted_at", Timestamp),
        sa.Column("mirror_recount", sa.Boolean()),
        sa.Column("node_id", sa.Text()),
        sa.Column("mirror_version", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("mirror_lagging", Json),
        sa.Column("mirror_heard_at", sa.Double()),
        sa.Column("mirror_fetched_at", sa.Double()),
        sa.PrimaryKeyConstraint("id", "repository_id"),
    )
    op.create_index(
        "ix_reviews_recount",
        "reviews",
        ["repository_id"],
        sqlite_where=sa.text("mirror_recount = 1"),
        postgresql_where=sa.text("mirror_recount"),
    )
    op.create_index("ix_reviews_repository_id_pull_number_id", "reviews", ["repository_id", "pull_number", "id"])
    op.create_table(
        "review_comments",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("pull_number", sa.BigInteger()),
        sa.Column("pull_request_review_id", sa.BigInteger()),
        sa.Column("in_reply_to_id", sa.BigInteger()),
        sa.Column("user_id", sa.BigInteger()),
        sa.Column("body", sa.Text()),
        sa.Column("author_association", sa.Text()),
        sa.Column("created_at", Timestamp),
        sa.Column("updated_at", Timestamp),
        sa.Column("reactions", Json),
        sa.Column("path", sa.Text()),
        sa.Column("diff_hunk", sa.Text()),
        sa.Column("commit_id", sa.Text()),
        sa.Column("original_commit_id", sa.Text()),
        sa.Column("side", sa.Text()),
        sa.Column("start_side", sa.Text()),
        sa.Column("subject_type", sa.Text()),
        sa.Column("line", sa.BigInteger()),
        sa.Column("original_line", sa.BigInteger()),
        sa.Column("start_line", sa.BigInteger()),
        sa.Column("original_start_line", sa.BigInteger()),
        sa.Column("position", sa.BigInteger()),
        sa.Column("original_position", sa.BigInteger()),
        sa.Column("node_id", sa.Text()),
        sa.Column("mirror_version", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("mirror_lagging", Json),
        sa.Column("mirror_heard_at", sa.Double()),
        sa.Column("mirror_fetched_at", sa.Double()),
        sa.PrimaryKeyConstraint("id", "repository_id"),
    )
    op.create_index(
        "ix_review_comments_repository_id_pull_number_id", "review_comments", ["repository_id", "pull_number", "id"]
    )
    op.create_table(
        "discussions",
        sa.Column("id", sa.BigInteger(), autoincrement=False),
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("title", sa.Text()),
        sa.Column("state", sa.Text()),
        sa.Column("user_id", sa.BigInteger()),
        sa.Column("body", sa.Text()),
        sa.Column("author_association", sa.Text()),
        sa.Column("created_at", Timestamp),
        sa.Column("updated_at", Timestamp),
        sa.Column("closed_at", Timestamp),
        sa.Column("locked", sa.Boolean()),
        sa.Column("active_lock_reason", sa.Text()),
        sa.Column("state_reason", sa.Text()),
        sa.Column("category_name", sa.Text()),
        sa.Column("category_slug", sa.Text()),
        sa.Column("category_emoji", sa.Text()),
        sa.Column("category_is_answerable", sa.Boolean()),
        sa.Column("answer_id", sa.BigInteger()),
        sa.Column("answer_chosen_by_id", sa.BigInteger()),
        sa.Column("answer_chosen_at", Timestamp),
        sa.Column("node_id", sa.Text()),
        sa.Column("mirror_version", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("mirror_lagging", Json),
        sa.Column("mirror_heard_at", sa.Double()),
        sa.Column("mirror_fetched_at", sa.Double()),
        sa.PrimaryKeyConstraint("repository_id", "number"),
    )
    op.create_index(
        "ix_discussions_repository_id_created_at_number", "discussions", ["repository_id", "created_at", "number"]
    )
    op.create_index(
        "ix_discussions_repository_id_updated_at_number", "discussions", ["repository_id", "updated_at", "number"]
    )
    op.create_table(
        "discussion_comments",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("discussion_number", sa.BigInteger()),
        sa.Column("parent_id", sa.BigInteger()),
        sa.Column("user_id", sa.BigInteger()),
        sa.Column("body", sa.Text()),
        sa.Column("author_association", sa.Text()),
        sa.Column("created_at", Timestamp),
        sa.Column("updated_at", Timestamp),
        sa.Column("node_id", sa.Text()),
        sa.Column("mirror_version", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("mirror_lagging", Json),
        sa.Column("mirror_heard_at", sa.Double()),
        sa.Column("mirror_fetched_at", sa.Double()),
        sa.PrimaryKeyConstraint("id", "repository_id"),
    )
    op.create_index(
        "ix_discussion_comments_repository_id_discussion_number_id",
        "discussion_comments",
        ["repository_id", "discussion_number", "id"],
    )
    op.create_table(
        "releases",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("tag_name", sa.Text()),
        sa.Column("name", sa.Text()),
        sa.Column("body", sa.Text()),
        sa.Column("target_commitish", sa.Text()),
        sa.Column("user_id", sa.BigInteger()),
        sa.Column("draft", sa.Boolean()),
        sa.Column("prerelease", sa.Boolean()),
        sa.Column("immutable", sa.Boolean()),
        sa.Column("created_at", Timestamp),
        sa.Column("updated_at", Timestamp),
        sa.Column("published_at", Timestamp),
        sa.Column("assets", Json),
        sa.Column("reactions", Json),
        sa.Column("node_id", sa.Text()),
        sa.Column("mirror_version", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("mirror_lagging", Json),
        sa.Column("mirror_heard_at", sa.Double()),
        sa.Column("mirror_fetched_at", sa.Double()),
        sa.PrimaryKeyConstraint("id", "repository_id"),
    )
    op.create_index("ix_releases_repository_id_published_at", "releases", ["repository_id", "published_at"])
    op.create_table(
        "labels",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("color", sa.Text()),
        sa.Column("description", sa.Text()),
        sa.Column("default", sa.Boolean()),
        sa.Column("archived_at", Timestamp),
        sa.Column("node_id", sa.Text()),
        sa.Column("mirror_version", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("mirror_lagging", Json),
        sa.Column("mirror_heard_at", sa.Double()),
        sa.Column("mirror_fetched_at", sa.Double()),
        sa.PrimaryKeyConstraint("id", "repository_id"),
    )
    op.create_index("ix_labels_repository_id_name", "labels", ["repository_id", "name"])
    op.create_table(
        "milestones",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("number", sa.BigInteger()),
        sa.Column("user_id", sa.BigInteger()),
        sa.Column("title", sa.Text()),
        sa.Column("description", sa.Text()),
        sa.Column("state", sa.Text()),
        sa.Column("created_at", Timestamp),
        sa.Column("updated_at", Timestamp),
        sa.Column("closed_at", Timestamp),
        sa.Column("due_on", Timestamp),
        sa.Column("node_id", sa.Text()),
        sa.Column("mirror_version", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("mirror_lagging", Json),
        sa.Column("mirror_heard_at", sa.Double()),
        sa.Column("mirror_fetched_at", sa.Double()),
        sa.PrimaryKeyConstraint("id", "repository_id"),
    )
    op.create_index("ix_milestones_repository_id_number", "milestones", ["repository_id", "number"])
    op.create_table(
        "issue_labels",
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("issue_number", sa.BigInteger(), nullable=False),
        sa.Column("label_id", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("repository_id", "issue_number", "label_id"),
    )
    op.create_index("ix_issue_labels_label_id", "issue_labels", ["label_id"])
    op.create_table(
        "issue_assignees",
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("issue_number", sa.BigInteger(), nullable=False),
        sa.Column("user_id", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("repository_id", "issue_number", "user_id"),
    )
    op.create_index("ix_issue_assignees_user_id", "issue_assignees", ["user_id"])
    op.create_table(
        "pull_request_labels",
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("pull_number", sa.BigInteger(), nullable=False),
        sa.Column("label_id", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("repository_id", "pull_number", "label_id"),
    )
    op.create_index("ix_pull_request_labels_label_id", "pull_request_labels", ["label_id"])
    op.create_table(
        "pull_request_assignees",
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("pull_number", sa.BigInteger(), nullable=False),
        sa.Column("user_id", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("repository_id", "pull_number", "user_id"),
    )
    op.create_index("ix_pull_request_assignees_user_id", "pull_request_assignees", ["user_id"])
    op.create_table(
        "pull_request_reviewers",
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("pull_number", sa.BigInteger(), nullable=False),
        sa.Column("user_id", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("repository_id", "pull_number", "user_id"),
    )
    op.create_index("ix_pull_request_reviewers_user_id", "pull_request_reviewers", ["user_id"])
    op.create_table(
        "discussion_labels",
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("discussion_number", sa.BigInteger(), nullable=False),
        sa.Column("label_id", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("repository_id", "discussion_number", "label_id"),
    )
    op.create_index("ix_discussion_labels_label_id", "discussion_labels", ["label_id"])
    op.create_table(
        "tombstones",
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("key", sa.BigInteger(), nullable=False),
        sa.Column("buried_at", sa.Double(), nullable=False),
        sa.Column("certain", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("repository_id", "kind", "key"),
    )
    op.create_table(
        "changes",
        sa.Column("seq", Serial, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("repository_id", sa.BigInteger()),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("id", sa.BigInteger()),
        sa.Column("number", sa.BigInteger()),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("fields", Json),
        sa.Column("old_state", sa.Text()),
        sa.Column("new_state", sa.Text()),
        sa.Column("request_id", sa.Text()),
        sa.PrimaryKeyConstraint("seq"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_changes_at", "changes", ["at"])
    op.create_index("ix_changes_repository_id_seq", "changes", ["repository_id", "seq"])
    op.create_index(
        "ix_changes_swept",
        "changes",
        ["at"],
        sqlite_where=sa.text("origin = 'sweep'"),
        postgresql_where=sa.text("origin = 'sweep'"),
    )
    op.create_table(
        "facts", sa.Column("name", sa.Text(), nullable=False), sa.Column("value", Json), sa.PrimaryKeyConstraint("name")
    )
    op.create_table(
        "installations",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("account", sa.Text()),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("permissions", Json),
        sa.Column("html_url", sa.Text()),
        sa.Column("token", sa.Text()),
        sa.Column("token_minted_at", sa.Double()),
        sa.Column("token_expires_at", sa.Double()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "budgets",
        sa.Column("installation_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("meters", Json, nullable=False),
        sa.Column("calls", Json, nullable=False),
        sa.Column("paused_until", sa.Double()),
        sa.Column("pause_reason", sa.Text()),
        sa.Column("pause_cause", sa.Text()),
        sa.Column("credential", sa.Text()),
        sa.Column("strikes", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("installation_id"),
    )
    op.create_table(
        "scans",
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("watermark", sa.BigInteger()),
        sa.Column("position", Json),
        sa.Column("wanted", Json),
        sa.Column("pulse", Json),
        sa.Column("listed_at", sa.Double()),
        sa.Column("etag", Json),
        sa.Column("census", Json),
        sa.Column("count_gap", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("problem", sa.Text()),
        sa.PrimaryKeyConstraint("repository_id", "kind"),
    )
    op.create_table(
        "doubts",
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("key", sa.BigInteger(), nullable=False),
        sa.Column("number", sa.BigInteger()),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("hint", sa.Text()),
        sa.Column("parked", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("repository_id", "kind", "key"),
    )
    op.create_table(
        "audits",
        sa.Column("id", Serial, nullable=False),
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("position", Json, nullable=False),
        sa.Column("touched_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("owner"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "audit_marks",
        sa.Column("audit_id", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("key", sa.BigInteger(), nullable=False),
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("problem", sa.Text()),
        sa.Column("fields", Json),
        sa.Column("repaired", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("audit_id", "kind", "key"),
    )
    op.create_index("ix_audit_marks_repository_id", "audit_marks", ["repository_id"])
    op.create_table(
        "deliveries",
        sa.Column("id", Serial, nullable=False),
        sa.Column("guid", sa.Text(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("received_at", sa.Double(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("attempts", sa.Integer(), server_default="0", nullable=False),
        sa.Column("finished_at", sa.Double()),
        sa.Column("note", sa.Text()),
        sa.Column("action", sa.Text()),
        sa.Column("repository_id", sa.BigInteger()),
        sa.Column("number", sa.BigInteger()),
        sa.Column("subjects", sa.Text()),
        sa.Column("payload", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("guid"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "ix_deliveries_pending",
        "deliveries",
        ["id"],
        sqlite_where=sa.text("status = 'pending'"),
        postgresql_where=sa.text("status = 'pending'"),
    )
    op.create_index("ix_deliveries_received_at", "deliveries", ["received_at"])
    op.create_index("ix_deliveries_repository_id_number", "deliveries", ["repository_id", "number"])
    op.create_table(
        "tasks",
        sa.Column("id", Serial, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("repository_id", sa.BigInteger()),
        sa.Column("payload", Json),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("turn", sa.Double(), nullable=False),
        sa.Column("again_at", sa.Double()),
        sa.Column("queued_at", sa.Double()),
        sa.Column("lease", sa.Text()),
        sa.Column("lease_until", sa.Double()),
        sa.Column("attempts", sa.Integer(), server_default="0", nullable=False),
        sa.Column("last_error", sa.Text()),
        sa.Column("waiting_for", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_tasks_kind_subject", "tasks", ["kind", "subject"], unique=True)
    op.create_table(
        "dead_letters",
        sa.Column("id", Serial, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("repository_id", sa.BigInteger()),
        sa.Column("payload", Json),
        sa.Column("error", sa.Text(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("first_failed_at", sa.Double(), nullable=False),
        sa.Column("failed_at", sa.Double(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("closed_at", sa.Double()),
        sa.Column("note", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "ix_dead_letters_open",
        "dead_letters",
        ["kind", "subject"],
        unique=True,
        sqlite_where=sa.text("state = 'open'"),
        postgresql_where=sa.text("state = 'open'"),
    )
    op.create_table(
        "journal",
        sa.Column("id", Serial, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("repository_id", sa.BigInteger()),
        sa.Column("dead_letter_id", sa.BigInteger()),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_journal_outcome_at", "journal", ["outcome", "at"])
    op.create_index("ix_journal_repository_id_at", "journal", ["repository_id", "at"])
    op.create_table(
        "ticks",
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("kind"),
    )
    op.create_table(
        "api_tokens",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("scopes", Json, nullable=False),
        sa.Column("patterns", Json),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double()),
        sa.PrimaryKeyConstraint("name"),
        sa.UniqueConstraint("digest"),
    )
