import pytest

from service.simulator import Simulator

AT = "/repos/acme/widgets"


def numbers(response):
    return [row["number"] for row in response.json()]


def test_issues_are_filtered_and_sorted(github, repo, api):
    milestone = github.create_milestone(repo, "One")
    first = github.open_issue(repo, labels=["bug", "ui"], assignees=["ada"], at=100)
    github.open_pull(repo, labels=["bug"], milestone=milestone, user="bo", at=200)
    github.close(github.open_issue(repo, at=300), at=400)
    github.add_comment(first, at=500)
    expected = {
        "": [2, 1],
        "state=closed": [3],
        "state=all&sort=updated&direction=asc": [2, 3, 1],
        "state=all&sort=comments": [1, 3, 2],
        "state=all&since=1970-01-01T00:06:40Z": [3, 1],
        "state=all&sort=updated&since=1970-01-01T01:06:41+01:00": [1],
        "labels=bug,UI": [1],
        "labels=unknown": [],
        "assignee=ada": [1],
        "assignee=none": [2],
        "milestone=1": [2],
        "milestone=*": [2],
        "creator=bo": [2],
    }
    assert {query: numbers(api.get(f"{AT}/issues?{query}")) for query in expected} == expected


@pytest.mark.parametrize("query", ["state=shut", "since=soon", "sort=size", "after=junk", "milestone=9"])
def test_a_bad_parameter_draws_422(repo, api, query):
    assert api.get(f"{AT}/issues?{query}").status_code == 422


def test_pulls_sorted_by_update_default_to_ascending(github, repo, api):
    github.open_pull(repo, at=100)
    github.open_pull(repo, at=200)
    assert numbers(api.get(f"{AT}/pulls")) == [2, 1]
    assert numbers(api.get(f"{AT}/pulls?sort=updated")) == [1, 2]


def test_an_issue_with_no_type_says_so(github, repo, api):
    issue = github.open_issue(repo)

    assert api.get(f"{AT}/issues/{issue.number}").json()["type"] is None


def test_issues_page_by_cursor_past_the_cap_on_page_numbers(github, repo, api):
    for _ in range(7):
        github.open_issue(repo)
    github.faults.row_caps["issues"] = 4
    assert api.get(f"{AT}/issues?per_page=2").links.keys() == {"next"}
    assert api.get(f"{AT}/issues?per_page=2&page=3").status_code == 422
    assert [row["number"] for row in api.walk(f"{AT}/issues?per_page=2")] == [7, 6, 5, 4, 3, 2, 1]


def test_an_edit_between_pages_makes_an_ascending_offset_walk_skip_a_row(github, repo, api):
    issue = github.open_issue(repo)
    comments = [github.add_comment(issue, at=second) for second in range(1, 5)]
    github.faults.before_request = lambda call: "page" in call.query and github.edit_comment(comments[0], "New")
    seen = [row["id"] for row in api.walk(f"{AT}/issues/comments?sort=updated&per_page=2")]
    assert seen == [comments[index].id for index in (0, 1, 3, 0)]


def test_an_etag_belongs_to_one_token_and_a_304_is_free(github, repo, as_installation):
    first, second = as_installation(), as_installation()
    github.usage.reset()
    held = {"If-None-Match": first.get(f"{AT}/issues").headers["ETag"]}
    again = first.get(f"{AT}/issues", headers=held)
    assert (again.status_code, again.headers["X-RateLimit-Used"]) == (304, "1")
    assert second.get(f"{AT}/issues", headers=held).status_code == 200
    github.open_issue(repo)
    assert first.get(f"{AT}/issues", headers=held).status_code == 200
    assert (github.usage.requests, github.usage.not_modified, github.usage.points) == (4, 1, 3)


def test_a_renamed_repository_redirects_until_its_name_is_taken(github, repo, api):
    github.rename_repository(repo, "gadgets")
    moved = api.get(f"{AT}/issues?state=all")
    assert (moved.status_code, moved.headers["Location"]) == (
        301,
        f"{github.url}/repositories/{repo.id}/issues?state=all",
    )
    usurper = github.create_repository("acme/widgets")
    assert api.get("/repos/ACME/Widgets").json()["id"] == usurper.id


def test_renaming_an_account_renames_its_repositories(github, repo, api):
    github.rename_account("acme", "apex")
    github.rename_user("maintainer", "lead")
    assert api.get(AT, follow_redirects=True).json()["full_name"] == "apex/widgets"
    assert api.get("/user").json()["login"] == "lead"


def test_deleted_transferred_and_hidden_issues_answer_differently(github, repo, api, as_installation):
    target = github.create_repository("acme/gadgets")
    deleted, moved, spam = (github.open_issue(repo) for _ in range(3))
    comment = github.add_comment(deleted)
    github.delete_issue(deleted)
    arrived = github.transfer_issue(moved, target)
    github.hide(spam)
    assert [api.get(f"{AT}/issues/{number}").status_code for number in (1, 2, 3, 4)] == [410, 301, 404, 404]
    assert api.get(f"{AT}/issues/2", follow_redirects=True).json()["id"] == arrived.id != moved.id
    assert api.get(f"{AT}/issues/comments/{comment.id}").status_code == 404
    assert as_installation(repositories=["widgets"]).get(f"{AT}/issues/2").status_code == 404


def test_a_blocked_repository_stays_listed(github, repo, as_installation):
    github.block_repository(repo)
    client = as_installation()
    assert client.get(f"{AT}/issues").status_code == 451
    assert client.get("/installation/repositories").json()["total_count"] == 1


def test_the_api_version_decides_the_fields(github, repo, api):
    github.open_pull(repo)

    def get(version):
        return api.get(f"{AT}/pulls/1", headers={"X-GitHub-Api-Version": version})

    assert get("2022-11-28").json().keys() - get("2026-03-10").json().keys() == {"assignee", "merge_commit_sha"}
    assert get("2020-01-01").status_code == 400
    github.faults.retired_versions.add("2022-11-28")
    assert get("2022-11-28").status_code == 410


def test_the_enterprise_prefix_stays_in_links(github, repo, api):
    github.open_issue(repo)
    github.open_issue(repo)
    response = api.get(f"/api/v3{AT}/issues?per_page=1")
    assert response.links["next"]["url"].startswith(f"{github.url}/api/v3/repositories/{repo.id}/issues?")
    assert api.post("/api/graphql", json={"query": "{viewer {login}}"}).json() == {
        "data": {"viewer": {"login": "maintainer"}}
    }
    assert Simulator(enterprise=True).environment(app=False)["GITHUB_API_URL"].endswith("/api/v3")


def test_drafts_are_listed_only_with_push_access(github, repo, as_installation):
    github.create_release(repo, "v1", draft=True)
    assert as_installation().get(f"{AT}/releases").json() == []
    github.set_permissions("acme", contents="write")
    assert len(as_installation().get(f"{AT}/releases").json()) == 1


def test_odd_text_survives_and_the_date_follows_the_clock(clock, github, repo, api):
    github.open_issue(repo, "nul \0 and half a pair \ud83d", labels=["a/b \ud83d"])
    response = api.get(f"{AT}/issues/1")
    assert response.json()["title"] == "nul \0 and half a pair \ud83d"
    assert response.headers["Date"] == "Fri, 15 Jan 2027 08:00:00 GMT"
    assert response.json()["created_at"] == "2027-01-15T08:00:00Z"
    assert response.json()["id"] > 2**31
