"""`POST /webhooks/github`: verify, commit, answer. It sits ahead of Flask, which would double its cost."""

import re
import threading
import time
from collections.abc import Iterable
from contextlib import nullcontext
from http import HTTPStatus
from urllib.parse import parse_qs
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import msgspec
import structlog
from sqlalchemy.exc import SQLAlchemyError
from werkzeug.wsgi import get_content_length

from service.context import Context
from service.errors import UsageError, describe
from service.github import credentials, wire
from service.github.events import USED_EVENTS
from service.mirror.records import Malformed
from service.web.intake import Intake
from service.work import inbox

PATH = "/webhooks/github"
MAX_BODY_BYTES = 25 * 1024 * 1024  # GitHub sends nothing larger.

_LARGE_BODY_BYTES = 1024 * 1024
_SECRETS_SECONDS = 1
_GUID = re.compile(r"[!-~]{1,100}")
_OBJECT = dict[str, msgspec.Raw]  # Checks the syntax without building the values.

log = structlog.get_logger()

Answer = tuple[int, dict[str, str]]


class WebhookRoute:
    def __init__(self, context: Context, intake: Intake, fallback: WSGIApplication) -> None:
        self._context = context
        self._intake = intake
        self._fallback = fallback
        self._secrets: tuple[float, tuple[str, ...]] = (-_SECRETS_SECONDS, ())
        # A body is in memory before we know who sent it, so only a few large ones are read at once.
        self._large_bodies = threading.Semaphore(2)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ["PATH_INFO"].rstrip("/") != PATH:
            return self._fallback(environ, start_response)
        try:
            status, answer = self._receive(environ)
        except (SQLAlchemyError, TimeoutError, UsageError) as error:
            log.error("delivery not stored", guid=environ.get("HTTP_X_GITHUB_DELIVERY"), error=describe(error))
            status, answer = (503, {"message": "The delivery could not be stored. A later sweep will recover it."})
        body = msgspec.json.encode(answer)
        headers = [("Content-Type", "application/json"), ("Content-Length", str(len(body)))]
        start_response(
            f"{status} {HTTPStatus(status).phrase}", headers + ([("Allow", "POST")] if status == 405 else [])
        )
        return [body]

    def _receive(self, environ: WSGIEnvironment) -> Answer:
        if environ["REQUEST_METHOD"] != "POST":
            return 405, {"message": "GitHub POSTs its webhooks here."}
        length = get_content_length(environ)
        if length is None or length <= MAX_BODY_BYTES:
            with nullcontext() if length is not None and length < _LARGE_BODY_BYTES else self._large_bodies:
                body = environ["wsgi.input"].read(MAX_BODY_BYTES + 1 if length is None else length)
                if len(body) <= MAX_BODY_BYTES:
                    return self._accept(environ, body)
        return 413, {"message": "The body is over 25 MB, which is more than GitHub ever sends."}

    def _accept(self, environ: WSGIEnvironment, body: bytes) -> Answer:
        if not (secrets := self._current_secrets()):
            return 401, {"message": "No webhook secret is set, so every webhook is refused. Set GITHUB_WEBHOOK_SECRET."}
        if not wire.signature_matches(body, environ.get("HTTP_X_HUB_SIGNATURE_256", ""), secrets):
            return 401, {"message": "X-Hub-Signature-256 is missing or does not match. Check GITHUB_WEBHOOK_SECRET."}
        event, guid = environ.get("HTTP_X_GITHUB_EVENT"), environ.get("HTTP_X_GITHUB_DELIVERY", "")
        if not event or not _GUID.fullmatch(guid):
            return 400, {"message": "The X-GitHub-Event and X-GitHub-Delivery headers are both required."}
        if body.startswith(b"payload="):
            body = parse_qs(body.decode(errors="replace")).get("payload", [""])[0].encode()
        try:
            wire.decode(body, _OBJECT)
        except Malformed as error:
            return 400, {"message": f"{error} Send a JSON object, or a form with one in its `payload` field."}
        if event not in USED_EVENTS:
            return 202, {"delivery": guid, "status": "not an event that we use"}
        self._intake.store(inbox.entry(guid, event, body))
        return 202, {"delivery": guid, "status": "stored"}

    def _current_secrets(self) -> tuple[str, ...]:
        """Read afresh every second, so that set-up and rotation need no restart."""
        if time.monotonic() - self._secrets[0] >= _SECRETS_SECONDS or not self._secrets[1]:
            self._secrets = (time.monotonic(), credentials.webhook_secrets(self._context))
        return self._secrets[1]
