"""Deliveries that we missed, and long outages."""

import pytest

from service.simulator import Activity, Counts, seed_repository


@pytest.fixture
def repo(github, gapless):
    repo = seed_repository(github, "acme/widgets", Counts(issues=6, pulls=3, comments=20, discussions=1))
    gapless.sweep()
    gapless.clock.shift(10)
    github.usage.reset()
    return repo


def pulls(github):
    return [call.path for call in github.usage.log if call.path.startswith("/app/hook/deliveries/")]


@pytest.mark.both_databases
def test_changes_made_while_the_receiver_was_down_all_land_unattended(github, gapless, repo):
    activity = Activity(github, seed=2)
    github.delete_comment(github.all(repo, "issue_comments")[0])
    for _ in range(19):
        gapless.clock.shift(3)
        activity.step()

    gapless.sweep()
    gapless.sweep()

    assert gapless.differences() == []
    assert len(pulls(github)) == len(set(pulls(github))) == len(github.webhooks.take())


def test_only_missed_deliveries_of_events_that_we_use_are_pulled(github, gapless, repo):
    issue = github.all(repo, "issues")[0]
    github.add_comment(issue, "This one arrived")
    gapless.deliver()
    comment = github.add_comment(issue, "Draft")
    for n in range(269):
        github.edit_comment(comment, f"Edit {n}")
        for _ in range(25):
            github.webhooks.emit("push", {"ref": "refs/heads/main"})
        gapless.clock.shift(1)

    gapless.sweep()
    gapless.sweep()

    assert 269 <= len(pulls(github)) <= 270
    assert gapless.differences() == []


def test_after_a_long_outage_only_what_the_sweep_cannot_see_is_pulled(github, gapless, repo):
    for n in range(30):
        github.add_comment(github.open_issue(repo, f"Issue {n}"), "Hello")
    github.delete_comment(github.all(repo, "issue_comments")[0])
    gapless.clock.shift(5 * 3600)

    gapless.sweep()

    assert len(pulls(github)) == 1
    assert gapless.differences() == []


def test_a_delivery_that_reaches_the_log_late_is_still_pulled(github, gapless, repo):
    github.webhooks.log_lag = 400
    github.delete_comment(github.all(repo, "issue_comments")[0])
    github.webhooks.take()
    gapless.clock.shift(300)
    github.webhooks.log_lag = 0
    github.webhooks.emit("push", {})
    github.webhooks.log_lag = 400
    gapless.sweep("discover", "recover")

    gapless.clock.shift(300)
    gapless.sweep("discover", "recover")

    assert gapless.differences() == []


def test_a_gap_longer_than_the_log_brings_audits_forward(github, gapless, repo):
    gapless.execute("update repositories set mirror_audit_due_at = 1e12")
    github.delete_comment(github.all(repo, "issue_comments")[0])
    gapless.clock.shift(4 * 86400)

    gapless.sweep()

    assert gapless.differences() == []


def test_a_pulled_delivery_cannot_move_the_mirror_backwards(github, gapless, repo):
    issue = github.all(repo, "issues")[0]
    github.edit(issue, title="Stale")
    github.webhooks.take()
    github.edit(issue, title="Current", at=issue.updated_at)
    gapless.deliver()

    gapless.sweep("discover", "recover")

    assert len(pulls(github)) == 1
    assert gapless.differences() == []


@pytest.mark.parametrize("days", [2, 5])
@pytest.mark.parametrize("down", ["we", "github"])
def test_after_days_of_outage_it_ends_complete_with_nobodys_help(github, gapless, repo, down, days):
    activity = Activity(github, seed=days)
    github.open_issue(repo, "A sync is under way when it begins")
    gapless.sweep("discover", "sweep")
    github.faults.down = down == "github"
    for _ in range(days * 12):
        activity.step()
        gapless.clock.shift(7200)
        if down == "github":
            gapless.sweep()
    github.faults.down = False

    gapless.settle()
    gapless.settle()

    assert gapless.differences() == []
    assert gapless.dead_letters() == []
    assert gapless.column("select last_error from tasks where last_error is not null") == []
