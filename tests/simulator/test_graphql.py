import pytest

NODES = "query($ids: [ID!]!) { nodes(ids: $ids) { id } }"


def error_types(answer):
    return [(error.get("type"), error.get("path")) for error in answer["errors"]]


def in_widgets(selection):
    return f'{{ rateLimit {{ cost nodeCount }} repository(owner: "acme", name: "widgets") {{ {selection} }} }}'


@pytest.mark.parametrize(
    ("selection", "cost", "nodes"),
    [
        ("pullRequests(first: 100) { nodes { reviews(first: 100) { nodes { id } } } }", 1, 10_100),
        (
            """pullRequests(first: 50) { nodes { labels(first: 20) { nodes { id } }
            assignees(first: 10) { nodes { id } } comments(first: 50) { nodes { id } }
            reviews(first: 20) { nodes { comments(first: 50) { nodes { id } } } } } }""",
            12,
            55_050,
        ),
        (
            """discussions(first: 25) { nodes { ... on Discussion { labels(first: 20) { nodes { id } } }
            comments(first: 50) { nodes { replies(first: 20) { nodes { id } } } } } }""",
            13,
            26_775,
        ),
        ("issues(first: 100) @skip(if: true) { nodes { id } }", 1, 0),
    ],
)
def test_cost_follows_githubs_formula(github, repo, api, selection, cost, nodes):
    assert api.graphql(in_widgets(selection))["data"]["rateLimit"] == {"cost": cost, "nodeCount": nodes}
    assert (github.usage.graphql_points, github.usage.rest_points) == (cost, 0)


@pytest.mark.parametrize(
    ("selection", "kind"),
    [
        ("issues { nodes { id } }", "MISSING_PAGINATION_BOUNDARIES"),
        ("issues(first: 101) { nodes { id } }", "EXCESSIVE_PAGINATION"),
        (
            """discussions(first: 100) { nodes { comments(first: 100) {
            nodes { replies(first: 100) { totalCount } } } } }""",
            "MAX_NODE_LIMIT_EXCEEDED",
        ),
        ("noSuchField", None),
        ("issues(first: 1) { nodes { assignees(first: 1) { nodes { ... on Bot { id } } } } }", None),
    ],
)
def test_a_query_past_a_limit_gets_no_data(repo, api, selection, kind):
    answer = api.graphql(in_widgets(selection))
    assert "data" not in answer
    assert error_types(answer) == [(kind, None)]


def test_a_missing_node_fails_only_its_own_slot(github, repo, api):
    kept, deleted = github.open_issue(repo), github.open_issue(repo)
    github.delete_issue(deleted)
    answer = api.graphql(NODES, ids=[deleted.node_id, kept.node_id, "junk"])
    assert answer["data"]["nodes"] == [None, {"id": kept.node_id}, None]
    assert error_types(answer) == [("NOT_FOUND", ["nodes", 0]), ("NOT_FOUND", ["nodes", 2])]
    assert error_types(api.graphql(NODES, ids=[kept.node_id] * 101)) == [("ARGUMENT_LIMIT", None)]


def test_an_old_object_has_two_node_ids(github, repo, api):
    issue = github.open_issue(repo, at="2019-01-01")
    assert issue.node_id.startswith("MD")
    assert api.graphql(NODES, ids=[issue.node_id, issue.next_node_id])["data"]["nodes"] == [{"id": issue.node_id}] * 2
    api.headers["X-Github-Next-Global-ID"] = "1"
    assert api.graphql(NODES, ids=[issue.node_id])["data"]["nodes"] == [{"id": issue.next_node_id}]


def test_a_missing_permission_is_forbidden_and_lost_access_is_not_found(github, repo, as_installation):
    github.set_permissions("acme", discussions=None)
    client, query = as_installation(), in_widgets("talk: discussions { totalCount }")
    assert error_types(client.graphql(query)) == [("FORBIDDEN", ["repository", "talk"])]
    github.remove_from_installation(repo)
    assert error_types(client.graphql(query)) == [("NOT_FOUND", ["repository"])]


@pytest.mark.parametrize(("direction", "rest"), [("ASC", [3, 4, 5]), ("DESC", [3, 2, 1])])
def test_a_cursor_holds_its_place_when_earlier_rows_go(github, repo, api, direction, rest):
    issues = [github.open_issue(repo, at=100) for _ in range(5)]

    def page(arguments):
        order = f"orderBy: {{field: UPDATED_AT, direction: {direction}}}"
        found = api.in_repository(
            f"issues({arguments}, {order}) {{ nodes {{number}} pageInfo {{endCursor hasNextPage}} }}"
        )
        return [node["number"] for node in found["issues"]["nodes"]], found["issues"]["pageInfo"]

    seen, info = page("first: 2")
    assert info["hasNextPage"]
    assert page(f'last: 5, before: "{info["endCursor"]}"')[0] == seen[:1]
    for number in seen:
        github.delete_issue(issues[number - 1])
    seen, info = page(f'first: 3, after: "{info["endCursor"]}"')
    assert (seen, info["hasNextPage"]) == (rest, False)


def test_authors_differ_between_rest_and_graphql(github, repo, api):
    for user in ("ci[bot]", "leaver", None):
        github.open_issue(repo, user=user)
    github.delete_user("leaver")
    nodes = api.in_repository("issues(first: 3) { nodes { author { __typename login } } }")["issues"]["nodes"]
    assert [node["author"] for node in nodes] == [{"__typename": "Bot", "login": "ci"}, None, None]
    rows = api.get("/repos/acme/widgets/issues?direction=asc").json()
    assert [row["user"] and row["user"]["login"] for row in rows] == ["ci[bot]", "ghost", None]
    assert [row["user_id"] for row in github.snapshot(repo)["issues"].values()][1:] == [10137, None]


def test_a_deleted_comment_with_replies_stays_as_a_shell(github, repo, api):
    comment = github.add_discussion_comment(github.open_discussion(repo))
    reply = github.add_discussion_comment(comment)
    query = "discussion(number: 1) { comments(first: 5) { nodes { body deletedAt replies { totalCount } } } }"
    github.delete_discussion_comment(comment, at="2030-01-01")
    shell = {"body": "", "deletedAt": "2030-01-01T00:00:00Z", "replies": {"totalCount": 1}}
    assert api.in_repository(query)["discussion"]["comments"]["nodes"] == [shell]
    assert list(github.snapshot(repo)["discussion_comments"]) == [reply.id]
    github.delete_discussion_comment(reply)
    assert api.in_repository(query)["discussion"]["comments"]["nodes"] == []


def test_connections_are_filtered(github, repo, api):
    github.merge_pull(github.open_pull(repo))
    github.close(github.open_pull(repo, labels=["bug"]))
    github.open_issue(repo, at=100)
    github.open_issue(repo, at=200)
    counts = api.in_repository(
        """merged: pullRequests(states: MERGED) { totalCount }
        bugs: pullRequests(labels: ["bug"]) { totalCount }
        recent: issues(filterBy: {since: "1970-01-01T00:03:20Z"}) { totalCount } all: issues { totalCount }"""
    )
    assert {name: each["totalCount"] for name, each in counts.items()} == {
        "merged": 1,
        "bugs": 1,
        "recent": 1,
        "all": 2,
    }
