"""What gunicorn serves: the webhook route and the gateway on the event loop, and Flask on threads for all the rest.

A thread never waits for a caller. The request is read before it starts, and it writes the whole answer to a buffer
that spills into a nameless temporary file, from which the event loop sends it.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from io import BytesIO
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from a2wsgi.asgi_typing import HTTPScope, Receive, Send
from a2wsgi.wsgi import build_environ

from service.api import bodies, graphql, polling
from service.api.gateway import call as gateway_call
from service.api.gateway.app import Gateway
from service.context import Context
from service.errors import describe
from service.logs import log
from service.query import large_pages
from service.query.access import Access
from service.web import auth, webhooks
from service.web.app import MAX_REQUEST_BYTES, create_app

MAX_OPEN_REQUESTS = 256  # Well under the limit on connections, so that webhooks always have some.

_BUSY = "The server is busy with other requests. Try again shortly."


class Front:
    def __init__(self, context: Context) -> None:
        self.webhooks = webhooks.WebhookRoute(context)
        self._flask = create_app(context)
        self._threads = ThreadPoolExecutor(
            polling.THREADS, initializer=large_pages.on_shared_thread.set, initargs=(True,)
        )
        self._large_page_thread = ThreadPoolExecutor(1)
        self._large_page_lock = asyncio.Lock()
        self._open_requests = 0
        self._callers = auth.GitHubCallers(context.settings)
        self._github = gateway_call.without_credentials(context.settings.github_api_url).encode()
        is_on = context.settings.gapless_gateway
        self.gateway = Gateway(context, self._flask.url_map, self._render) if is_on else None

    async def __call__(self, scope: HTTPScope, receive: Receive, send: Send) -> None:
        if webhooks.is_route(scope["path"]):
            await self.webhooks(scope, receive, send)
            return
        source = []
        if self.gateway and gateway_call.is_route(scope["path"]):
            if caller := self._callers.identify(list(scope["headers"])):
                await self.gateway(scope, receive, send, caller)
                return
            source = [(gateway_call.SOURCE_HEADER, b"mirror"), (gateway_call.GATEWAY_HEADER, self._github)]
        with SpooledTemporaryFile(bodies.ANSWER_IN_MEMORY_BYTES) as answer:
            try:
                start = await self._answer_into(answer, await _read_request(scope, receive))
            except bodies.CutShort:
                await bodies.answer(scope, send, 400, message=bodies.CUT_SHORT)
            except TimeoutError:
                await bodies.answer(scope, send, 503, message=_BUSY)
            except OSError as error:
                log.error("answer not buffered", error=describe(error))
                message = f"The server cannot write to its temporary folder: {error.strerror}. Check TMPDIR."
                await bodies.answer(scope, send, 503, message=message)
            else:
                await bodies.send_file(start | {"headers": start["headers"] + source}, answer, send)

    async def _render(self, scope: HTTPScope, body: bytes, access: Access, answer: IO[bytes]) -> Any:
        """Answer a read for the gateway, which has checked its caller with GitHub."""
        outcomes: list[graphql.Outcome] = []
        environ = _environment(scope, body) | {auth.ACCESS_KEY: access, graphql.OUTCOME_KEY: outcomes.append}
        start = await self._answer_into(answer, environ)
        return start | ({graphql.OUTCOME_KEY: outcomes[-1]} if outcomes else {})

    async def _answer_into(self, answer: IO[bytes], environ: Any) -> Any:
        """Returns the message that starts the answer. Raises `TimeoutError` if too many others are waiting."""
        if self._open_requests >= MAX_OPEN_REQUESTS:
            raise TimeoutError
        run = asyncio.get_running_loop().run_in_executor
        self._open_requests += 1
        try:
            with suppress(large_pages.Deferred):
                return await run(self._threads, self._call_flask, environ, answer)
            await asyncio.wait_for(self._large_page_lock.acquire(), polling.LONGEST_WAIT_SECONDS)
            try:
                return await run(self._large_page_thread, self._call_flask, environ, answer)
            finally:
                self._large_page_lock.release()
        finally:
            self._open_requests -= 1

    def _call_flask(self, environ: Any, answer: IO[bytes]) -> Any:
        start: dict[str, Any] = {"type": "http.response.start"}

        def start_response(status: str, headers: list[tuple[str, str]], _error: Any = None) -> Any:
            start["status"] = int(status[:3])
            start["headers"] = [(name.lower().encode(), value.encode("latin-1")) for name, value in headers]
            return answer.write

        environ["wsgi.input"].seek(0)  # A request that was deferred has read its body once already.
        pieces: Any = self._flask(dict(environ), start_response)
        try:
            for piece in pieces:
                # The buffer takes a whole write into memory before it spills, so it is given a little at a time.
                for offset in range(0, len(piece), bodies.PIECE_BYTES):
                    answer.write(piece[offset : offset + bodies.PIECE_BYTES])
        finally:
            pieces.close()
        answer.seek(0)
        return start


async def _read_request(scope: HTTPScope, receive: Receive) -> Any:
    body, declared = bytearray(), int(dict(scope["headers"]).get(b"content-length", 0))
    if declared <= MAX_REQUEST_BYTES:
        await bodies.read_until(receive, body, MAX_REQUEST_BYTES)
    return _environment(scope, body, declared)


def _environment(scope: HTTPScope, body: bytes | bytearray, declared: int = 0) -> Any:
    """For WSGI. Flask refuses a body by its length, so a chunked one is given a length too."""
    stream: Any = BytesIO(body)
    environ: Any = build_environ(scope | {"query_string": b""}, stream)  # It would fail on a query that is not ASCII.
    environ.pop("HTTP_TRANSFER_ENCODING", None)
    return environ | {
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "CONTENT_LENGTH": str(max(declared, len(body))),
    }
