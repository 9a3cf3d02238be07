"""What gunicorn serves: the webhook route on the event loop, and Flask on threads for all the rest."""

from collections.abc import Iterable
from typing import Any

from a2wsgi import WSGIMiddleware
from a2wsgi.asgi_typing import Receive, Scope, Send

from service.context import Context
from service.github.wire import WEBHOOK_PATH
from service.web import polling, webhooks
from service.web.app import create_app


class Front:
    open_requests = 0  # In this process.

    def __init__(self, context: Context) -> None:
        self._webhooks = webhooks.WebhookRoute(context)
        self._flask = create_app(context)
        self._threads = WSGIMiddleware(self._call_flask, workers=polling.THREADS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        Front.open_requests += 1
        try:
            if scope["type"] == "http" and scope["path"].rstrip("/") == WEBHOOK_PATH:
                await self._webhooks(scope, receive, send)
            else:
                await self._threads(scope, receive, send)
        finally:
            Front.open_requests -= 1

    def _call_flask(self, environ: Any, start_response: Any) -> Iterable[bytes]:
        if "CONTENT_LENGTH" not in environ:
            environ["wsgi.input_terminated"] = True  # Or Flask would take a chunked body to be empty.
        return self._flask(environ, start_response)
