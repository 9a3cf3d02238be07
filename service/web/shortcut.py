"""Serve an ordinary webhook straight from its connection. An ASGI task would cost a third as much again."""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import RequestResponseCycle

from service.web import webhooks
from service.web.connections import Connection
from service.web.front import Front


class ShortcutConnection(Connection):
    """Holds back the task of a small webhook. Whatever the shortcut does not store, that task then serves."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._route = cast(Front, self.config.app).webhooks
        self._holds_task = False

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._holds_task:
            self.cycle.body.clear()
        self._start_held_task()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        """uvicorn calls this from its `on_headers_complete`."""
        self._holds_task = True

    def on_headers_complete(self) -> None:
        super().on_headers_complete()
        if not self._is_small_webhook() or self.parser.get_method() != b"POST" or self.expect_100_continue:
            self._start_held_task()

    def on_body(self, body: bytes) -> None:
        super().on_body(body)
        if self.flow.read_paused:  # Only a task reads on past uvicorn's buffer of 64 KB.
            self._start_held_task()

    def on_message_complete(self) -> None:
        super().on_message_complete()
        try:
            if self._holds_task and not self.transport.is_closing() and not self.flow.write_paused:
                self._holds_task = not self._route.store_whole(dict(self.headers), self.cycle.body, self._answer)
        finally:
            self._start_held_task()

    def _start_held_task(self) -> None:
        if self._holds_task:
            self._holds_task = False
            super()._start_asgi_task(self.cycle, self.app)

    def _answer(self, answer: webhooks.Answer) -> None:
        request = self.cycle
        self._bodies.release(request)
        if not request.disconnected:
            request.response_started = request.response_complete = True
            self._write_answer(*answer, keep_alive=request.keep_alive)
            self.on_response_complete()
