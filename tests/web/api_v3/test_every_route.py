"""Walk the whole app's URL map: no route gives content to a stranger, or to a token limited to other repositories."""

import itertools
import re
from types import SimpleNamespace

import pytest

from tests.support.harness import ADMIN_TOKEN

#: Every text in the hidden repository holds this word, and so does its name.
SECRET = "zebrafish"
HIDDEN = f"acme/{SECRET}"
#: These hold no content, so they may answer anyone.
OPEN = re.compile(r"/(healthz|sign-in|sign-out|static/.*|favicon\.ico)")


@pytest.fixture
def world(gapless, github):
    github.create_repository("acme/open")
    github.open_issue("acme/open", "Nothing to hide")
    repository = github.create_repository(HIDDEN)
    milestone = github.create_milestone(HIDDEN, SECRET)
    issue = github.open_issue(HIDDEN, SECRET, body=SECRET, labels=[SECRET], milestone=milestone)
    pull, discussion = github.open_pull(HIDDEN, SECRET), github.open_discussion(HIDDEN, SECRET)
    github.request_review(pull, "ada")
    remark = github.add_review_comment(pull, SECRET)
    comments = [github.add_comment(issue, SECRET), remark, github.add_discussion_comment(discussion, SECRET)]
    release = github.create_release(HIDDEN, "v1")
    asset = github.add_asset(release, SECRET)
    github.merge_pull(pull)
    github.faults.poison(github.open_issue(HIDDEN, SECRET))  # For a dead letter.
    github.webhooks.outbox.pop()
    gapless.sweep()
    gapless.deliver()
    assert gapless.post("/api/requests", json={"id": "r1", "kind": "sync", "repository": HIDDEN}).status_code == 202
    arguments = {
        "owner": ["acme"],
        "repo": [SECRET, "open"],  # Another repository's ids must not work under one's own name either.
        "repository_id": [repository.id],
        "number": [issue.number, pull.number, discussion.number],
        "comment_id": [each.id for each in comments],
        "review_id": [remark.review_id],
        "release_id": [release.id],
        "asset_id": [asset.id],
        "tag": ["v1"],
        "name": [SECRET],
        "request_id": ["r1"],
        "letter_id": [each["id"] for each in gapless.dead_letters()],
        "delivery_id": gapless.column("select max(id) from deliveries"),
    }
    return SimpleNamespace(arguments=arguments, repository_id=repository.id)


def addresses(rule, world):
    """Every way of filling in a rule. An argument that we know nothing of is tried as 1."""
    parts = [
        [part] if index % 2 == 0 else _values(part, world) for index, part in enumerate(re.split("<(.*?)>", rule.rule))
    ]
    queries = ["", "?state=all", f"?q={SECRET}", f"?repo={HIDDEN}", f"?repository={HIDDEN}"]
    if rule.endpoint.startswith("api_v3."):
        queries = queries[2:3] if "search" in rule.rule else queries[1:2] if rule.rule.endswith("/pulls") else [""]
    return ["".join(map(str, path)) + query for path in itertools.product(*parts) for query in queries]


def _values(placeholder, world):
    if options := re.match(r"any\((.*)\)", placeholder):
        return options[1].split(",")
    return world.arguments.get(placeholder.rpartition(":")[2], [1])


def visitor(gapless, token):
    """A client that presents the token both ways: in a header, and by signing in to the dashboard."""
    client = gapless.client
    if token:
        client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {token}"
        csrf = re.search(r'name="csrf_token" value="([^"]+)"', client.get("/sign-in").text)[1]
        client.post("/sign-in", data={"token": token, "csrf_token": csrf})
    return client


def test_no_route_answers_without_a_valid_token(gapless, world):
    for client in (visitor(gapless, None), visitor(gapless, "gapless_made_up")):
        for rule in gapless.app.url_map.iter_rules():
            address = addresses(rule, world)[0]
            for method in rule.methods - {"OPTIONS", "HEAD"}:
                answer = client.open(address, method=method)
                turned_away = answer.status_code == 401 or (answer.location or "").startswith("/sign-in")
                assert turned_away or OPEN.fullmatch(rule.rule), (method, address, answer.status_code)
                assert SECRET in address or SECRET not in answer.text, (method, address)


def test_no_route_shows_a_token_more_than_its_repositories(gapless, world):
    admin, limited = visitor(gapless, ADMIN_TOKEN), visitor(gapless, gapless.token("acme/open"))
    assert "Nothing to hide" in limited.get("/board").text
    assert "Nothing to hide" in limited.get("/api/v3/repos/acme/open/issues").text

    for rule in (rule for rule in gapless.app.url_map.iter_rules() if "GET" in rule.methods):
        for address in addresses(rule, world):
            answer = limited.get(address)
            assert answer.status_code < 500 or answer.status_code == 501 or "health" in address, address
            # An answer may repeat what the request itself said, but then it must not be a row.
            if SECRET in address and address.startswith("/api/"):
                assert answer.status_code >= 400 or SECRET not in answer.text, address
                assert answer.status_code == 404 or f"/{HIDDEN}" not in address, address
            elif SECRET in address:
                assert f"/{world.repository_id}/" not in answer.text, address
            else:
                assert SECRET not in answer.text + str(answer.headers), address
        # The walk proves something only if these addresses do lead to the content.
        if rule.rule.startswith(("/api/v3/repos", "/api/v3/search", "/board", "/api/changes", "/api/requests")):
            hidden = (address for address in addresses(rule, world) if "/open" not in address)
            assert any(admin.get(address).status_code in (200, 204) for address in hidden), rule.rule
