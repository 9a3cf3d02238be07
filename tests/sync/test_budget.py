"""What sweeps cost, and what happens when the budget runs out."""

import threading

import pytest

from service.github.budget import Priority
from service.github.client import Api
from service.github.faults import Limited
from service.simulator import Activity, Counts, seed_repository

SMALL = Counts(issues=3, pulls=2, comments=4, releases=1, discussions=1)


def live(gapless):
    return set(gapless.column("select full_name from repositories where mirror_state = 'live'"))


def test_an_idle_sweep_lists_nothing_even_after_the_token_rotates(github, gapless):
    for n in range(3):
        seed_repository(github, f"acme/repo-{n}", SMALL)
    gapless.sweep()
    gapless.clock.shift(4000)
    github.usage.reset()

    gapless.sweep()

    assert [call.path for call in github.usage.log if "/repositories/" in call.path] == []
    assert github.usage.graphql_requests == 1


def test_a_repository_becomes_quiet_again_after_it_has_moved(github, gapless):
    seed_repository(github, "acme/widgets", SMALL)
    gapless.sweep()
    activity = Activity(github, seed=5)
    for _ in range(30):
        activity.step()
    gapless.deliver()
    gapless.sweep()
    gapless.settle()
    github.usage.reset()

    gapless.settle()

    assert [call.path for call in github.usage.log if "/repositories/" in call.path] == []


def test_when_the_pulse_fails_everything_is_listed(github, gapless):
    repo = seed_repository(github, "acme/widgets", SMALL)
    gapless.sweep()
    github.webhooks.log_enabled = False
    github.open_issue(repo, "Unseen by the pulse")
    github.faults.fail(100, 502, match="fragment Pulse")

    gapless.sweep()

    assert gapless.differences() == []


def test_a_spent_budget_ends_the_sweep_at_the_reserve_and_later_ticks_reach_the_tail(github, gapless):
    repos = [seed_repository(github, f"acme/repo-{n}", SMALL) for n in range(6)]
    github.webhooks.log_enabled = False
    github.limits.core = 30

    gapless.sweep()
    first = live(gapless)
    assert 0 < len(first) < 6
    assert [call.status for call in github.usage.log if call.status >= 400] == []
    assert github.usage.rest_points <= 27 + 4  # Calls as the App itself are not the installation's.

    for _ in range(2):
        for repo in repos[:3]:
            github.open_issue(repo, "The head of the line keeps moving")
        gapless.clock.shift(3700)
        gapless.sweep()
    assert len(live(gapless)) == 6
    assert gapless.dead_letters() == []


@pytest.mark.parametrize("resource", ["core", "graphql"])
def test_a_budget_that_someone_else_spent_is_a_wait_and_not_a_failure(github, gapless, resource):
    seed_repository(github, "acme/widgets", SMALL)
    github.set_remaining(0, resource, "acme")

    for _ in range(10):
        gapless.sweep()
        gapless.clock.shift(300)

    assert sum(call.status == 403 or bool(call.graphql) for call in github.usage.log) == 1
    assert gapless.column("select distinct attempts from tasks") == [0]
    gapless.clock.shift(700)
    gapless.sweep()
    assert gapless.differences() == []


def test_retry_after_is_obeyed(github, gapless):
    seed_repository(github, "acme/widgets", SMALL)
    github.faults.secondary_limit(1, retry_after=200, status=429, match="/issues")
    gapless.sweep()

    gapless.clock.shift(190)
    gapless.work()
    assert live(gapless) == set()
    gapless.clock.shift(11)
    gapless.work()
    assert live(gapless) == {"acme/widgets"}


def test_a_refetch_may_spend_the_reserve(github, gapless):
    issue = github.all(seed_repository(github, "acme/widgets", SMALL), "issues")[0]
    gapless.sweep()
    github.edit(issue, title="Stale")
    github.edit(issue, title="Current", at=issue.updated_at)
    gapless.deliver(*reversed(github.webhooks.take()))
    github.set_remaining(100, "core", "acme")

    gapless.settle()

    assert gapless.differences() == []


def test_audits_keep_to_a_tenth_of_the_hourly_budget_and_to_once_a_day(github, gapless):
    for n in range(4):
        seed_repository(github, f"acme/repo-{n}", SMALL)
    gapless.sweep()
    github.limits.core = 100
    gapless.clock.shift(86400)
    spent = []

    for _ in range(8):
        github.usage.reset()
        gapless.sweep()
        spent.append(sum("/repositories/" in call.path for call in github.usage.log))
        gapless.clock.shift(3700)

    assert max(spent) == 10
    assert spent[-3:] == [0, 0, 0]
    assert gapless.value("select count(last_verified_at) from repositories") == 4


@pytest.mark.both_databases
def test_workers_share_one_token_and_one_cap_on_concurrent_calls(github, gapless):
    gapless.configure(GAPLESS_CONCURRENT_CALLS=2)
    gapless.sweep()
    github.faults.latency = 0.3
    outcomes = []

    def call():
        with Api(gapless.context, github.installation("acme").id, Priority.BACKGROUND) as api:
            try:
                outcomes.append(api.get("installation/repositories").status)
            except Limited:
                outcomes.append("waits")

    threads = [threading.Thread(target=call) for _ in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert set(outcomes) == {200, "waits"}
    assert github.usage.peak_concurrency == 2
    assert sum(call.path.endswith("/access_tokens") for call in github.usage.log) == 1
    assert "ghs_" not in gapless.value("select token from installations")


def test_a_backfill_does_not_list_what_the_pulse_counted_as_empty(github, gapless):
    github.webhooks.log_enabled = False
    repo = seed_repository(github, "acme/widgets", Counts(issues=1, milestones=0))
    gapless.sweep()
    assert [call.path for call in github.usage.log if "page: " in call.graphql or "milestones" in call.path] == []

    github.create_milestone(repo, "First")
    github.open_pull(repo, "First")
    github.open_discussion(repo, "First")
    gapless.sweep()

    assert gapless.differences() == []
    assert gapless.column("select origin from changes where kind in ('milestone', 'discussion')") == ["sweep"] * 2


def test_a_discussions_further_comments_share_a_query_with_the_replies(github, gapless):
    counts = Counts(discussions=3, discussion_comments=230, replies=40, long_threads=1)
    seed_repository(github, "acme/widgets", counts)

    gapless.sweep()

    assert gapless.differences() == []
    first = next(call.graphql for call in github.usage.log if "node(id:" in call.graphql)
    assert "on Discussion {" in first
    assert "replies(" in first


@pytest.mark.parametrize(("too_heavy", "calls"), [(False, 2), (True, 4)])
def test_further_reviews_share_a_query_with_the_next_page_unless_that_is_too_heavy(github, gapless, too_heavy, calls):
    repo = seed_repository(github, "acme/widgets", Counts(pulls=101))
    pull = github.all(repo, "pull_requests")[0]
    for _ in range(60):
        github.add_review(pull)
    if too_heavy:
        github.faults.fail(100, 502, match=lambda call: "page: " in call.graphql and "node(id:" in call.graphql)

    gapless.sweep()

    assert gapless.differences() == []
    assert sum("reviews(" in call.graphql for call in github.usage.log) == calls
