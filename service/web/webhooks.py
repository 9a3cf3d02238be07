"""`POST /webhooks/github`: verify, commit, answer.

It runs on the event loop. With a thread for each request, passing the interpreter lock around cost
three times as much as the work.
"""

import asyncio
import re
import time
from typing import Any
from urllib.parse import parse_qs

import msgspec
import structlog
from a2wsgi.asgi_typing import HTTPScope, Receive, Send
from sqlalchemy.exc import SQLAlchemyError

from service.context import Context
from service.errors import UsageError, describe
from service.github import credentials, wire
from service.github.events import USED_EVENTS
from service.mirror.records import Malformed
from service.web.intake import Intake
from service.work import inbox, queues

MAX_BODY_BYTES = 25 * 1024 * 1024  # GitHub sends nothing larger.

_SMALL_BODY_BYTES = 256 * 1024
_LARGE_BODIES_AT_ONCE = 3
_LARGE_BODY_SECONDS = 10  # After that, GitHub has given up.
_SECRETS_SECONDS = 1
_GUID = re.compile(r"[!-~]{1,100}")

log = structlog.get_logger()

Headers = dict[bytes, bytes]


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, message


class WebhookRoute:
    def __init__(self, context: Context) -> None:
        # Deliveries have a connection of their own, so that no crowd of readers can delay them.
        self._context = Context.open(context.settings, connections=1)
        redis = queues.connect(context.settings) if context.settings.redis_url else None
        self._intake = Intake(self._context.db, redis)
        self._secrets: tuple[str, ...] = ()
        self._secrets_read_at = 0.0
        # A body is in memory before we know who sent it, so only a few large ones are read at once.
        self._large_bodies = asyncio.Semaphore(_LARGE_BODIES_AT_ONCE)

    async def __call__(self, scope: HTTPScope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        guid = _text(headers, b"x-github-delivery")
        try:
            if scope["method"] != "POST":
                raise Refusal(405, "GitHub POSTs its webhooks here.")
            if entry := await self._read(headers, receive):
                await self._intake.store(entry)
            await _answer(send, 202, delivery=guid, status="stored" if entry else "not an event that we use")
        except Refusal as refusal:
            await _answer(send, refusal.status, message=refusal.message)
        except (SQLAlchemyError, TimeoutError, UsageError) as error:
            log.error("delivery not stored", guid=guid, error=describe(error))
            await _answer(send, 503, message="The delivery could not be stored. A later sweep will recover it.")

    async def _read(self, headers: Headers, receive: Receive) -> dict[str, Any] | None:
        _check_size(int(headers.get(b"content-length", 0)))
        secrets, body = await self._current_secrets(), bytearray()
        if await _read_until(receive, body, _SMALL_BODY_BYTES):
            return _inbox_entry(headers, bytes(body), secrets)
        try:
            async with asyncio.timeout(_LARGE_BODY_SECONDS), self._large_bodies:
                await _read_until(receive, body, MAX_BODY_BYTES)
                return await asyncio.to_thread(_inbox_entry, headers, bytes(body), secrets)
        except TimeoutError:
            raise Refusal(408, f"The body took over {_LARGE_BODY_SECONDS} s to arrive. Send it again.") from None

    async def _current_secrets(self) -> tuple[str, ...]:
        """Read afresh every second, so that set-up and rotation need no restart."""
        if time.monotonic() - self._secrets_read_at >= _SECRETS_SECONDS or not self._secrets:
            self._secrets = await asyncio.to_thread(credentials.webhook_secrets, self._context)
            self._secrets_read_at = time.monotonic()
        return self._secrets


async def _read_until(receive: Receive, body: bytearray, limit: int) -> bool:
    """Add to `body` until it is whole (True) or over the limit."""
    while len(body) <= limit:
        message = await receive()
        if message["type"] != "http.request":
            raise Refusal(400, "The body was cut short. Send it again.")
        body += message.get("body", b"")
        _check_size(len(body))
        if not message.get("more_body"):
            return True
    return False


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise Refusal(413, "The body is over 25 MB, which is more than GitHub ever sends.")


def _inbox_entry(headers: Headers, body: bytes, secrets: tuple[str, ...]) -> dict[str, Any] | None:
    """None for a sound delivery of an event that we do not use."""
    if not secrets:
        raise Refusal(401, "No webhook secret is set, so every webhook is refused. Set GITHUB_WEBHOOK_SECRET.")
    if not wire.signature_matches(body, _text(headers, b"x-hub-signature-256"), secrets):
        raise Refusal(401, "X-Hub-Signature-256 is missing or does not match. Check GITHUB_WEBHOOK_SECRET.")
    event, guid = _text(headers, b"x-github-event"), _text(headers, b"x-github-delivery")
    if not event or not _GUID.fullmatch(guid):
        raise Refusal(400, "The X-GitHub-Event and X-GitHub-Delivery headers are both required.")
    if body.startswith(b"payload="):
        body = parse_qs(body.decode(errors="replace")).get("payload", [""])[0].encode()
    try:
        wire.decode(body, dict[str, msgspec.Raw])  # Checks the syntax without building the values.
    except Malformed as error:
        raise Refusal(400, f"{error} Send a JSON object, or a form with one in its `payload` field.") from None
    return inbox.entry(guid, event, body) if event in USED_EVENTS else None


def _text(headers: Headers, name: bytes) -> str:
    return headers.get(name, b"").decode("latin-1")


async def _answer(send: Send, code: int, **fields: str) -> None:
    body = msgspec.json.encode(fields)
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    if code == 405:
        headers.append((b"allow", b"POST"))
    await send({"type": "http.response.start", "status": code, "headers": headers})
    await send({"type": "http.response.body", "body": body})
