"""`POST /webhooks/github`: verify, commit, answer.

It runs on the event loop. With a thread for each request, passing the interpreter lock around cost
three times as much as the work.
"""

import asyncio
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any
from urllib.parse import unquote_to_bytes

import msgspec
from a2wsgi.asgi_typing import HTTPScope, Receive, Send
from sqlalchemy.exc import SQLAlchemyError

from service.api.bodies import CUT_SHORT, CutShort, answer, read_until
from service.context import Context
from service.errors import Malformed, UsageError, describe
from service.github import credentials, wire
from service.github.signatures import signature_matches
from service.logs import log
from service.tasks import queues
from service.web import intake
from service.webhooks import inbox
from service.webhooks.events import USED_EVENTS

MAX_BODY_BYTES = 25 * 1024 * 1024  # GitHub sends nothing larger.
SMALL_BODY_BYTES = 256 * 1024

_LARGE_BODY_SECONDS = 10  # After that, GitHub has given up.
_SECRETS_SECONDS = 1
_FORM_PIECE = re.compile(rb".{1,65536}[^%]*", re.DOTALL)
_GUID = re.compile(r"[!-~]{1,100}")


Headers = dict[bytes, bytes]
Answer = tuple[int, dict[str, str]]  # A status, and the fields of a JSON body.


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.answer: Answer = status, {"message": message}


def is_route(path: str) -> bool:
    return path.rstrip("/") == wire.WEBHOOK_PATH


class WebhookRoute:
    def __init__(self, context: Context) -> None:
        # Deliveries have a connection of their own, so that no crowd of readers can delay them.
        self._context = Context.open(context.settings, connections=1)
        redis = queues.connect(context.settings) if context.settings.redis_url else None
        self._intake = intake.Intake(self._context.db, redis)
        self._secrets: tuple[str, ...] = ()
        self._secrets_read_at = 0.0
        self._reading_secrets: asyncio.Task[None] | None = None
        self._large_body_thread = ThreadPoolExecutor(1)  # Checking a body copies it, so large ones take turns.

    async def __call__(self, scope: HTTPScope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        try:
            if scope["method"] != "POST":
                raise Refusal(405, "GitHub POSTs its webhooks here.")
            status, fields = _accepted(headers, stored=await self._accept(headers, receive))
        except Refusal as refusal:
            refusal.__traceback__ = None  # From a thread it forms a cycle, which would keep the body in memory.
            status, fields = refusal.answer
        except CutShort:
            status, fields = 400, {"message": CUT_SHORT}
        except (SQLAlchemyError, TimeoutError, UsageError) as error:
            status, fields = _not_stored(headers, error)
        await answer(scope, send, status, **fields)

    def store_whole(self, headers: Headers, body: bytearray, reply: Callable[[Answer], None]) -> bool:
        """Store a small delivery that has all arrived, and `reply` once it is committed or has failed.

        False if it is not one to store, or the secrets must first be read again. Nothing is then done or changed.
        """

        def committed(commit: asyncio.Task[None]) -> None:
            error = TimeoutError() if commit.cancelled() else commit.exception()
            reply(_not_stored(headers, error) if error else _accepted(headers, stored=True))

        with suppress(Refusal):
            if self._has_fresh_secrets() and (entry := _inbox_entry(headers, body.copy(), self._secrets)):
                self._intake.add(entry).add_done_callback(committed)
                body.clear()
                return True
        return False

    async def _accept(self, headers: Headers, receive: Receive) -> bool:
        """Whether it was stored: an event that we do not use is not."""
        _check_size(int(headers.get(b"content-length", 0)))
        body = bytearray()
        small = await read_until(receive, body, SMALL_BODY_BYTES)
        waited = await self._refresh_secrets()
        if small:
            entry = _inbox_entry(headers, body, self._secrets)
        else:
            entry = await self._read_large(headers, receive, body)
        if entry:
            await self._intake.store(entry, waited)
        return entry is not None

    async def _read_large(self, headers: Headers, receive: Receive, body: bytearray) -> dict[str, Any] | None:
        try:
            async with asyncio.timeout(_LARGE_BODY_SECONDS):
                await read_until(receive, body, MAX_BODY_BYTES)
        except TimeoutError:
            raise Refusal(408, f"The body took over {_LARGE_BODY_SECONDS} s to arrive. Send it again.") from None
        _check_size(len(body))
        run = asyncio.get_running_loop().run_in_executor
        return await run(self._large_body_thread, _inbox_entry, headers, body, self._secrets)

    async def _refresh_secrets(self) -> float:
        """Read afresh every second, so that set-up and rotation need no restart. Returns the seconds that it took.

        Deliveries share one read, or they would queue for threads behind a database that hangs.
        """
        if self._has_fresh_secrets():
            return 0
        now = time.monotonic()
        if self._reading_secrets is None or self._reading_secrets.done():
            self._reading_secrets = asyncio.create_task(self._read_secrets())
        await asyncio.shield(self._reading_secrets)
        return time.monotonic() - now

    def _has_fresh_secrets(self) -> bool:
        return bool(self._secrets) and time.monotonic() - self._secrets_read_at < _SECRETS_SECONDS

    async def _read_secrets(self) -> None:
        async with asyncio.timeout(intake.ANSWER_SECONDS):
            self._secrets = await asyncio.to_thread(credentials.webhook_secrets, self._context)
        self._secrets_read_at = time.monotonic()


def _accepted(headers: Headers, *, stored: bool) -> Answer:
    status = "stored" if stored else "not an event that we use"
    return 202, {"delivery": _text(headers, b"x-github-delivery"), "status": status}


def _not_stored(headers: Headers, error: BaseException) -> Answer:
    log.error("delivery not stored", guid=_text(headers, b"x-github-delivery"), error=describe(error))
    return 503, {"message": "The delivery could not be stored. A later sweep will recover it."}


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise Refusal(413, "The body is over 25 MB, which is more than GitHub ever sends.")


def _inbox_entry(headers: Headers, received: bytearray, secrets: tuple[str, ...]) -> dict[str, Any] | None:
    """None for a sound delivery of an event that we do not use. It empties `received`, to spare memory."""
    body = bytes(received)
    received.clear()
    if not secrets:
        raise Refusal(401, "No webhook secret is set, so every webhook is refused. Set GITHUB_WEBHOOK_SECRET.")
    if not signature_matches(body, _text(headers, b"x-hub-signature-256"), secrets):
        raise Refusal(401, "X-Hub-Signature-256 is missing or does not match. Check GITHUB_WEBHOOK_SECRET.")
    event, guid = _text(headers, b"x-github-event"), _text(headers, b"x-github-delivery")
    if not event or not _GUID.fullmatch(guid):
        raise Refusal(400, "The X-GitHub-Event and X-GitHub-Delivery headers are both required.")
    if body.startswith(b"payload="):
        body = _form_payload(body)
    try:
        wire.decode(body, dict[str, msgspec.Raw])  # Checks the syntax without building the values.
    except Malformed as error:
        raise Refusal(400, f"{error} Send a JSON object, or a form with one in its `payload` field.") from None
    return inbox.entry(guid, event, body) if event in USED_EVENTS else None


def _form_payload(form: bytes) -> bytes:
    """Decoded in pieces that end before an escape: `parse_qs` takes many times a large body's size in memory."""
    end = form.find(b"&")
    pieces = _FORM_PIECE.finditer(form, len(b"payload="), len(form) if end < 0 else end)
    return b"".join(unquote_to_bytes(piece[0].replace(b"+", b" ")) for piece in pieces)


def _text(headers: Headers, name: bytes) -> str:
    return headers.get(name, b"").decode("latin-1")
