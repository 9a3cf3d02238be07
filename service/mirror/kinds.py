"""The kinds of thing that we mirror, and how each maps onto its table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sqlalchemy import Column, Table

from service.db.tables import mirror as t

#: These drift with no event, or differ by who is asking. They are kept current, but a difference in
#: them is not news: it makes no change entry and no dispute between a webhook and a fetch.
QUIET = frozenset(
    {"node_id", "issue_node_id", "author_association", "reactions", "performed_via_github_app"}
    | {"sub_issues_summary", "issue_dependencies_summary"}
)
#: Two honest answers from GitHub can differ in these, so `verify` leaves them out.
UNCOMPARED = frozenset(
    {"node_id", "issue_node_id", "base_sha", "rest_details", "mirror_comments", "size", "pushed_at"}
    | {"stargazers_count", "watchers_count", "forks_count", "open_issues_count", "subscribers_count", "network_count"}
)
#: A change can move these while its webhook leaves them out. The sweep that follows supplies them.
NOT_IN_WEBHOOKS = frozenset({"updated_at", "closed_at", "closed_by_id", "comments"})


@dataclass(frozen=True, eq=False, repr=False)
class Kind:
    name: str
    table: Table
    key: str = "id"  # With the repository, this identifies a row.
    number: str | None = None  # The column that holds its thread's number.
    parents: tuple["Kind", ...] = ()
    links: Mapping[str, Table] = field(default_factory=dict)  # Fields that are sets of ids.
    also_quiet: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return self.name

    @cached_property
    def scope(self) -> Column[Any]:
        """The column that holds the repository's id."""
        return self.table.c.get("repository_id", self.table.c.id)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns that hold GitHub's data, apart from the identity."""
        ours = ("mirror_", "last_swept_at", "last_verified_at")
        data = (str(column.name) for column in self.table.c if not column.primary_key)
        return tuple(name for name in data if name in ("mirror_comments", "mirror_url") or not name.startswith(ours))

    @cached_property
    def fields(self) -> tuple[str, ...]:
        return (*self.columns, *self.links)

    @cached_property
    def quiet(self) -> frozenset[str]:
        return QUIET | UNCOMPARED | frozenset(self.also_quiet)


REPOSITORY = Kind("repository", t.repositories, also_quiet=("updated_at", "language", "license"))
LABEL = Kind("label", t.labels)
MILESTONE = Kind("milestone", t.milestones)
RELEASE = Kind("release", t.releases, also_quiet=("assets",))
ISSUE = Kind(
    "issue", t.issues, "number", "number", links={"label_ids": t.issue_labels, "assignee_ids": t.issue_assignees}
)
PULL_REQUEST = Kind(
    "pull_request",
    t.pull_requests,
    "number",
    "number",
    links={
        "label_ids": t.pull_request_labels,
        "assignee_ids": t.pull_request_assignees,
        "reviewer_ids": t.pull_request_reviewers,
    },
    also_quiet=("issue_updated_at", "merge_commit_sha", "maintainer_can_modify"),
)
DISCUSSION = Kind("discussion", t.discussions, "number", "number", links={"label_ids": t.discussion_labels})
ISSUE_COMMENT = Kind("issue_comment", t.issue_comments, number="issue_number", parents=(ISSUE, PULL_REQUEST))
REVIEW = Kind("review", t.reviews, number="pull_number", parents=(PULL_REQUEST,))
REVIEW_COMMENT = Kind(
    "review_comment",
    t.review_comments,
    number="pull_number",
    parents=(PULL_REQUEST,),
    also_quiet=("line", "start_line", "position", "commit_id"),  # A push moves these.
)
DISCUSSION_COMMENT = Kind(
    "discussion_comment", t.discussion_comments, number="discussion_number", parents=(DISCUSSION,)
)

THREADS = (ISSUE, PULL_REQUEST, DISCUSSION)
CHILDREN = (ISSUE_COMMENT, REVIEW, REVIEW_COMMENT, DISCUSSION_COMMENT)
#: Everything inside a repository, each kind after those that it refers to.
CONTENT = (LABEL, MILESTONE, RELEASE, *THREADS, *CHILDREN)
BY_NAME = {kind.name: kind for kind in (REPOSITORY, *CONTENT)}


def state_of(kind: Kind, row: Mapping[str, Any]) -> str | None:
    """The one word for a row's state that the change feed carries."""
    if kind is PULL_REQUEST and row["merged"]:
        return "merged"
    if kind is PULL_REQUEST and row["draft"] and row["state"] == "open":
        return "draft"
    if kind is RELEASE:
        return "draft" if row["draft"] else "prerelease" if row["prerelease"] else "published"
    return row.get("state")
