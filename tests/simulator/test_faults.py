from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import httpx
import pytest

AT = "/repos/acme/widgets"
ISSUES = '{ repository(owner: "acme", name: "widgets") { issues(first: 3) { nodes { number } } } }'


def test_the_budget_belongs_to_the_installation_and_returns_in_an_hour(clock, github, repo, as_installation):
    github.set_remaining(1)
    assert as_installation().get(AT).status_code == 200
    client = as_installation()
    refused = client.get(AT)
    assert (refused.status_code, refused.headers["X-RateLimit-Remaining"]) == (403, "0")
    assert client.get("/rate_limit").json()["resources"]["graphql"]["remaining"] == 5000
    github.set_remaining(0, "graphql")
    assert client.graphql(ISSUES)["errors"][0]["type"] == "RATE_LIMITED"
    clock.move_to(int(refused.headers["X-RateLimit-Reset"]))
    assert as_installation().get(AT).headers["X-RateLimit-Remaining"] == "4999"


def test_the_limit_grows_with_the_installation(github, repo, as_installation):
    for index in range(29):
        github.create_repository(f"acme/r{index}")
    assert as_installation().get(AT).headers["X-RateLimit-Limit"] == "6500"


def test_a_server_without_limits_says_nothing_of_them(github, repo, api):
    github.set_remaining(0)
    github.limits.enabled = False
    assert "X-RateLimit-Limit" not in api.get(AT).raise_for_status().headers
    assert api.get("/rate_limit").status_code == 404
    assert api.graphql("{ rateLimit { cost } }") == {"data": {"rateLimit": None}}


@pytest.mark.parametrize("told", [True, False])
def test_too_many_calls_in_a_minute_meet_the_secondary_limit(clock, github, repo, api, told):
    github.limits.core_per_minute, github.limits.send_retry_after = 1, told
    api.get(AT).raise_for_status()
    refused = api.get(AT)
    assert "secondary rate limit" in refused.json()["message"]
    assert ("Retry-After" in refused.headers, refused.headers["X-RateLimit-Remaining"]) == (told, "4999")
    clock.shift(60)
    assert api.get(AT).status_code == 200


def test_peak_concurrency_is_counted(github, repo, api):
    together = Barrier(3, timeout=10)
    github.faults.before_request = lambda call: together.wait()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(api.get, [AT] * 3))
    assert github.usage.peak_concurrency == 3


def test_only_the_next_matching_requests_fail(github, repo, api):
    github.faults.fail(2, 500, match="/pulls$")
    github.faults.secondary_limit(retry_after=7, status=429, match="issues\\(first")
    for path in ("/issues", "/pulls", "/pulls", "/pulls"):
        api.get(AT + path)
    assert api.post("/graphql", json={"query": ISSUES}).headers["Retry-After"] == "7"
    github.faults.down = True
    api.get(AT)
    assert [call.status for call in github.usage.log] == [200, 500, 500, 200, 429, 503]


def test_heavy_requests_time_out_or_come_back_partial(github, repo, api):
    for _ in range(3):
        github.open_issue(repo)
    github.faults.max_rest_page_size, github.faults.partial_above_nodes = 50, 2
    assert [api.get(f"{AT}/issues?per_page={size}").status_code for size in (50, 51)] == [200, 502]
    partial = api.graphql(ISSUES)
    assert partial["data"]["repository"]["issues"]["nodes"] == [{"number": 1}, {"number": 2}, None]
    assert partial["errors"][0]["type"] == "RESOURCE_LIMITS_EXCEEDED"
    github.faults.max_graphql_nodes = 2
    timed_out = api.post("/graphql", json={"query": ISSUES})
    assert (timed_out.status_code, timed_out.json()["data"]) == (502, None)


def test_a_lagging_replica_shows_each_change_late_while_webhooks_are_current(clock, github, repo, api):
    edited, deleted = github.open_issue(repo, "Old"), github.open_issue(repo, "Doomed")
    github.webhooks.take()
    github.replica_lag = 60
    github.edit(edited, title="New")
    clock.shift(30)
    github.delete_issue(deleted)
    github.open_issue(repo, "Young")

    def titles():
        listed = [row["title"] for row in api.get(f"{AT}/issues?direction=asc").json()]
        assert api.in_repository("issues(first: 9) {nodes {title}}")["issues"]["nodes"] == [
            {"title": t} for t in listed
        ]
        return listed

    assert github.webhooks.take()[0].payload["issue"]["title"] == "New"
    assert titles() == ["Old", "Doomed"]
    assert api.get(f"{AT}/issues/3").status_code == 404
    clock.shift(30)
    assert titles() == ["New", "Doomed"]
    clock.shift(30)
    assert titles() == ["New", "Young"]


def test_poison_spoils_one_row_until_it_is_cured(github, repo, api):
    bad, _ = github.open_issue(repo, at=1), github.open_issue(repo, at=2)

    def created():
        nodes = api.in_repository("issues(first: 2) { nodes { createdAt } }")["issues"]["nodes"]
        rows = api.get(f"{AT}/issues?direction=asc").json()
        assert [row["created_at"] for row in rows] == [node["createdAt"] for node in nodes]
        return [row["created_at"] for row in rows]

    github.faults.poison(bad)
    assert created() == ["not a time", "1970-01-01T00:00:02Z"]
    github.faults.cure(bad)
    assert created()[0] == "1970-01-01T00:00:01Z"


def test_stopping_closes_kept_alive_connections(github, repo, api):
    api.get(AT)
    github.stop()
    with pytest.raises(httpx.TransportError):
        api.get(AT)
