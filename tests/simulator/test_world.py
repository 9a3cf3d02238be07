import shlex
import subprocess
import sys
from collections import Counter
from dataclasses import asdict

import httpx
import pytest

from service.simulator import EXAMPLE, Activity, Counts, Simulator, seed_demo, seed_repository

AT = "/repos/acme/widgets"
SMALL = Counts(12, 8, 40, 10, 12, 2, 3, 6, 4, 3, 2)


def test_some_changes_move_no_timestamp_of_the_issue(github, repo):
    label, milestone = github.create_label(repo, "bug"), github.create_milestone(repo, "One", at=1)
    issue = github.open_issue(repo, labels=[label], milestone=milestone, at=100)
    github.delete_comment(github.add_comment(issue, at=200))
    github.edit_label(label, name="defect")
    github.delete_label(label)
    assert milestone.updated_at == 100
    github.delete_milestone(milestone)
    github.react(issue)
    row = github.snapshot(repo)["issues"][1]
    assert (row["updated_at"], row["label_ids"], row["milestone_id"]) == ("1970-01-01T00:03:20Z", [], None)


def test_spam_vanishes_and_returns_with_its_thread_and_no_webhook(github, repo):
    issue = github.open_issue(repo)
    github.add_comment(issue)
    comment = github.add_discussion_comment(github.open_discussion(repo))
    github.add_discussion_comment(comment)
    before = github.snapshot(repo)
    github.webhooks.take()
    for post in (issue, comment):
        github.hide(post)
    assert github.snapshot(repo) == before | {"issues": {}, "issue_comments": {}, "discussion_comments": {}}
    for post in (issue, comment):
        github.unhide(post)
    assert (github.snapshot(repo), github.webhooks.take()) == (before, [])


def test_a_transfer_keeps_only_the_labels_that_the_target_has(github, repo):
    target = github.create_repository("acme/gadgets")
    label = github.create_label(target, "bug")
    moved = github.transfer_issue(github.open_issue(repo, labels=["bug", "ui"]), target)
    assert github.snapshot(target)["issues"][moved.number]["label_ids"] == [label.id]


def test_a_verb_on_a_deleted_record_does_not_bring_it_back(github, repo):
    issue = github.open_issue(repo)
    github.delete_issue(issue)
    with pytest.raises(LookupError, match="deleted or transferred"):
        github.close(issue)
    assert github.snapshot(repo)["issues"] == {}


def test_the_example_repository_has_exactly_its_counts_and_long_threads(github):
    truth = github.snapshot(seed_repository(github, "acme/widgets", EXAMPLE))
    wanted = asdict(EXAMPLE)
    wanted |= {"pull_requests": 1000, "issue_comments": 6000, "discussion_comments": 500 + 300}
    assert all(len(rows) == wanted[kind] for kind, rows in truth.items() if kind != "repository")
    for kind, parent in [
        ("issue_comments", "issue_number"),
        ("reviews", "pull_number"),
        ("review_comments", "pull_request_review_id"),
        ("discussion_comments", "discussion_number"),
        ("discussion_comments", "parent_id"),
    ]:
        assert max(Counter(row[parent] for row in truth[kind].values() if row[parent]).values()) > 100
    opened = [row["created_at"] for row in truth["issues"].values()]
    assert opened == sorted(opened)
    assert github.webhooks.outbox == []


def test_the_same_seed_gives_the_same_world_and_activity(clock):
    def world(seed):
        github = Simulator()
        repo = seed_repository(github, "acme/widgets", SMALL, seed=seed)
        activity = Activity(github, seed=seed)
        return [activity.step() for _ in range(20)], github.snapshot(repo)

    assert world(1) == world(1) != world(2)


def test_counts_with_no_parents_are_refused():
    with pytest.raises(ValueError, match="review_comments"):
        Counts(pulls=1, review_comments=1)


def test_sorted_lists_match_the_snapshot_through_random_activity(clock, github, api):
    repo = seed_repository(github, "acme/widgets", SMALL)
    seed_repository(github, "acme/gadgets", SMALL)
    activity = Activity(github, seed=3, silent=True)
    github.replica_lag = 1
    for _ in range(4):
        with github.quietly():
            for _ in range(150):
                activity.step()
                clock.shift(0.4)
        clock.shift(1)
        truth = github.snapshot(repo)
        for kind, path in [
            ("issues", "/issues"),
            ("pull_requests", "/pulls"),
            ("issue_comments", "/issues/comments"),
            ("review_comments", "/pulls/comments"),
        ]:
            rows = api.walk(f"{AT}{path}?state=all&sort=updated&direction=asc&per_page=50")
            listed = [(row["updated_at"], row["id"], row["body"]) for row in rows if "pull_request" not in row]
            assert listed == sorted((row["updated_at"], row["id"], row["body"]) for row in truth[kind].values())


def test_the_demo_organisation_is_installed(github, as_installation):
    names = [repo.full_name for repo in seed_demo(github)]
    assert [
        row["full_name"] for row in as_installation().get("/installation/repositories").json()["repositories"]
    ] == names


def test_the_module_serves_a_world_and_prints_how_to_reach_it():
    command = [sys.executable, "-m", "service.simulator", "--token"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            settings = dict(shlex.split(process.stdout.readline())[1].split("=", 1) for _ in range(2))
            headers = {"Authorization": f"token {settings['GITHUB_TOKEN']}"}
            response = httpx.get(settings["GITHUB_API_URL"] + AT, headers=headers, trust_env=False)
        finally:
            process.terminate()
    assert response.json()["full_name"] == "acme/widgets"
