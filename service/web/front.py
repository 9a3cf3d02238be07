"""What gunicorn serves: the webhook route on the event loop, and Flask on threads for all the rest."""

from collections.abc import Iterable
from io import BytesIO
from typing import Any

from a2wsgi import WSGIMiddleware
from a2wsgi.asgi_typing import HTTPScope, Receive, Scope, Send

from service.context import Context
from service.github.wire import WEBHOOK_PATH
from service.web import bodies, polling, webhooks
from service.web.app import MAX_REQUEST_BYTES, create_app


class Front:
    open_requests = 0  # In this process.

    def __init__(self, context: Context) -> None:
        self._webhooks = webhooks.WebhookRoute(context)
        self._flask = create_app(context)
        # With a limit on the queue, a thread whose reader has left would wait for room for ever.
        self._threads = WSGIMiddleware(self._call_flask, workers=polling.THREADS, send_queue_size=0)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        Front.open_requests += 1
        try:
            if scope["type"] != "http":
                await self._threads(scope, receive, send)  # It turns a WebSocket away.
            elif scope["path"].rstrip("/") == WEBHOOK_PATH:
                await self._webhooks(scope, receive, send)
            else:
                await self._read_then_call(scope, receive, send)
        finally:
            Front.open_requests -= 1

    async def _read_then_call(self, scope: HTTPScope, receive: Receive, send: Send) -> None:
        """Left to a2wsgi, a slow upload would hold a thread, and one cut short would pass for whole."""
        body, declared = bytearray(), int(dict(scope["headers"]).get(b"content-length", 0))
        try:
            if declared <= MAX_REQUEST_BYTES:
                await bodies.read_until(receive, body, MAX_REQUEST_BYTES)
        except bodies.CutShort:
            await bodies.answer(scope, send, 400, message=bodies.CUT_SHORT)
        else:
            read: Any = scope | {"body": body, "length": max(declared, len(body))}
            await self._threads(read, receive, send)

    def _call_flask(self, environ: Any, start_response: Any) -> Iterable[bytes]:
        """Flask refuses a body by its length, so a chunked one is given a length too."""
        scope = environ["asgi.scope"]
        environ.pop("HTTP_TRANSFER_ENCODING", None)
        environ |= {"wsgi.input": BytesIO(scope["body"]), "CONTENT_LENGTH": str(scope["length"])}
        return self._flask(environ, start_response)
