"""Rows that cannot be stored, and failures that are nobody's poison."""

import time

import pytest

from service.db.types import iso
from service.simulator import Counts, seed_repository

BAD = {"title": ["not", "text"]}


@pytest.fixture
def issues(github):
    repo = github.create_repository("acme/widgets", at=time.time() - 10 * 86400)
    return [github.open_issue(repo, f"Issue {n}", at=time.time() - (9 - n) * 86400) for n in range(5)]


def watermark(gapless):
    return gapless.value("select watermark from scans where kind = 'issue'")


@pytest.mark.both_databases
def test_a_poison_row_is_parked_under_one_letter_and_tried_on_each_sweep(github, gapless, issues):
    github.faults.poison(issues[-1], rest=BAD)
    gapless.sweep()
    assert gapless.column("select number from issues order by number") == [1, 2, 3, 4]

    for _ in range(4):
        github.usage.reset()
        gapless.settle()
        assert [call.path.split("/", 3)[3] for call in github.usage.log if "/repositories/" in call.path] == [
            "issues/5"
        ]
        assert watermark(gapless) == issues[3].updated_at

    [letter] = gapless.dead_letters()
    assert (letter["kind"], letter["failures"]) == ("row", 5)
    assert "`title`" in letter["error"]


def test_the_window_that_is_walked_again_does_not_grow_behind_a_poison_row(github, gapless, issues):
    github.faults.poison(issues[0], rest=BAD)
    gapless.sweep()

    for _ in range(4):
        before = watermark(gapless)
        newest = github.open_issue("acme/widgets", "Another")
        github.usage.reset()
        gapless.settle()
        [listing] = [call for call in github.usage.log if call.path.endswith("/issues")]
        assert listing.query["since"] == iso(before - 901)
        assert watermark(gapless) == newest.updated_at


@pytest.mark.parametrize(
    "kind",
    [
        "issues",
        "pull_requests",
        "issue_comments",
        "reviews",
        "review_comments",
        "discussions",
        "discussion_comments",
        "releases",
        "labels",
        "milestones",
    ],
)
def test_a_row_that_failed_only_once_is_never_lost(github, gapless, kind):
    counts = Counts(
        issues=3,
        pulls=3,
        comments=5,
        reviews=4,
        review_comments=4,
        releases=3,
        discussions=3,
        discussion_comments=4,
        labels=3,
        milestones=3,
    )
    row = github.all(seed_repository(github, "acme/widgets", counts), kind)[0]
    bad = {"name": 7} if kind == "labels" else {"created_at": "never"}
    github.faults.poison(
        row,
        rest=bad,
        graphql={
            "submittedAt"
            if kind == "reviews"
            else "closedAt"
            if kind in ("pull_requests", "discussions")
            else "createdAt": "never"
        },
    )
    gapless.sweep()
    assert gapless.dead_letters() != []
    github.faults.cure(row)

    gapless.settle()

    assert gapless.differences() == []
    assert gapless.dead_letters() == []


@pytest.mark.both_databases
def test_a_row_that_the_database_refuses_is_poison(github, gapless, issues):
    github.edit_silently(issues[2], title="Issue 1")
    gapless.execute("create unique index one_title on issues (title)")

    gapless.sweep()

    assert gapless.column("select number from issues order by number") == [1, 2, 4, 5]
    assert [letter["subject"].split(":", 1)[1] for letter in gapless.dead_letters()] == ["issue:3"]


@pytest.mark.both_databases
def test_a_database_fault_is_not_poison_and_advances_nothing(github, gapless, issues):
    gapless.execute("alter table issue_labels rename to elsewhere")
    github.add_label(issues[0], "bug")
    gapless.sweep()
    assert (watermark(gapless), gapless.dead_letters()) == (None, [])
    gapless.execute("alter table elsewhere rename to issue_labels")

    gapless.settle()

    assert gapless.differences() == []


def test_a_row_whose_lookup_always_fails_is_parked_and_holds_up_no_other(github, gapless, issues):
    gapless.sweep()
    github.webhooks.log_enabled = False
    for issue in issues[:2]:
        github.delete_issue(issue)
    github.faults.fail(3, 500, match="/issues/1 ?$")

    gapless.sweep()

    assert gapless.column("select number from issues order by number") == [1, 3, 4, 5]
    assert len(gapless.dead_letters()) == 1
    gapless.settle()
    gapless.settle()
    assert (gapless.differences(), gapless.dead_letters()) == ([], [])
