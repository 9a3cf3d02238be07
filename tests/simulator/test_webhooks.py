import json

import pytest
from githubkit.webhooks import verify
from werkzeug.wrappers import Request, Response

from service.simulator.server import Server

LOG = "/app/hook/deliveries"


@pytest.fixture
def receiver():
    @Request.application
    def app(request):
        request.get_data()
        server.received.append(request)
        return Response(status=202)

    server = Server(app, 0)
    server.received, server.url = [], f"http://127.0.0.1:{server.port}/hooks"
    yield server
    server.stop()


def test_form_webhooks_are_posted_signed_and_logged(github, repo, receiver, as_app):
    github.webhooks.send_to(receiver.url, content_type="form")
    github.open_issue(repo, "a & b = ü")
    github.webhooks.flush()
    [request] = receiver.received
    assert verify(github.webhook_secret, request.get_data(), request.headers["X-Hub-Signature-256"])
    assert json.loads(request.form["payload"])["issue"]["title"] == "a & b = ü"
    [row] = as_app().get(LOG).json()
    assert (row["guid"], row["status_code"]) == (request.headers["X-GitHub-Delivery"], 202)
    assert int(float(row["id"])) != row["id"]


def test_the_log_tells_dropped_from_delivered_and_repeated(github, repo, receiver, as_app):
    github.close(github.open_issue(repo))
    opened, closed = github.webhooks.take()
    for _ in range(2):
        assert github.webhooks.deliver(closed, receiver.url) == 202
    app = as_app()
    rows = app.walk(f"{LOG}?per_page=2")
    outcomes = [(row["action"], row["status_code"], row["redelivery"]) for row in rows]
    assert outcomes == [("closed", 202, True), ("closed", 202, False), ("opened", 0, False)]
    assert app.get(f"{LOG}?status=failure").json() == []
    assert app.get(f"{LOG}/{rows[2]['id']}").json()["request"]["payload"] == opened.payload
    assert app.post(f"{LOG}/{rows[2]['id']}/attempts").status_code == 202
    assert [hook.guid for hook in github.webhooks.take()] == [opened.guid]


def test_the_log_shows_an_attempt_late_and_keeps_it_three_days(clock, github, repo, as_app):
    github.webhooks.log_lag = 60
    github.open_issue(repo)
    sizes = []
    for seconds in (0, 60, 3 * 86_400):
        clock.shift(seconds)
        sizes.append(len(as_app().get(LOG).json()))
    assert sizes == [0, 1, 0]


def test_the_log_can_be_switched_off(github, repo, as_app):
    github.webhooks.log_enabled = False
    github.open_issue(repo)
    assert (as_app().get(LOG).json(), len(github.webhooks.outbox)) == ([], 1)


def test_a_url_that_is_not_plain_http_on_loopback_is_refused(github):
    with pytest.raises(ValueError, match="only to http://127"):
        github.webhooks.send_to("https://127.0.0.1/hooks")
