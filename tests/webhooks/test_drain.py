"""Webhooks into rows, with GitHub's API never consulted."""

import itertools
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from service.store import accounts
from service.tasks.names import REFETCH
from service.webhooks import events, inbox
from service.webhooks.batch import apply_batch
from service.webhooks.drain import drain
from tests.support.servers import wait_for


@pytest.fixture
def repo(github, gapless):
    gapless.configure(GAPLESS_ACCOUNTS="ACME")
    github.faults.down = True
    repo = github.create_repository("acme/widgets")
    github.webhooks.take()
    return repo


def limit_batches(monkeypatch, size):
    for name in ("BATCH_SIZE", "SQLITE_BATCH_SIZE", "_SHORTEST_BATCH_SIZE"):
        monkeypatch.setattr(f"service.webhooks.drain.{name}", size)


def copy_of(github, webhook, change=lambda payload: None):
    payload = json.loads(json.dumps(webhook.payload))
    change(payload)
    return github.webhooks.sign(webhook.event, payload)


@pytest.mark.both_databases
def test_the_first_webhook_creates_its_repository(github, gapless, repo):
    github.open_issue(repo, "Crash on start", labels=["bug"])

    gapless.deliver(*github.webhooks.take("issues.opened"))

    assert gapless.differences() == []
    assert gapless.value("select mirror_state from repositories") == "backfilling"


def test_every_order_of_a_pull_requests_life_ends_as_on_github(github, gapless, repo):
    lives = []
    for _ in range(120):
        pull = github.open_pull(repo, "Draft title")
        for step in (lambda p: github.edit(p, title="Final"), github.close, github.reopen, github.merge_pull):
            gapless.clock.shift(2)
            step(pull)
        lives.append(github.webhooks.take())

    orders = itertools.permutations(range(5))
    gapless.deliver(*(life[i] for life, order in zip(lives, orders, strict=True) for i in order))

    assert gapless.differences() == []


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_a_late_full_pull_request_corrects_what_a_newer_short_one_did_not_carry(github, gapless, repo, order):
    pull = github.open_pull(repo, "Grows", additions=1)
    gapless.clock.shift(2)
    github.push(pull, additions=50)
    gapless.clock.shift(2)
    github.add_review(pull, "approved")
    webhooks = github.webhooks.take()

    for index in order:
        gapless.deliver(webhooks[index])

    assert gapless.differences() == []


def test_a_repeat_writes_nothing_and_makes_no_change_entry(github, gapless, repo):
    github.open_issue(repo, "Once")
    [webhook] = github.webhooks.take()
    gapless.deliver(webhook)
    before = gapless.rows("select * from issues"), gapless.rows("select * from changes")

    gapless.deliver(webhook, copy_of(github, webhook))

    assert (gapless.rows("select * from issues"), gapless.rows("select * from changes")) == before


def test_a_change_entry_names_fields_and_states_and_holds_no_text(github, gapless, repo):
    issue = github.open_issue(repo, "Secret title")
    gapless.clock.shift(2)
    github.close(issue)

    gapless.deliver()

    created, closed = gapless.rows("select * from changes where kind = 'issue' order by seq")
    assert (created["action"], created["origin"], created["id"], created["number"]) == (
        "created",
        "webhook",
        issue.id,
        1,
    )
    assert (closed["action"], closed["old_state"], closed["new_state"]) == ("updated", "open", "closed")
    assert "state" in json.loads(closed["fields"])
    assert "Secret" not in str(gapless.rows("select * from changes"))


@pytest.mark.both_databases
def test_odd_but_legal_payloads_land(github, gapless, repo):
    github.open_issue(repo, "Odd")

    def make_odd(payload):
        del payload["installation"]
        payload["action"] = "not_yet_invented"
        payload["issue"] |= {"id": 2**62 + 1, "body": "a\0b\udc00", "user": None, "assignees": [None], "new": {"x": 1}}

    gapless.deliver(copy_of(github, github.webhooks.take()[0], make_odd))

    assert gapless.rows("select id, body, user_id from issues") == [
        {"id": 2**62 + 1, "body": "a\ufffdb\ufffd", "user_id": None}
    ]


@pytest.mark.both_databases
@pytest.mark.parametrize(
    "flaw", [{"number": "one"}, {"updated_at": "never"}, {"id": 2**70}, {"title": 5}, {"labels": 5}]
)
def test_a_malformed_delivery_is_a_dead_letter_and_its_neighbours_land(github, gapless, repo, flaw):
    for title in ("Before", "Broken", "After"):
        github.open_issue(repo, title)
    before, broken, after = github.webhooks.take()
    broken = copy_of(github, broken, lambda payload: payload["issue"].update(flaw))

    gapless.deliver(before, broken, after)

    assert gapless.column("select title from issues order by number") == ["Before", "After"]
    assert [(letter["kind"], letter["subject"]) for letter in gapless.dead_letters()] == [("delivery", broken.guid)]


@pytest.mark.both_databases
def test_a_delivery_that_the_database_refuses_is_retried_alone_and_then_dead(github, gapless, repo):
    gapless.execute("create unique index one_title on issues (title)")
    for title in ("Same", "Same", "Other"):
        github.open_issue(repo, title)

    gapless.deliver()
    assert gapless.column("select number from issues order by number") == [1, 3]
    assert gapless.dead_letters() == []
    for _ in range(8):
        gapless.clock.shift(700)
        drain(gapless.context)

    assert len(gapless.dead_letters()) == 1
    assert "Same" not in gapless.dead_letters()[0]["error"]


@pytest.mark.parametrize("batch_size", [1, 3], ids=["in a later batch", "in the first batch"])
def test_a_delivery_that_kills_its_worker_every_time_is_dead_and_takes_no_neighbour_along(
    github, gapless, repo, monkeypatch, batch_size
):
    limit_batches(monkeypatch, batch_size)
    for title in ("Before", "Killer", "After"):
        github.open_issue(repo, title)
    for webhook in github.webhooks.take():
        gapless.receive(webhook)
    parse = events.parse
    monkeypatch.setattr(
        events, "parse", lambda name, raw, memo: sys.exit() if raw["issue"]["title"] == "Killer" else parse(name, raw)
    )

    for _ in range(10):
        with suppress(SystemExit):
            drain(gapless.context)
        gapless.clock.shift(31)

    assert gapless.column("select title from issues order by number") == ["Before", "After"]
    assert "worker died" in gapless.dead_letters()[0]["error"]


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("together", [True, False], ids=["one batch", "one by one"])
def test_deleted_text_stays_gone_from_rows_and_payloads_in_any_order(github, gapless, repo, order, together):
    issue = github.open_issue(repo, "Leak")
    gapless.deliver()
    comment = github.add_comment(issue, "hunter2")
    github.edit_comment(comment, "hunter2 again")
    github.delete_comment(comment)
    webhooks = github.webhooks.take()

    for batch in [[webhooks[i] for i in order]] if together else [[webhooks[i]] for i in order]:
        gapless.deliver(*batch)

    assert gapless.differences() == []
    assert gapless.column("select event from deliveries where payload is not null") == ["issues"]


def test_a_deleted_issue_takes_its_thread_and_blocks_late_children(github, gapless, repo):
    issue = github.open_issue(repo, "Doomed", labels=["bug"])
    github.add_comment(issue, "Stored")
    gapless.deliver()
    github.add_comment(issue, "Late")
    late = github.webhooks.take()
    github.delete_issue(issue)

    gapless.deliver()
    gapless.deliver(*late)

    assert gapless.differences() == []
    assert gapless.rows("select * from issue_labels") == []
    assert gapless.column("select event from deliveries where payload is not null") == ["label"]


def test_a_label_embedded_in_a_late_webhook_neither_overwrites_nor_resurrects(github, gapless, repo):
    renamed, deleted = github.create_label(repo, "old name"), github.create_label(repo, "doomed")
    github.open_issue(repo, "Labelled", labels=["old name", "doomed"])
    late = github.webhooks.take("issues")
    github.edit_label(renamed, name="new name")
    github.delete_label(deleted)

    gapless.deliver()
    gapless.deliver(*late)

    assert gapless.differences() == []


def test_a_same_second_dispute_is_settled_by_github(github, gapless, repo):
    github.faults.down = False
    issue = github.open_issue(repo, "First")
    gapless.sweep()
    github.edit(issue, title="Second", at=issue.updated_at)
    gapless.deliver(*reversed(github.webhooks.take()))
    assert gapless.value("select title from issues") == "First"

    gapless.pass_overlap()
    gapless.work("refetch")

    assert gapless.value("select title from issues") == "Second"
    gapless.clock.shift(5)  # A lookup that changes a thread is followed by one of its history.
    gapless.work("refetch")
    assert gapless.rows("select * from pending_lookups") == []


def test_a_disabled_repository_keeps_no_payload_and_gets_no_row(github, gapless, repo):
    github.open_issue(repo, "Before")
    gapless.deliver()
    gapless.cli("repos", "disable", "acme/*")
    github.open_issue(repo, "After")

    gapless.deliver()

    assert gapless.column("select title from issues") == ["Before"]
    assert gapless.value("select payload from deliveries order by id desc") is None


def test_a_merge_commit_lands_when_it_is_all_that_differs_within_one_second(github, gapless, repo):
    pull = github.open_pull(repo, "Quick")
    gapless.deliver()
    github.merge_pull(pull, at=pull.updated_at)
    [merged] = github.webhooks.take()
    early = copy_of(github, merged, lambda payload: payload["pull_request"].update(merge_commit_sha=None))

    gapless.deliver(early, merged)

    assert gapless.differences() == []


def test_a_late_webhook_from_the_same_second_does_not_erase_a_releases_assets(github, gapless, repo):
    github.faults.down = False
    release = github.create_release(repo, "v1.0.0")
    github.add_asset(release, "widgets.tar.gz", at=release.updated_at)
    gapless.sweep()

    gapless.deliver()

    assert "widgets.tar.gz" in gapless.value("select assets from releases")


def test_a_discussion_transferred_by_webhook_brings_its_comments_without_a_sweep(github, gapless):
    here, there = github.create_repository("acme/here"), github.create_repository("acme/there")
    discussion = github.open_discussion(here, "Why?")
    github.add_discussion_comment(discussion, "Because.")
    gapless.sweep()
    gapless.settle()
    github.webhooks.take()

    github.transfer_discussion(discussion, there)
    gapless.deliver()
    gapless.work(REFETCH)

    assert gapless.rows("select repository_id, body from discussion_comments") == [
        {"repository_id": there.id, "body": "Because."}
    ]


def test_a_drain_that_is_to_stay_takes_a_delivery_that_comes_after_the_inbox_was_empty(github, gapless, repo):
    github.open_issue(repo, "First")
    github.open_issue(repo, "Second")
    first, second = github.webhooks.take("issues.opened")

    def has(title):
        return title in gapless.column("select title from issues")

    gapless.receive(first)
    with ThreadPoolExecutor(1) as pool:
        draining = pool.submit(drain, gapless.context, lambda: has("Second"), idle_seconds=30)
        wait_for(lambda: has("First"), what="the first issue")
        time.sleep(0.05)
        gapless.receive(second)
        assert draining.result() == 2


@pytest.mark.both_databases
def test_large_payloads_are_claimed_a_few_at_a_time_and_all_applied(github, gapless, repo, monkeypatch):
    monkeypatch.setattr(inbox, "CLAIM_BYTES", 100_000)
    for number, length in enumerate([40_000, 40_000, 40_000, 150_000, 10]):
        github.open_issue(repo, f"Issue {number}")
        [opened] = github.webhooks.take("issues.opened")
        gapless.receive(copy_of(github, opened, lambda payload, length=length: payload.update(padding="x" * length)))

    with gapless.context.db.write() as connection:
        assert [len(inbox.claim(connection, 10)) for _ in range(5)] == [2, 1, 1, 1, 0]
    gapless.clock.shift(inbox.LEASE_SECONDS + 1)

    assert drain(gapless.context) == 5
    assert gapless.differences() == []


@pytest.mark.both_databases
def test_two_drains_share_the_inbox_and_take_over_a_killed_workers_claim(github, gapless, repo, monkeypatch):
    limit_batches(monkeypatch, 3)
    for number in range(40):
        github.open_issue(repo, f"Issue {number}")
    for webhook in github.webhooks.take():
        gapless.receive(webhook)
    with gapless.context.db.write() as connection:
        inbox.claim(connection, 5)  # And then it was killed.

    with ThreadPoolExecutor(2) as pool:
        assert sum(pool.map(drain, [gapless.context] * 2)) == 35
        gapless.clock.shift(inbox.LEASE_SECONDS + 1)
        assert sum(pool.map(drain, [gapless.context] * 2)) == 5

    assert gapless.column("select attempts from deliveries order by id") == [2] * 5 + [1] * 35
    assert gapless.differences() == []


@pytest.mark.both_databases
def test_what_was_read_with_no_lease_is_left_to_a_drain_that_has_since_applied_or_leased_it(github, gapless, repo):
    for title in ("Applied", "Leased", "Free"):
        github.open_issue(repo, title)
    for webhook in github.webhooks.take():
        gapless.receive(webhook)
    context, policy = gapless.context, accounts.policy(gapless.context)
    with context.db.read() as connection:
        batch = inbox.peek(connection, 10)
    assert apply_batch(context, policy, batch[:1]) == 1
    with context.db.write() as connection:
        inbox.claim(connection, 1)

    assert apply_batch(context, policy, batch) == 1
    assert gapless.column("select title from issues order by number") == ["Applied", "Free"]
    assert gapless.column("select status from deliveries order by id") == ["applied", "pending", "applied"]
    assert gapless.column("select attempts from deliveries") == [1, 1, 1]


@pytest.mark.both_databases
def test_a_batch_needs_a_lease_for_a_check_event_only_if_it_has_room_for_one(github, gapless):
    for event in ("issues", "issues", "check_run"):
        gapless.receive(github.webhooks.sign(event, {}))

    with gapless.context.db.read() as connection:
        assert [len(inbox.peek(connection, limit)) for limit in (2, 3)] == [2, 0]


def test_a_check_event_that_kills_its_worker_is_dead_though_newer_deliveries_always_go_first(
    github, gapless, repo, monkeypatch
):
    limit_batches(monkeypatch, 1)
    gapless.receive(github.webhooks.sign("check_run", {"killer": True}))
    parse = events.parse
    monkeypatch.setattr(events, "parse", lambda name, raw, memo: sys.exit() if "killer" in raw else parse(name, raw))

    for _ in range(10):
        github.open_issue(repo)
        gapless.receive(*github.webhooks.take("issues.opened"))
        with suppress(SystemExit):
            drain(gapless.context)
        gapless.clock.shift(31)

    assert gapless.value("select count(*) from issues") == 10
    assert "worker died" in gapless.dead_letters()[0]["error"]
