"""Events, commits, files, review threads and links, by backfill, webhook, sweep and audit."""

import json
import time
from types import SimpleNamespace

import pytest
from werkzeug import Response

from service.cli import up
from service.db.tables.sync import thread_sets
from service.simulator import Counts, seed_repository
from service.simulator.model import ChangedFile
from service.store import payloads
from service.store.upgrade import NOT_LISTED_YET
from tests.support import history

TABLES = ("issue_events", "pull_request_commits", "pull_request_files", "review_threads", "issue_links")
API = "/api/v3/repos/acme/widgets"


@pytest.fixture
def repo(github):
    github.webhooks.log_enabled = False
    return github.create_repository("acme/widgets")


def prompted_fetch(gapless):
    gapless.deliver()
    gapless.clock.shift(5)
    gapless.work("refetch")


def set_queries(github):
    return [call for call in github.usage.log if "timelineItems" in call.graphql]


@pytest.mark.both_databases
def test_a_backfill_brings_all_of_it_and_verify_finds_what_is_tampered_with(github, gapless):
    counts = Counts(issues=30, pulls=15, comments=150, reviews=8, review_comments=12, labels=3, long_threads=1)
    seed_repository(github, "acme/widgets", counts, planning=True)
    gapless.sweep()

    assert history.differences(gapless) == []
    assert all(gapless.value(f"select count(*) from {table}") for table in TABLES)
    assert gapless.cli("verify").exit_code == 0

    gapless.execute("update issue_events set actor_id = null where event = 'closed'")
    gapless.execute("delete from pull_request_commits")
    gapless.execute("update pull_request_files set path = path || '~'")
    found = {(each["kind"], each["problem"]) for each in gapless.cli_json("verify", "--repair")["differences"]}
    assert found == {
        ("issue_event", "altered"),
        ("pull_request_commit", "missing"),
        ("pull_request_file", "missing"),
        ("pull_request_file", "extra"),
    }
    assert history.differences(gapless) == []


def test_sets_longer_than_a_page_arrive_whole_and_a_capped_one_is_flagged(github, gapless, repo):
    long, capped = github.open_pull(repo, commits=12), github.open_pull(repo, commits=251)
    first = github.add_review_comment(long)
    for n in range(101):
        github.add_review_comment(first)
        github.subscribe(long, "ada", subscribed=not n % 2)
    for _ in range(16):
        github.add_review_comment(long)

    gapless.sweep()

    assert history.differences(gapless) == []
    flags = [gapless.get(f"{API}/pulls/{x.number}/commits").headers.get("X-Gapless-Incomplete") for x in (long, capped)]
    assert flags == [None, "true"]


@pytest.mark.parametrize("prompted", [False, True])
def test_a_query_that_times_out_on_one_long_thread_asks_for_fewer_of_its_rows(github, gapless, repo, prompted):
    gapless.sweep()
    pull = github.open_pull(repo)
    with github.quietly():
        for _ in range(70):
            github.push(pull)
    github.push(pull)
    github.faults.max_graphql_nodes = 6000
    if prompted:
        gapless.deliver()
        gapless.clock.shift(5)

    gapless.work("refetch") if prompted else gapless.sweep()

    assert (history.differences(gapless), gapless.dead_letters()) == ([], [])


def test_webhooks_prompt_one_fetch_and_a_force_push_replaces_commits_and_files(github, gapless, repo):
    pull, issue = github.open_pull(repo, commits=3, files=[ChangedFile("old.py", 1, 0)]), github.open_issue(repo)
    github.webhooks.take()
    gapless.settle()
    cursor = gapless.get("/api/changes?after=now").json["cursor"]
    github.force_push(pull, files=[ChangedFile("new.py", 2, 0)])
    github.edit(issue, title="Renamed")
    gapless.deliver()
    assert gapless.value("select count(*) from issue_events") == 0
    assert gapless.cli("verify").exit_code == 0
    github.usage.reset()

    prompted_fetch(gapless)

    assert history.differences(gapless) == []
    assert gapless.column("select path from pull_request_files") == ["new.py"]
    assert len(set_queries(github)) == 1
    entries = gapless.get(f"/api/changes?after={cursor}&kind=issue_event").json["changes"]
    assert {(x["new_state"], x["origin"]) for x in entries} == {
        ("head_ref_force_pushed", "webhook"),
        ("renamed", "webhook"),
    }
    unasked = {each["kind"] for each in gapless.get(f"/api/changes?after={cursor}").json["changes"]}
    assert unasked - {"repository"} == {"issue", "pull_request"}


def test_a_burst_of_webhooks_holds_back_the_fetch_until_it_ends_or_for_half_a_minute(
    github, gapless, repo, monkeypatch
):
    monkeypatch.setattr("service.sync.refetch._BURST_DELIVERIES", 2)
    issue = github.open_issue(repo, "Crash")
    gapless.sweep()
    gapless.deliver()

    def has_event(name):
        gapless.work("refetch")
        return name in gapless.column("select event from issue_events")

    def burst_after(seconds):
        gapless.deliver()
        gapless.clock.shift(seconds)
        for _ in range(2):
            github.add_comment(issue, "Me too.")
        gapless.deliver()

    github.close(issue)
    burst_after(5)
    assert not has_event("closed")
    github.add_comment(issue, "And me.")
    gapless.deliver()
    assert gapless.value("select due_at from tasks where kind = 'refetch'") > time.time()
    gapless.clock.shift(5)
    assert has_event("closed")

    github.reopen(issue)
    burst_after(35)
    assert has_event("reopened")


def test_resolutions_and_links_apply_at_once_and_their_events_follow(github, gapless, repo):
    parent, child = github.open_issue(repo), github.open_issue(github.create_repository("acme/docs"), "Far title")
    blocker, comment = github.open_issue(repo), github.add_review_comment(github.open_pull(repo))
    github.webhooks.take()
    gapless.settle()
    github.resolve_thread(comment, by="ada")
    github.add_sub_issue(parent, child)
    github.add_blocked_by(parent, blocker)

    gapless.deliver()

    assert gapless.dead_letters() == []
    assert gapless.column("select login from review_threads join users on id = resolved_by_id where resolved") == [
        "ada"
    ]
    assert gapless.column("select kind from issue_links order by 1") == ["blocked_by", "sub_issue"]
    stored = gapless.column("select payload from deliveries where payload is not null")
    assert not any(b"Far title" in payloads.decompress(each) for each in stored)
    gapless.settle()
    gapless.pass_overlap()
    gapless.work()
    assert history.differences(gapless) == []
    assert gapless.get(f"{API}/issues/{parent.number}").json["sub_issues_summary"]["total"] == 1

    github.remove_blocked_by(parent, blocker)
    github.delete_issue(child)
    gapless.deliver()
    assert gapless.value("select count(*) from issue_links") == 0
    gapless.settle()
    assert history.differences(gapless) == []


def test_what_moves_no_time_arrives_with_the_audit(github, gapless, repo):
    issue, blocker, pull = github.open_issue(repo, user="ada"), github.open_issue(repo), github.open_pull(repo)
    gapless.settle()
    gapless.settle()
    with github.quietly():
        github.cross_reference(issue, pull)
        github.add_closing_reference(pull, issue)
        github.add_event(issue, "future")
        github.add_blocked_by(issue, blocker)
        github.set_name("ada", "Ada Lovelace")
    gapless.settle()
    assert gapless.value("select count(*) from issue_events") == 0

    github.usage.reset()
    gapless.audit()

    assert history.differences(gapless) == []
    assert gapless.column("select event from issue_events where created_at is null") == ["future"]
    assert gapless.value("select name from users where id = :id", id=issue.user_id) == "Ada Lovelace"
    assert sum("dependencies" in call.path for call in github.usage.log) == 1


def test_verify_finds_a_first_dependency_that_no_webhook_told_of(github, gapless, repo):
    issue, blocker = github.open_issue(repo), github.open_issue(repo)
    gapless.settle()
    gapless.settle()
    github.add_blocked_by(issue, blocker)

    assert [(x["kind"], x["problem"]) for x in gapless.cli_json("verify")["differences"]] == [("issue_link", "missing")]


def test_a_backfill_serves_issues_while_their_history_is_still_to_come(github, gapless, repo):
    issue = github.open_issue(repo)
    github.faults.before_request = lambda call: "pulls/comments" in call.path and github.set_remaining(0, "graphql")
    gapless.sweep()
    github.faults.before_request = None

    assert gapless.value("select mirror_state from repositories") == "backfilling"
    assert gapless.get(API).status_code == 200
    paths = ("issues", "issues/events", f"issues/{issue.number}/timeline")
    assert [gapless.get(f"{API}/{path}").status_code for path in paths] == [200, 503, 503]

    gapless.clock.shift(3700)
    gapless.sweep()
    assert [gapless.get(f"{API}/{path}").status_code for path in paths] == [200, 200, 200]


def test_after_an_upgrade_history_takes_half_the_budget_and_is_no_change(github, gapless, capsys):
    repo = seed_repository(github, "acme/widgets", Counts(issues=50, labels=2))
    gapless.settle()
    kinds = gapless.column("select distinct kind from thread_sets")
    for table in (*TABLES, thread_sets.name):
        gapless.execute(f"delete from {table}")
    for kind in kinds:
        forget = "update scans set pulse = null, wanted = null, listed_at = null, problem = :why where kind = :kind"
        gapless.execute(forget, why=NOT_LISTED_YET, kind=kind)
    last_entry = gapless.value("select max(seq) from changes")
    limit = github.budget(github.installation("acme"), "graphql").limit
    github.set_remaining(limit // 2 + 2, "graphql")

    gapless.sweep()

    assert gapless.cli_json("repos", "list")[0]["notes"] == ["Its history is 80% fetched."]
    findings = gapless.cli_json("health")["findings"]
    assert any("80% fetched" in each["message"] for each in findings)
    assert [each for each in findings if each["level"] == "fail"] == []
    assert gapless.value("select max(seq) from changes") == last_entry
    with github.quietly():
        github.open_issue(repo, "Meanwhile")
    gapless.sweep()
    assert gapless.get(f"{API}/issues").json[0]["title"] == "Meanwhile"

    gapless.clock.shift(3700)
    up.report_history(gapless.context, SimpleNamespace(keep_running=lambda _: gapless.sweep()))
    assert capsys.readouterr().out == "Fetching history: acme/widgets 78%.\nNo history is left to fetch.\n"
    assert history.differences(gapless) == []
    assert gapless.cli_json("repos", "list")[0]["notes"] == []
    assert gapless.column("select kind from changes where kind like 'issue%' and seq > :seq", seq=last_entry) == [
        "issue"
    ]


def test_without_contents_only_the_commits_of_a_private_repository_are_incomplete(github, gapless):
    pull = github.open_pull(github.create_repository("acme/widgets", private=True))
    github.merge_pull(pull)
    github.set_permissions("acme", contents=None)

    gapless.sweep()

    paths = (f"pulls/{pull.number}/commits", f"issues/{pull.number}/events")
    assert [gapless.get(f"{API}/{path}").status_code for path in paths] == [503, 200]
    assert "merged" in gapless.column("select event from issue_events")


def test_one_thread_that_github_fails_on_costs_no_other_its_history(github, gapless, repo):
    issues = [github.open_issue(repo) for _ in range(3)]
    for issue in issues:
        github.close(issue)
    github.faults.poison(issues[1], rest={}, graphql={"timelineItems": None})

    gapless.sweep()

    assert gapless.column("select issue_number from issue_events order by 1") == [1, 3]
    assert gapless.get(f"{API}/issues/2/events").status_code == 503
    assert gapless.dead_letters()


@pytest.mark.parametrize("status", [404, 403, 502])
def test_a_list_of_blockers_that_fails_removes_none_and_costs_no_other_set(github, gapless, repo, status):
    issue, blocker = github.open_issue(repo), github.open_issue(repo)
    github.add_blocked_by(issue, blocker)
    gapless.settle()
    github.faults.fail(500, status, match="dependencies/blocked_by")
    github.close(issue)

    gapless.settle()

    blockers = gapless.get(f"{API}/issues/{issue.number}/dependencies/blocked_by")
    assert ([x["number"] for x in blockers.json], blockers.headers["X-Gapless-Incomplete"]) == (
        [blocker.number],
        "true",
    )
    assert gapless.column("select issue_number from issue_events where event = 'closed'") == [issue.number]


def test_commits_that_a_sweep_has_found_outdated_are_flagged(github, gapless, repo):
    pull = github.open_pull(repo)
    gapless.settle()
    gapless.settle()
    github.force_push(pull)
    github.faults.fail(500, 400, match="timelineItems")

    gapless.sweep()

    assert gapless.get(f"{API}/pulls/{pull.number}/commits").headers.get("X-Gapless-Incomplete") == "true"


def test_a_refused_source_costs_only_its_own_reference(github, gapless, repo):
    def refuse_the_first(call, response):
        if "timelineItems" in call.graphql and " source {" in call.graphql:
            answer = json.loads(response.get_data())
            answer["data"]["repository"]["n0"]["timelineItems"]["nodes"][0] = None
            path = ["repository", "n0", "timelineItems", "nodes", 0, "source"]
            answer["errors"] = [{"type": "FORBIDDEN", "path": path, "message": "Resource not accessible"}]
            return Response(json.dumps(answer), content_type="application/json")
        return None

    issue, hidden, shown = (github.open_issue(repo) for _ in range(3))
    github.cross_reference(issue, hidden)
    github.cross_reference(issue, shown)
    github.faults.replace_answer = refuse_the_first

    gapless.sweep()

    assert gapless.column("select source_number from issue_events where event = 'cross-referenced'") == [shown.number]


def test_search_finds_linked_issues_and_pull_requests(github, gapless, repo):
    issue, _, pull, _ = [open_thread(repo) for open_thread in (github.open_issue, github.open_pull) for _ in range(2)]
    github.add_closing_reference(pull, issue)
    gapless.sweep()

    def found(query):
        return sorted(each["number"] for each in gapless.get(f"/api/v3/search/issues?q={query}").json["items"])

    assert [found(each) for each in ("linked:pr", "linked:issue", "is:issue -linked:pr")] == [[1], [3], [2]]


def test_a_sweep_fetches_a_changed_threads_sets_once_and_long_ones_need_no_second_query(github, gapless, repo):
    pull = github.open_pull(repo, commits=12)
    for _ in range(17):
        github.add_review_comment(pull)
    gapless.settle()
    github.close(pull)
    github.usage.reset()

    gapless.sweep()

    assert sum("isResolved" in call.graphql or "parents(" in call.graphql for call in github.usage.log) == 1
    assert history.differences(gapless) == []

    gapless.execute("delete from review_threads")
    gapless.execute("update review_comments set in_reply_to_id = 1")  # Now it has more threads than we expect.
    gapless.sweep()
    assert history.differences(gapless) == []
