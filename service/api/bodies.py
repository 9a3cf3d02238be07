"""Read a request and answer it on the event loop, where a slow sender holds no thread."""

from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from typing import IO, Any

import msgspec
from a2wsgi.asgi_typing import HTTPScope, Receive, Send

ANSWER_IN_MEMORY_BYTES = 128 * 1024
PIECE_BYTES = 64 * 1024
#: In a request's scope: a function that tells the server that the body read so far is no longer held.
RELEASE_KEY = "gapless.release_body"
#: In a request's scope: a function that says whether the caller has disconnected.
HAS_LEFT_KEY = "gapless.has_left"
CUT_SHORT = "The body was cut short. Send it again."


class CutShort(Exception):
    """The sender left, or was dropped for stalling."""


async def read_until(receive: Receive, body: bytearray, limit: int) -> bool:
    """Add to `body` until it is whole (True) or over the limit."""
    while len(body) <= limit:
        message = await receive()
        if message["type"] != "http.request":
            raise CutShort
        body += message.get("body", b"")
        if not message.get("more_body"):
            return True
    return False


@dataclass
class RequestBody:
    """Of a request that is passed on. `start` has been read already, and the rest follows as it arrives."""

    receive: Receive
    start: bytearray = field(default_factory=bytearray)
    is_whole: bool = False

    async def read(self, limit: int) -> None:
        self.is_whole = await read_until(self.receive, self.start, limit)

    async def pieces(self) -> AsyncIterator[bytes]:
        while True:
            yield bytes(self.start)
            self.start.clear()
            if self.is_whole:
                return
            await self.read(0)


def release(scope: Any) -> None:
    """Call it once what has been read of the body is passed on, so that it stops counting against other callers."""
    if release_body := scope.get(RELEASE_KEY):
        release_body()


def has_left(scope: Any) -> bool:
    return HAS_LEFT_KEY in scope and bool(scope[HAS_LEFT_KEY]())


async def send_file(start: Any, answer: IO[bytes], send: Send) -> None:
    await send(start)
    while piece := answer.read(PIECE_BYTES):
        await send({"type": "http.response.body", "body": piece, "more_body": True})
    await send({"type": "http.response.body", "body": b""})


async def answer(scope: HTTPScope, send: Send, code: int, *more: tuple[bytes, bytes], **fields: Any) -> None:
    headers, body = json_answer(code, fields)
    await send({"type": "http.response.start", "status": code, "headers": [*headers, *more]})
    await send({"type": "http.response.body", "body": b"" if scope["method"] == "HEAD" else body})


def json_answer(code: int, fields: Mapping[str, Any]) -> tuple[list[tuple[bytes, bytes]], bytes]:
    """Its headers and its body."""
    body = msgspec.json.encode(fields)
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    if code == 405:
        headers.append((b"allow", b"POST"))
    elif code == 503:
        headers.append((b"retry-after", b"5"))
    return headers, body
