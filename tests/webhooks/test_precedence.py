"""A sweep's write lets the webhooks in hand go first, but not for ever."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from service.webhooks import inbox
from service.webhooks.drain import drain
from service.webhooks.precedence import after_webhooks


@pytest.fixture
def opened(github, gapless):
    """A webhook that has yet to be sent, just after others were applied."""
    gapless.configure(GAPLESS_ACCOUNTS="acme")
    repo = github.create_repository("acme/widgets")
    gapless.deliver()
    github.open_issue(repo, "Crash")
    [opened] = github.webhooks.take("issues.opened")
    return opened


@pytest.mark.both_databases
def test_a_sweep_writes_once_the_delivery_in_hand_is_applied(github, gapless, monkeypatch):
    gapless.configure(GAPLESS_ACCOUNTS="acme")
    github.open_issue(github.create_repository("acme/widgets"), "Crash")
    gapless.receive(*github.webhooks.take("issues.opened"))
    monkeypatch.setattr(time, "sleep", lambda _: drain(gapless.context))  # The drain's turn comes during the pause.

    with after_webhooks(gapless.context.db):
        assert gapless.column("select title from issues") == ["Crash"]


def test_a_sweep_writes_though_no_drain_is_running(github, gapless):
    github.open_issue(github.create_repository("acme/widgets"), "Crash")
    gapless.receive(*github.webhooks.take("issues.opened"))

    with after_webhooks(gapless.context.db):
        assert gapless.column("select status from deliveries") == ["pending"]


def test_a_sweep_waits_too_for_a_delivery_that_its_first_look_got_ahead_of(gapless, opened, monkeypatch):
    steps = iter([lambda: None, lambda: gapless.receive(opened)])
    monkeypatch.setattr(time, "sleep", lambda _: next(steps, lambda: drain(gapless.context))())

    with after_webhooks(gapless.context.db):
        assert gapless.column("select title from issues") == ["Crash"]


def test_a_sweep_waits_too_for_a_delivery_that_is_still_being_committed(gapless, opened, monkeypatch):
    has_lock, pauses = threading.Event(), []

    def commit_slowly():
        with gapless.context.db.write() as connection:
            inbox.add(connection, [inbox.entry(opened.guid, opened.event, opened.body)])
            has_lock.set()
            threading.Event().wait(0.1)

    def pause(_):
        pauses.append(drain(gapless.context) if pauses else 0)

    monkeypatch.setattr(time, "sleep", pause)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(commit_slowly)
        has_lock.wait()
        with after_webhooks(gapless.context.db):
            assert gapless.column("select title from issues") == ["Crash"]
