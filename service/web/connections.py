"""What callers can make one web process hold, and for how long: connections, headers, bodies and unread answers.

The limits are applied as bytes leave the socket. One turn of the event loop can read from every connection before
any route runs, so a limit in a route would come too late.
"""

import asyncio
import math
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from service.api.bodies import HAS_LEFT_KEY, RELEASE_KEY, json_answer
from service.web import webhooks
from service.web.quota import Quota

KB, MB = 1024, 1024 * 1024

MAX_CONNECTIONS = 800
MAX_HEAD_BYTES = 32 * KB
MAX_HEADERS = 100
STALL_SECONDS = 30  # For a whole request to arrive, and for each piece of an answer to be read.

_WRITE_BUFFER_BYTES = 16 * KB
_LEAST_ANSWER_CHARGE = 2 * MB  # So that the quota of bytes limits the number of answers too.

_connections = Quota(MAX_CONNECTIONS)
# Bodies have three quotas, so that neither forms nor large webhooks can crowd out ordinary webhooks.
_small_webhooks = Quota(12 * MB)
_large_webhooks = Quota(32 * MB)
_other_bodies = Quota(4 * MB)
_answers = Quota(256 * MB)


class Connection(HttpToolsProtocol):
    """Serves one request at a time. A request sent before the last is answered closes it after that answer."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        transport.set_write_buffer_limits(_WRITE_BUFFER_BYTES)
        self._application, self.app = self.app, self._serve
        self._head_bytes = 0  # Since the parser last finished a head or gave a piece of a body. Trailers count too.
        self._receiving = False
        self._bodies = _other_bodies
        self._await_caller(self.timeout_keep_alive)
        self._watch()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._timer.cancel()
        _connections.release(self)

    def data_received(self, data: bytes) -> None:
        """The parser would collect a header of any length, so it is given no more than the limit has room for."""
        start = 0
        while start < len(data) and not self.transport.is_closing():
            piece = data[start : start + MAX_HEAD_BYTES - self._head_bytes]
            self._head_bytes += len(piece)
            start += self._parse(piece)
            if self._head_bytes >= MAX_HEAD_BYTES or len(self.headers or ()) > MAX_HEADERS:
                self._refuse_head()

    def on_message_begin(self) -> None:
        if self._is_answering():
            raise ValueError("pipelined request")  # The parser stops, for good.
        super().on_message_begin()
        self._receiving = True
        self._await_caller(STALL_SECONDS)

    def on_headers_complete(self) -> None:
        if len(self.headers) > MAX_HEADERS:
            self._refuse_head()
            raise ValueError("too many headers")
        if self.parser.should_upgrade():
            return  # `_parse` starts the request again.
        super().on_headers_complete()
        self._head_bytes = 0
        if not webhooks.is_route(self.scope["path"]):
            self._bodies = _other_bodies
        elif int(dict(self.headers).get(b"content-length", webhooks.MAX_BODY_BYTES)) <= webhooks.SMALL_BODY_BYTES:
            self._bodies = _small_webhooks
        else:
            self._bodies = _large_webhooks

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        if self._is_answering() and not self.transport.is_closing():
            super().on_body(body)
            self._bodies.charge(self.cycle, len(body), self._evict)

    def on_message_complete(self) -> None:
        self._head_bytes, self._receiving = 0, False
        if self._is_answering() and not self.transport.is_closing():
            super().on_message_complete()
            self._expires_at = math.inf
            self._bodies.protect(self.cycle)
            _connections.protect(self)

    def on_response_complete(self) -> None:
        """Unlike uvicorn's, this sets no timer: `_watch` closes idle connections."""
        if not self.transport.is_closing():
            self.flow.resume_reading()
        self._await_caller(self.timeout_keep_alive)

    def _parse(self, data: bytes) -> int:
        """Returns how many of the bytes it used."""
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._decline_upgrade()
            return int(upgrade.args[0])
        except httptools.HttpParserError:
            self._refuse_malformed()
        return len(data)

    def _decline_upgrade(self) -> None:
        """The parser skips the body of a request that offers another protocol, so it gets the head again without."""
        headers = [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
        if self.parser.get_method() == b"CONNECT":
            self._receiving = True
            self._refuse_malformed()
            return
        line = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        self.parser = httptools.HttpRequestParser(self)
        self._parse(b"\r\n".join([line, *headers, b"", b""]))

    def _refuse_malformed(self) -> None:
        if self._is_answering() and not self._receiving:
            self.cycle.keep_alive = False  # The fault is in what follows a whole request, which is still answered.
        else:
            self._close(400, "The request is not valid HTTP.")

    async def _serve(self, scope: Any, receive: Any, send: Any) -> None:
        """Run the application. A body stays charged until that ends, even if its sender has left."""
        request, bodies, length = self.cycle, self._bodies, 0
        unsent = math.inf  # Of an answer whose length the caller knows.

        async def send_within_limits(message: Any) -> None:
            nonlocal length, unsent
            if request.response_complete:
                return
            unsent -= len(message.get("body", b""))
            if message["type"] == "http.response.start":
                stated = dict(message["headers"]).get(b"content-length")
                length = int(stated or 0)
                has_body = scope["method"] != "HEAD" and message["status"] not in (204, 304)
                unsent = (length if stated else math.inf) if has_body else 0
                request.keep_alive &= not self._receiving  # The rest of a refused body is not worth reading.
            self._expires_at = self.loop.time() + STALL_SECONDS
            if length > _WRITE_BUFFER_BYTES and not request.disconnected:
                _answers.renew(request, max(length, _LEAST_ANSWER_CHARGE), self._evict)
            if unsent > 0:
                await send(message)
                return
            # The caller now has the whole answer. Unless it ends here, the caller's next request looks pipelined.
            if message["type"] == "http.response.start":
                await send(message)
            await send({"type": "http.response.body", "body": message.get("body", b"")})

        scope[RELEASE_KEY] = lambda: bodies.release(request)
        scope[HAS_LEFT_KEY] = lambda: request.disconnected
        try:
            await self._application(scope, receive, send_within_limits)
        finally:
            bodies.release(request)
            _answers.release(request)

    def _is_small_webhook(self) -> bool:
        return self._bodies is _small_webhooks

    def _is_answering(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def _await_caller(self, seconds: float) -> None:
        """Until the caller's request is whole, the connection can expire or be evicted."""
        self._expires_at = self.loop.time() + seconds
        if self in self.connections:
            _connections.renew(self, 1, self._evict)

    def _watch(self) -> None:
        """Looking once a second is cheaper than setting a timer at each step of each request."""
        self._timer = self.loop.call_later(1, self._watch)
        if self.loop.time() > self._expires_at:
            self._close(408, f"The request took over {STALL_SECONDS} s to arrive. Send it again.")

    def _refuse_head(self) -> None:
        self._close(431, f"Send at most {MAX_HEADERS} headers, of under {MAX_HEAD_BYTES // KB} KB with the address.")

    def _evict(self) -> None:
        self._close(503, "Too many requests are arriving at once. Send it again.")

    def _close(self, status: int, message: str) -> None:
        """Drop the connection and what it holds. A caller who is still sending a request is told why."""
        if self._is_answering():
            self.cycle.disconnected, self.cycle.body = True, bytearray()
        answer_begun = self._is_answering() and self.cycle.response_started
        if self._receiving and not answer_begun and not self.transport.is_closing():
            self._write_answer(status, {"message": message}, keep_alive=False)
            self.loop.call_soon(self.transport.abort)  # Closing alone waits for as long as the caller does not read.
        else:
            self.transport.abort()

    def _write_answer(self, status: int, fields: dict[str, str], *, keep_alive: bool) -> None:
        """Head and body go in one system call, and so in one packet."""
        headers, body = json_answer(status, fields)
        headers += self.server_state.default_headers
        if not keep_alive:
            headers.append((b"connection", b"close"))
        self.transport.write(
            b"".join([STATUS_LINE[status], *[b"%s: %s\r\n" % each for each in headers], b"\r\n", body])
        )
        if not keep_alive:
            self.transport.close()
