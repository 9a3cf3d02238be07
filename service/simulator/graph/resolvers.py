"""Where each GraphQL field gets its value.

A resolver takes the reader, the object and the field's arguments. A field with no resolver here
is the record's attribute of the same name in snake case, or the key of a plain dict.
"""

from collections.abc import Callable
from html import escape
from typing import Any

from service.simulator import model as m
from service.simulator.formats import Json, iso, sha
from service.simulator.graph.reader import ACCOUNT_TYPES, Reader, one_of
from service.simulator.shapes import REACTIONS
from service.simulator.store import Where
from service.simulator.world import MAINTAINER

Resolver = Callable[[Reader, Any, Json], Any]
Fields = dict[str, Resolver]


def fixed(value: Any, names: str) -> Fields:
    return dict.fromkeys(names.split(), lambda r, o, a: value)


def attribute(name: str, convert: Callable[[Any], Any] = lambda value: value) -> Resolver:
    return lambda r, o, a: convert(getattr(o, name))


def actor(name: str) -> Resolver:
    return lambda r, o, a: r.actor(getattr(o, name))


def related(kind: type[m.Record], name: str) -> Resolver:
    return lambda r, o, a: r.shown(r.store.get(kind, getattr(o, name)))


def linked(url: Callable[[Reader, Any], str]) -> Fields:
    return {
        "url": lambda r, o, a: url(r, o),
        "resourcePath": lambda r, o, a: url(r, o).removeprefix(r.shapes.web),
    }


def under_topic(kind: type, group: str) -> Resolver:
    return lambda r, o, a: r.connect(
        kind, (group, o.repository_id, o.number), a, one_of("state", a.get("states"))
    )


def numbered(what: str, *kinds: type) -> Resolver:
    def resolve(r: Reader, repo: m.Repository, a: Json) -> Any:
        return r.found(
            r.store.named("number", repo.id, a["number"]), f"{what} with the number of {a['number']}", *kinds
        )

    return resolve


def enum(value: str | None) -> str | None:
    return value and value.upper().replace(" ", "_").replace("-", "_")


def html(text: str | None) -> str:
    return f"<p>{escape(text)}</p>" if text else ""


def commit(oid: str | None) -> Json | None:
    return {"__typename": "Commit", "id": f"C_{oid}", "oid": oid, "abbreviatedOid": oid[:7]} if oid else None


def ref(name: str, oid: str, prefix: str = "refs/heads/") -> Json:
    return {"id": f"REF_{sha(name, oid)}", "name": name, "prefix": prefix, "target": commit(oid)}


def _scope(r: Reader, holder: Any, labels: list[str] | None) -> tuple[int, Where]:
    """Narrow a repository's issues or pull requests to a label's or a milestone's, and to named labels."""
    repo_id = getattr(holder, "repository_id", holder.id)
    found = [r.store.named("label", repo_id, name.lower()) for name in labels or ()]
    where = one_of("label_ids", [label.id if label else 0 for label in found])
    if not isinstance(holder, m.Repository):
        where += one_of("label_ids" if isinstance(holder, m.Label) else "milestone_id", [holder.id])
    return repo_id, where


def issues(r: Reader, holder: Any, a: Json) -> Json:
    filters = a.get("filterBy") or {}
    repo_id, where = _scope(r, holder, a.get("labels") or filters.get("labels"))
    states = a.get("states") or filters.get("states")
    where += one_of("state", states if states and len(set(states)) == 1 else None)
    for name, field in (("assignee", "assignee_ids"), ("createdBy", "user_id")):
        if filters.get(name):
            account = r.store.account(filters[name])
            where += one_of(field, [account.id if account else 0])
    return r.connect(m.Issue, ("issues", repo_id), a, where, filters.get("since"))


def pulls(r: Reader, holder: Any, a: Json) -> Json:
    repo_id, where = _scope(r, holder, a.get("labels"))
    where += one_of("merge_state", a.get("states"))
    for side in ("base", "head"):
        if name := a.get(f"{side}RefName"):
            where += ((f"{side}_ref", frozenset([name])),)
    return r.connect(m.PullRequest, ("pulls", repo_id), a, where)


def discussions(r: Reader, repo: m.Repository, a: Json) -> Json:
    where = one_of("state", a.get("states"))
    if a.get("categoryId"):
        where += one_of("category_id", [getattr(r.node(a["categoryId"]), "id", 0)])
    if a.get("answered") is not None:
        answers = [each.answer_id for each in r.store.visible("discussions", repo.id) if each.answer_id]
        where += one_of("answer_id", [0, *answers] if a["answered"] else [None])
    return r.connect(m.Discussion, ("discussions", repo.id), a, where)


def releases(r: Reader, repo: m.Repository, a: Json) -> Json:
    a = {**a, "orderBy": a.get("orderBy") or {"field": "CREATED_AT", "direction": "DESC"}}
    return r.connect(
        m.Release, ("releases", repo.id), a, () if r.viewer.sees_drafts else one_of("draft", [None])
    )


def release_by_tag(r: Reader, repo: m.Repository, a: Json) -> Any:
    r.require(m.Release)
    return r.shown(
        next((each for each in r.store.visible("releases", repo.id) if each.tag_name == a["tagName"]), None)
    )


def owned_repositories(r: Reader, owner: m.Account, a: Json) -> Json:
    seen = [repo.id for repo in r.store.visible("repositories", owner.id) if r.shown(repo)]
    return r.connect(m.Repository, ("repositories", owner.id), a, one_of("id", [0, *seen]))


def account_named(kind: str) -> Resolver:
    def resolve(r: Reader, _: None, a: Json) -> Any:
        account = r.store.account(a["login"])
        return r.found(
            account if account and account.type == kind else None,
            f"a {kind} with the login of '{a['login']}'",
        )

    return resolve


def reaction_groups(r: Reader, post: m.Post, a: Json) -> list[Json]:
    groups = []
    for name, content in REACTIONS.items():
        times = [each.created_at for each in post.reactions if each.content == name]
        count, first = {"totalCount": len(times)}, iso(min(times, default=None))
        groups.append(
            {
                "content": content,
                "createdAt": first,
                "viewerHasReacted": False,
                "reactors": count,
                "users": count,
            }
        )
    return groups


def reactions(r: Reader, post: m.Post, a: Json) -> Json:
    rows = [
        {
            "id": f"REA_{sha(post.id, name, user_id)}",
            "content": REACTIONS[name],
            "createdAt": iso(at),
            "user": r.user(user_id),
        }
        for name, user_id, at in post.reactions
        if a.get("content") in (None, REACTIONS[name])
    ]
    return r.page_of(rows, a)


def topic_labels(r: Reader, topic: m.Topic, a: Json) -> Json:
    labels = [r.store.need(m.Label, label_id) for label_id in topic.label_ids]
    if order := a.get("orderBy"):
        labels.sort(
            key=lambda label: getattr(label, order["field"].lower()), reverse=order["direction"] == "DESC"
        )
    return r.page_of(labels, a)


def review_requests(r: Reader, pull: m.PullRequest, a: Json) -> Json:
    asked = [
        *r.shapes.living(pull.reviewer_ids),
        *(r.store.need(m.Team, team_id) for team_id in pull.team_ids),
    ]
    rows = [
        {"id": f"RR_{sha(pull.id, who.id)}", "asCodeOwner": False, "requestedReviewer": who} for who in asked
    ]
    return r.page_of(rows, a)


def pull_commits(r: Reader, pull: m.PullRequest, a: Json) -> Json:
    oids = [*(sha(pull.id, index) for index in range(pull.commits - 1)), pull.head_sha]
    return r.page_of([{"id": f"PURC_{oid}", "commit": commit(oid)} for oid in oids], a)


def auto_merge(r: Reader, pull: m.PullRequest, a: Json) -> Json | None:
    if pull.auto_merge is None:
        return None
    user_id, method, at = pull.auto_merge
    texts = {"commitHeadline": pull.title, "commitBody": ""}
    return {"enabledBy": r.actor(user_id), "mergeMethod": method.upper(), "enabledAt": iso(at), **texts}


def review_decision(r: Reader, pull: m.PullRequest, a: Json) -> str | None:
    reviews = r.store.visible("reviews", pull.repository_id, pull.number)
    verdicts = {review.user_id: review.state for review in reviews if review.state != "commented"}.values()
    return enum(next((state for state in ("changes_requested", "approved") if state in verdicts), None))


def discussion_comments(r: Reader, discussion: m.Discussion, a: Json) -> Json:
    place = (discussion.repository_id, discussion.number)
    connection = r.connect(m.DiscussionComment, ("top", *place), a)
    if r.shapes.quirks.discussion_count_includes_replies:
        connection["totalCount"] = r.shapes.count("discussion_comments", *place)
    return connection


def head_owner(r: Reader, pull: m.PullRequest, a: Json) -> m.Account | None:
    repo = r.store.get(m.Repository, pull.head_repository_id)
    return r.actor(repo.owner_id) if repo else None


def parent(r: Reader, child: Any, a: Json) -> m.Topic:
    return r.store.parent(child)


NODE: Fields = {
    "id": lambda r, o, a: r.shapes.node_id(o),
    "databaseId": attribute("id"),
    "fullDatabaseId": attribute("id", str),
    "repository": lambda r, o, a: r.shapes.repo_of(o),
    **linked(lambda r, o: r.shapes.html_url(o)),
}
ACCOUNT: Fields = {
    **linked(lambda r, o: r.shapes.profile_url(o)),
    **fixed(None, "name"),
    **fixed(False, "isSiteAdmin"),
    "login": lambda r, o, a: o.login.removesuffix("[bot]"),
    "avatarUrl": lambda r, o, a: r.shapes.account(o)["avatar_url"],
    "user": lambda r, o, a: o,
    "repository": lambda r, o, a: r.repository(o.login, a["name"], a["followRenames"]),
    "repositories": owned_repositories,
}
POST: Fields = {
    **fixed(False, "createdViaEmail isMinimized"),
    **fixed(None, "minimizedReason"),
    **fixed(0, "upvoteCount"),
    "author": actor("user_id"),
    "editor": lambda r, o, a: r.actor(o.user_id) if o.edited_at else None,
    "authorAssociation": lambda r, o, a: r.shapes.association(o),
    **dict.fromkeys(("body", "bodyText"), attribute("body", lambda body: body or "")),
    "bodyHTML": attribute("body", html),
    "lastEditedAt": attribute("edited_at", iso),
    "includesCreatedEdit": attribute("edited_at", bool),
    "publishedAt": attribute("created_at", iso),
    "reactionGroups": reaction_groups,
    "reactions": reactions,
}
CLOSABLE: Fields = {"closed": lambda r, o, a: o.state == "closed", "state": attribute("state", enum)}
TOPIC: Fields = {
    **POST,
    **CLOSABLE,
    "activeLockReason": attribute("lock_reason", enum),
    "stateReason": attribute("state_reason", enum),
    "labels": topic_labels,
}
ISSUE: Fields = {
    **TOPIC,
    **fixed(False, "isPinned"),
    "assignees": lambda r, o, a: r.page_of(r.shapes.living(o.assignee_ids), a),
    "milestone": related(m.Milestone, "milestone_id"),
    "comments": under_topic(m.IssueComment, "comments"),
}
ON_DIFF: Fields = {
    **fixed(None, "startLine originalStartLine startDiffSide"),
    **fixed(False, "outdated isOutdated"),
    **fixed("LINE", "subjectType"),
    "originalLine": attribute("line"),
    "pullRequest": parent,
}
LISTS_ISSUES: Fields = {"issues": issues, "pullRequests": pulls}

RESOLVERS: dict[str, Fields] = {
    "Query": {
        "node": lambda r, o, a: r.node(a["id"]),
        "nodes": lambda r, o, a: [r.spend(r.node(node_id)) for node_id in a["ids"]],
        "rateLimit": lambda r, o, a: r.rate_limit,
        "repository": lambda r, o, a: r.repository(a["owner"], a["name"], a["followRenames"]),
        "repositoryOwner": lambda r, o, a: r.store.account(a["login"]),
        "organization": account_named("Organization"),
        "user": account_named("User"),
        "viewer": lambda r, o, a: r.store.account(MAINTAINER),
    },
    **dict.fromkeys(ACCOUNT_TYPES, ACCOUNT),
    "Team": {
        **linked(lambda r, o: r.shapes.team(o)["html_url"]),
        **fixed(None, "description"),
        "name": attribute("slug"),
        "combinedSlug": lambda r, o, a: f"{r.store.need(m.Account, o.owner_id).login}/{o.slug}",
    },
    "Repository": {
        **linked(lambda r, o: f"{r.shapes.web}/{o.full_name}"),
        **fixed(False, "isDisabled isEmpty isFork isLocked isTemplate hasProjectsEnabled hasWikiEnabled"),
        **fixed(0, "forkCount stargazerCount diskUsage"),
        **fixed(None, "homepageUrl parent"),
        **LISTS_ISSUES,
        "nameWithOwner": attribute("full_name"),
        "owner": actor("owner_id"),
        "isInOrganization": lambda r, o, a: r.store.need(m.Account, o.owner_id).type == "Organization",
        "visibility": lambda r, o, a: "PRIVATE" if o.private else "PUBLIC",
        "hasIssuesEnabled": attribute("has_issues"),
        "hasDiscussionsEnabled": attribute("has_discussions"),
        "defaultBranchRef": lambda r, o, a: ref(o.default_branch, sha(o.id, o.pushed_at)),
        "issue": numbered("an Issue", m.Issue),
        "pullRequest": numbered("a PullRequest", m.PullRequest),
        "issueOrPullRequest": numbered("an issue or pull request", m.Issue, m.PullRequest),
        "discussion": numbered("a Discussion", m.Discussion),
        "discussions": discussions,
        "discussionCategories": lambda r, o, a: r.connect(m.DiscussionCategory, ("categories", o.id), a),
        "label": lambda r, o, a: r.store.named("label", o.id, a["name"].lower()),
        "labels": lambda r, o, a: r.connect(m.Label, ("labels", o.id), a),
        "milestone": lambda r, o, a: r.store.named("milestone", o.id, a["number"]),
        "milestones": lambda r, o, a: r.connect(
            m.Milestone, ("milestones", o.id), a, one_of("state", a.get("states"))
        ),
        "release": release_by_tag,
        "latestRelease": lambda r, o, a: (
            (found := r.shapes.latest_release(o.id)) and r.found(found, "a Release")
        ),
        "releases": releases,
    },
    "Issue": ISSUE,
    "PullRequest": {
        **ISSUE,
        **fixed(None, "potentialMergeCommit"),
        "state": attribute("merge_state", enum),
        "permalink": NODE["url"],
        "baseRef": lambda r, o, a: ref(o.base_ref, o.base_sha),
        "baseRefName": attribute("base_ref"),
        "baseRefOid": attribute("base_sha"),
        "baseRepository": NODE["repository"],
        "headRef": lambda r, o, a: ref(o.head_ref, o.head_sha),
        "headRefName": attribute("head_ref"),
        "headRefOid": attribute("head_sha"),
        "headRepository": lambda r, o, a: r.store.get(m.Repository, o.head_repository_id),
        "headRepositoryOwner": head_owner,
        "isCrossRepository": lambda r, o, a: o.head_repository_id != o.repository_id,
        "merged": attribute("merged_at", bool),
        "mergedBy": actor("merged_by_id"),
        "mergeCommit": attribute("merge_commit_sha", commit),
        "mergeable": lambda r, o, a: "MERGEABLE" if o.state == "open" else "UNKNOWN",
        "mergeStateStatus": lambda r, o, a: "CLEAN" if o.state == "open" else "UNKNOWN",
        "canBeRebased": lambda r, o, a: o.state == "open",
        "totalCommentsCount": lambda r, o, a: sum(
            r.shapes.count(group, o.repository_id, o.number) for group in ("comments", "review_comments")
        ),
        "autoMergeRequest": auto_merge,
        "reviewDecision": review_decision,
        "commits": pull_commits,
        "reviewRequests": review_requests,
        "reviews": under_topic(m.PullRequestReview, "reviews"),
        "reviewThreads": under_topic(m.PullRequestReviewThread, "threads"),
    },
    "IssueComment": {
        **POST,
        "issue": parent,
        "pullRequest": lambda r, o, a: (
            topic if isinstance(topic := r.store.parent(o), m.PullRequest) else None
        ),
    },
    "PullRequestReview": {
        **POST,
        "pullRequest": parent,
        "state": attribute("state", enum),
        "publishedAt": attribute("submitted_at", iso),
        "commit": attribute("commit_id", commit),
        "comments": lambda r, o, a: r.connect(m.PullRequestReviewComment, ("in_review", o.id), a),
    },
    "PullRequestReviewComment": {
        **POST,
        **ON_DIFF,
        **fixed(2, "position originalPosition"),
        **fixed("SUBMITTED", "state"),
        **dict.fromkeys(("commit", "originalCommit"), attribute("commit_id", commit)),
        "draftedAt": attribute("created_at", iso),
        "pullRequestReview": related(m.PullRequestReview, "review_id"),
        "replyTo": related(m.PullRequestReviewComment, "in_reply_to_id"),
    },
    "PullRequestReviewThread": {
        **ON_DIFF,
        **dict.fromkeys(("isResolved", "isCollapsed"), attribute("resolved_by_id", bool)),
        "diffSide": attribute("side"),
        "resolvedBy": actor("resolved_by_id"),
        "comments": lambda r, o, a: r.connect(m.PullRequestReviewComment, ("in_thread", o.id), a),
    },
    "Discussion": {
        **TOPIC,
        "category": related(m.DiscussionCategory, "category_id"),
        "answer": related(m.DiscussionComment, "answer_id"),
        "answerChosenBy": actor("answer_chosen_by_id"),
        "isAnswered": attribute("answer_id", bool),
        "comments": discussion_comments,
    },
    "DiscussionComment": {
        **POST,
        "discussion": parent,
        "isAnswer": lambda r, o, a: getattr(r.store.parent(o), "answer_id", None) == o.id,
        "replyTo": related(m.DiscussionComment, "parent_id"),
        "replies": lambda r, o, a: r.connect(m.DiscussionComment, ("replies", o.id), a),
    },
    "DiscussionCategory": {
        **fixed("", "description"),
        **fixed(":speech_balloon:", "emoji"),
        "isAnswerable": attribute("is_answerable"),
    },
    "Label": {**LISTS_ISSUES, **fixed(False, "isDefault")},
    "Milestone": {
        **LISTS_ISSUES,
        **CLOSABLE,
        "creator": actor("user_id"),
        "progressPercentage": lambda r, o, a: r.shapes.progress(o),
    },
    "Release": {
        "author": lambda r, o, a: r.user(o.user_id),
        "description": attribute("body"),
        "descriptionHTML": attribute("body", html),
        "tag": lambda r, o, a: None if o.draft else ref(o.tag_name, sha(o.id), "refs/tags/"),
        "tagCommit": lambda r, o, a: None if o.draft else commit(sha(o.id)),
        "isLatest": lambda r, o, a: r.shapes.latest_release(o.repository_id) is o,
        "reactionGroups": reaction_groups,
        "reactions": reactions,
        "releaseAssets": lambda r, o, a: r.connect(m.ReleaseAsset, ("assets", o.id), a),
    },
    "ReleaseAsset": {
        **fixed(0, "downloadCount"),
        "downloadUrl": NODE["url"],
        "uploadedBy": lambda r, o, a: r.store.get(m.Account, r.shapes.shown_id(o.user_id)),
        "release": related(m.Release, "release_id"),
    },
}
