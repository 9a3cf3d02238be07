"""The limits on what callers can make a web process hold, with uvicorn on a thread and real sockets."""

import http.client
import json
import select
import socket
import threading
from contextlib import ExitStack

import pytest
import uvicorn

from service.web import connections, webhooks
from service.web.front import Front
from service.web.quota import Quota
from service.web.worker import Worker
from tests.support.harness import ADMIN_TOKEN
from tests.support.servers import wait_for

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"


@pytest.fixture
def connect(gapless):
    """Opens a connection and sends it some bytes."""
    options = Worker.CONFIG_KWARGS | {"log_config": None, "timeout_keep_alive": 60, "timeout_graceful_shutdown": 5}
    server = uvicorn.Server(uvicorn.Config(Front(gapless.context), **options))
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)  # Or the kernel would take a whole answer.
    address = listener.getsockname()
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    with ExitStack() as stack:

        def connect(data):
            caller = stack.enter_context(socket.create_connection(address, 30))
            caller.sendall(data)
            return caller

        yield connect
    server.should_exit = True
    thread.join()


@pytest.fixture
def delivery(github):
    github.open_issue(github.create_repository("acme/widgets"), "Crash")
    payload = github.webhooks.take()[-1].payload

    def delivery(padding=0):
        signed = github.webhooks.sign("issues", payload | {"padding": "x" * padding})
        headers = "".join(f"{name}: {value}\r\n" for name, value in signed.headers.items())
        return post("/webhooks/github", len(signed.body), headers) + signed.body

    return delivery


def post(path, length, headers=""):
    return f"POST {path} HTTP/1.1\r\nHost: localhost\r\n{headers}Content-Length: {length}\r\n\r\n".encode()


def response(caller):
    answer = http.client.HTTPResponse(caller)
    answer.begin()
    return answer


def answered(callers):
    return select.select(callers, [], [], 0)[0]


@pytest.mark.parametrize(
    ("quota", "path", "size"),
    [
        ("_other_bodies", "/sign-in", 300_000),
        ("_small_webhooks", "/webhooks/github", 200_000),
        ("_large_webhooks", "/webhooks/github", 300_000),
    ],
)
def test_stalled_bodies_are_dropped_and_real_webhooks_get_through(connect, delivery, monkeypatch, quota, path, size):
    monkeypatch.setattr(connections, quota, Quota(3 * size))

    stalled = [connect(post(path, size) + b"x" * (size - 1)) for _ in range(8)]

    wait_for(lambda: len(answered(stalled)) >= 5, what="all but three to be dropped")
    assert {response(caller).status for caller in answered(stalled)} == {503}
    assert [response(connect(delivery(padding))).status for padding in (0, 150_000, 400_000)] == [202] * 3


def test_a_new_connection_replaces_the_one_that_has_waited_longest(connect, delivery, monkeypatch):
    monkeypatch.setattr(connections, "_connections", Quota(3))
    idle = [connect(HEALTH)]
    for _ in range(2):
        assert response(idle[-1]).read()
        idle.append(connect(HEALTH))
    assert response(idle[-1]).read()

    assert response(connect(delivery())).status == 202
    assert answered(idle) == idle[:1]


@pytest.mark.parametrize(
    "data",
    [
        b"GET /" + b"a" * 33_000,
        b"GET /healthz HTTP/1.1\r\nCookie: " + b"a" * 33_000 + b"\r\n\r\n",
        b"GET /healthz HTTP/1.1\r\n" + b"a: b\r\n" * 101 + b"\r\n",
        b"GET /healthz HTTP/1.1\r\n" + b"a: b\r\n" * 200,
        b"POST /sign-in HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n" + b"a: b\r\n" * 200,
    ],
    ids=["address", "header", "headers", "unfinished headers", "trailers"],
)
def test_too_much_outside_the_body_gets_431(connect, data):
    answer = response(connect(data))

    assert answer.status == 431
    assert "at most 100 headers" in json.load(answer)["message"]


def test_of_requests_sent_without_waiting_only_the_first_is_answered(connect):
    caller = connect(HEALTH * 100)

    answer = response(caller)

    assert (answer.status, answer.headers["Connection"], json.load(answer)) == (200, "close", {"status": "ok"})


def test_a_request_that_stalls_gets_408(connect, monkeypatch):
    monkeypatch.setattr(connections, "STALL_SECONDS", 0.1)

    callers = [connect(b"GET /healthz HT"), connect(post("/sign-in", 9) + b"x"), connect(post("/webhooks/github", 9))]

    assert [response(caller).status for caller in callers] == [408] * 3


@pytest.mark.parametrize("limit", ["total", "time"])
def test_an_answer_that_is_not_read_is_dropped(github, gapless, connect, monkeypatch, limit):
    issue = github.open_issue(github.create_repository("acme/widgets"), "Crash")
    for _ in range(20):
        github.add_comment(issue, "x" * 65_536)
    gapless.sweep()
    page = f"GET /api/v3/repos/acme/widgets/issues/comments HTTP/1.1\r\nAuthorization: token {ADMIN_TOKEN}\r\n"
    request = f"{page}Host: localhost\r\n\r\n".encode()
    if limit == "total":
        monkeypatch.setattr(connections, "_answers", Quota(3 * connections.MB))
    else:
        monkeypatch.setattr(connections, "STALL_SECONDS", 0.5)
    unread = response(connect(request))

    assert [len(comment["body"]) for comment in json.load(response(connect(request)))] == [65_536] * 20
    if limit == "time":
        assert response(connect(b"GET")).status == 408  # It stalled later, so the reader's time is up too.
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        unread.read()


@pytest.mark.parametrize("padding", [0, 100_000])
def test_a_request_that_offers_an_upgrade_keeps_its_body(caller, delivery, padding):
    """Java's client and `curl --http2` offer HTTP/2 in this way."""
    offer = b"\r\nConnection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
    caller.sendall(delivery(padding).replace(b"\r\n", offer, 1))

    first = response(caller)

    assert (first.status, json.load(first)["status"]) == (202, "stored")
    caller.sendall(HEALTH)
    assert response(caller).status == 200


def exchange(caller, data):
    caller.sendall(data)
    answer = response(caller)
    return answer.status, json.load(answer)


@pytest.fixture
def caller(connect, delivery, monkeypatch):
    """A connection to a server that has read its secrets for good, so that any later webhook can take the shortcut."""
    monkeypatch.setattr(webhooks, "_SECRETS_SECONDS", 600)
    caller = connect(b"")
    assert exchange(caller, delivery())[0] == 202
    return caller


def test_one_connection_carries_webhooks_of_any_size_refusals_and_reads(gapless, caller, delivery):
    forged = delivery().replace(b"sha256=", b"sha256=0")
    unused = delivery().replace(b": issues\r\n", b": star\r\n")
    sound = [delivery(padding) for padding in (0, 50_000, 100_000, 400_000, 0)]

    answers = [exchange(caller, each) for each in (sound[0], forged, sound[1], HEALTH, unused, *sound[2:], sound[0])]

    assert [status for status, _ in answers] == [202, 401, 202, 200, 202, 202, 202, 202, 202]
    stored = [body["delivery"] for _, body in answers if body.get("status") == "stored"]
    assert gapless.column("select guid from deliveries order by id")[1:] == stored[:-1]
    assert len(stored) == 6


def test_a_webhook_is_stored_whether_it_comes_in_pieces_or_asks_leave_to_continue(gapless, caller, delivery):
    data = delivery()
    caller.sendall(data[:-100])
    assert not select.select([caller], [], [], 0.05)[0]
    assert exchange(caller, data[-100:])[0] == 202

    head, body = delivery().split(b"\r\n\r\n", 1)
    caller.sendall(head + b"\r\nExpect: 100-continue\r\n\r\n")
    assert caller.recv(100).startswith(b"HTTP/1.1 100")
    assert exchange(caller, body)[0] == 202
    assert gapless.value("select count(*) from deliveries") == 3


@pytest.mark.parametrize("is_pipelined", [False, True])
def test_a_webhook_that_ends_its_connection_is_answered_first(gapless, caller, delivery, is_pipelined):
    caller.sendall(
        delivery() + HEALTH if is_pipelined else delivery().replace(b"\r\n", b"\r\nConnection: close\r\n", 1)
    )

    answer = response(caller)

    assert (answer.status, answer.headers["Connection"], json.load(answer)["status"]) == (202, "close", "stored")
    assert caller.recv(1) == b""
    assert gapless.value("select count(*) from deliveries") == 2


def test_a_webhook_that_is_not_committed_gets_503_and_the_next_is_stored(gapless, caller, delivery):
    gapless.execute("alter table deliveries rename to elsewhere")
    caller.sendall(delivery())
    answer = response(caller)
    assert (answer.status, answer.headers["Retry-After"]) == (503, "5")
    assert "could not be stored" in json.load(answer)["message"]

    gapless.execute("alter table elsewhere rename to deliveries")
    assert exchange(caller, delivery())[0] == 202
    assert gapless.value("select count(*) from deliveries") == 2


def test_webhooks_that_are_answered_or_abandoned_leave_room_for_others(gapless, connect, caller, delivery, monkeypatch):
    monkeypatch.setattr(connections, "_small_webhooks", quota := Quota(connections.MB))

    connect(delivery()[:-1]).close()
    connect(delivery()).close()
    assert exchange(caller, delivery())[0] == 202

    wait_for(lambda: gapless.value("select count(*) from deliveries") == 3, what="the commits")
    wait_for(lambda: quota._total == 0, what="their bodies to be released")


def test_an_ordinary_webhook_is_served_with_no_task(caller, delivery, monkeypatch):
    monkeypatch.delattr(webhooks.WebhookRoute, "__call__")

    assert exchange(caller, delivery())[0] == 202


def test_an_idle_connection_is_closed(caller, delivery, monkeypatch):
    monkeypatch.setattr(connections.Connection, "timeout_keep_alive", property(lambda _: 0.1), raising=False)

    assert exchange(caller, delivery())[0] == 202
    assert caller.recv(1) == b""


@pytest.mark.parametrize("data", [b"CONNECT localhost:1 HTTP/1.1\r\n\r\n", b"GET / HTTP/1.1\r\nno colon\r\n\r\n"])
def test_what_is_not_a_request_that_we_serve_gets_400(connect, data):
    assert response(connect(data)).status == 400
