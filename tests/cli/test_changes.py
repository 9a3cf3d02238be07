import json
from types import SimpleNamespace

import pytest

from service.cli import changes as command
from tests.support.serving import serving


@pytest.fixture
def three_issues(github, gapless):
    github.create_repository("acme/widgets")
    gapless.sweep()
    for _ in range(3):
        github.open_issue("acme/widgets", "Crash")
    gapless.deliver()


def test_it_prints_the_feed_and_where_to_go_on_from(gapless, three_issues, monkeypatch):
    monkeypatch.setattr(command, "LARGEST_PAGE", 1)
    first = gapless.cli("changes", "acme/widgets", "--kind", "issue", "--limit", 1)

    rest = gapless.cli_json("changes", "--kind", "issue", "--after", first.stderr.split()[-1])

    assert first.stdout.split()[1:] == ["webhook", "acme/widgets#1", "issue", "created", "open"]
    assert [entry["number"] for entry in rest["changes"]] == [2, 3]
    assert gapless.cli_json("changes", "--after", rest["cursor"]) == {"changes": [], "cursor": rest["cursor"]}


def test_a_remote_mirror_gives_the_same_answers_and_refusals(gapless, three_issues):
    def outcomes():
        calls = (["--json", "--kind", "issue,label"], ["--after", "99-1"], ["--kind", "bug"])
        results = [gapless.cli("changes", *call) for call in calls]
        return [(each.exit_code, each.stdout, "To resync" in each.stderr) for each in results]

    local = outcomes()
    with serving(gapless.app) as url:
        gapless.environment |= {"GAPLESS_URL": url, "GAPLESS_TOKEN": gapless.token()}
        assert outcomes() == local
    assert local[1:] == [(1, "", True), (2, "", False)]


def test_following_a_remote_mirror_starts_from_now_and_outlasts_an_outage(github, gapless, three_issues):
    calls, app = [], gapless.app

    def flaky(environ, start_response):
        calls.append(environ)
        if len(calls) != 2:
            return app(environ, start_response)
        github.open_issue("acme/widgets", "During the outage")
        gapless.deliver()
        start_response("503 Service Unavailable", [])
        return [b""]

    with serving(flaky) as url:
        gapless.environment |= {"GAPLESS_URL": url, "GAPLESS_TOKEN": gapless.token()}
        result = gapless.cli("changes", "--follow", "--json", "--kind", "issue", "--limit", 1)

    assert json.loads(result.stdout)["number"] == 4
    assert "Still trying" in result.stderr


def test_following_locally_prints_what_happens_next(github, gapless, three_issues, monkeypatch):
    def while_it_waits(_seconds):
        github.open_issue("acme/widgets", "Next")
        gapless.deliver()

    monkeypatch.setattr(command, "time", type("Time", (), {"sleep": while_it_waits}))

    result = gapless.cli("changes", "--follow", "--json", "--kind", "issue", "--limit", 2)

    assert [json.loads(line)["number"] for line in result.stdout.splitlines()] == [4, 5]


@pytest.mark.parametrize(("options", "terminal", "said"), [(["-f"], True, 1), (["-f"], False, 0), ([], True, 0)])
def test_following_says_so_once_and_only_on_a_terminal(gapless, three_issues, monkeypatch, options, terminal, said):
    monkeypatch.setattr(command, "sys", SimpleNamespace(stderr=SimpleNamespace(isatty=lambda: terminal)))
    monkeypatch.setattr(command, "LARGEST_PAGE", 1)

    result = gapless.cli("changes", *options, "--after", 0, "--limit", 3)

    assert result.stderr.count("Following the change feed. Ctrl-C stops it.") == said
    assert len(result.stdout.splitlines()) == 3
