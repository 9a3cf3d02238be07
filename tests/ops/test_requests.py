import pytest

from service.mirror.access import Scope
from service.ops import requests
from service.ops.handlers import HANDLERS
from service.work.outcomes import Terminal
from service.work.requests import RequestKind


def send(gapless, kind="sync", id="r/1", **more):
    return gapless.post("/api/requests", json={"id": id, "kind": kind, "repository": "acme/widgets"} | more)


def answer(gapless, id="r/1"):
    return gapless.get(f"/api/requests/{id}").json


def announced(gapless):
    return gapless.column("select new_state from changes where kind = 'request'")


@pytest.fixture
def add_kind(monkeypatch):
    def add_kind(run, confirm=None):
        kinds = {"odd": RequestKind("odd", "admin", lambda *_: {}, run, confirm=confirm)}
        monkeypatch.setitem(requests.KINDS, "odd", kinds["odd"])
        for name, handler in requests.handlers(requests.KINDS).items():
            monkeypatch.setitem(HANDLERS, name, handler)

    return add_kind


def die(job):
    raise Terminal("The disk is full.")


@pytest.mark.both_databases
def test_a_sync_brings_in_a_missed_change_and_has_one_result(github, gapless, widgets):
    github.open_issue("acme/widgets", "Missed")
    assert (send(gapless).status_code, answer(gapless)["outcome"]) == (202, None)

    gapless.work()

    assert gapless.differences() == []
    assert (send(gapless).status_code, send(gapless).json["outcome"]) == (200, "SUCCEEDED")
    assert send(gapless, "verify").status_code == 409
    gapless.clock.shift(4000)
    gapless.work("reconcile", "request:sync")
    assert announced(gapless) == ["SUCCEEDED"]


def test_a_verify_fails_on_a_difference_until_asked_to_repair(github, gapless, widgets):
    github.open_issue("acme/widgets", "True")
    gapless.settle()
    gapless.execute("update issues set title = 'False'")
    send(gapless, "verify", "check")
    send(gapless, "verify", "repair", repair=True)

    gapless.work()

    assert answer(gapless, "check")["outcome"] == "FAILED"
    assert answer(gapless, "check")["result"]["differences"][0]["fields"] == ["title"]
    assert answer(gapless, "repair")["outcome"] == "SUCCEEDED"
    assert gapless.differences() == []


def test_a_replay_restores_a_lost_row(github, gapless, widgets):
    github.open_issue("acme/widgets", "Lost")
    gapless.deliver()
    gapless.execute("delete from issues")
    send(gapless, "replay", events=["issues.opened"], since="1h")

    gapless.work("request:replay")

    assert answer(gapless)["result"]["applied"] == 1
    assert gapless.column("select title from issues") == ["Lost"]


def test_bad_input_is_named_and_queues_nothing(gapless, widgets):
    for fields, named in [
        ({"kind": "polish"}, "polish"),
        ({"repository": "acme/nope"}, "acme/nope"),
        ({"colour": 1}, "colour"),
        ({"id": "a/../b"}, "`id`"),
        ({"id": 7}, "`id`"),
        ({"deadline_seconds": True}, "deadline_seconds"),
        ({"kind": "replay", "since": "teatime"}, "teatime"),
    ]:
        response = send(gapless, **fields)
        assert response.status_code == 422
        assert named in response.json["message"]
    assert gapless.post("/api/requests", data="[]").status_code == 400
    assert gapless.column("select kind from tasks where kind like 're%:%' or kind = 'reconcile'") == []


def test_scopes_and_repository_limits_hold(gapless, widgets):
    body = {"id": "x", "kind": "sync", "repository": "acme/widgets"}
    elsewhere = gapless.token("other/*", scopes=[Scope.ADMIN])
    send(gapless)

    assert gapless.post("/api/requests", json=body, token=gapless.token()).status_code == 403
    assert gapless.post("/api/requests", json=body, token=elsewhere).status_code == 422
    assert gapless.get("/api/requests/r/1", token=elsewhere).status_code == 404
    assert gapless.get("/api/requests", token=elsewhere).json == []


def test_a_frozen_repository_fails_a_request_at_once(github, gapless, widgets):
    github.uninstall("acme")
    gapless.deliver()

    assert "frozen" in send(gapless).json["reason"]
    assert announced(gapless) == ["FAILED"]


@pytest.mark.both_databases
def test_a_deadline_holds_with_no_worker_and_with_no_reader(gapless, widgets):
    send(gapless, id="read", deadline_seconds=30)
    send(gapless, id="unread", deadline_seconds=30)
    gapless.clock.shift(31)

    assert "No worker took it up" in answer(gapless, "read")["reason"]
    gapless.work("reconcile")
    assert announced(gapless) == ["FAILED", "FAILED"]
    assert gapless.work("request:sync") == 0


@pytest.mark.both_databases
def test_a_dead_request_fails_with_its_last_error(gapless, widgets, add_kind):
    add_kind(die)
    send(gapless, "odd")

    gapless.work()

    assert answer(gapless)["reason"] == "The disk is full."
    assert gapless.column("select state from dead_letters") == ["reconciled"]


def test_the_reconciler_outlasts_its_own_faults_and_finds_a_success(gapless, widgets, add_kind):
    faults = [Terminal("Not now.")] * 10

    def confirm(context, request):
        if faults:
            raise faults.pop()
        return {"landed": True}

    add_kind(die, confirm)
    send(gapless, "odd", deadline_seconds=86400)
    for _ in range(11):
        gapless.work("request:odd", "reconcile:odd")
        gapless.clock.shift(601)

    assert (answer(gapless)["outcome"], answer(gapless)["result"]) == ("SUCCEEDED", {"landed": True})
    assert gapless.dead_letters() == []


def test_a_result_that_could_not_be_confirmed_says_so(gapless, widgets, add_kind):
    add_kind(die, lambda *_: {})
    send(gapless, "odd", deadline_seconds=30)
    gapless.work("request:odd")
    gapless.clock.shift(31)

    assert answer(gapless)["result"] == {"cause": "outcome_unknown"}


def test_a_job_that_names_no_request_is_counted_and_set_aside(gapless):
    gapless.ask("request:sync", "nobody's")

    assert gapless.work() == 2
    assert gapless.get("/api/health").json["set_aside"] == 1
