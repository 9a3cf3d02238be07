"""gunicorn's configuration: `gunicorn -c python:service.web.server`."""

import gc
import os
import signal
import sys
from contextlib import suppress
from typing import Any

import structlog
from gunicorn.asgi.protocol import ASGIProtocol
from gunicorn.workers import gasgi

from service import logs
from service.context import Context
from service.db import schema
from service.db.engine import UNAVAILABLE
from service.errors import GaplessError
from service.settings import load_settings
from service.web import polling
from service.web.front import Front

_CONNECTIONS = 3

wsgi_app = "service.web.server:application()"
bind = f"0.0.0.0:{os.environ.get('PORT', 8000)}"
workers = int(os.environ.get("WEB_CONCURRENCY", 2))
worker_class = "service.web.server.Worker"
asgi_lifespan = "off"
http_parser = "fast"  # Left to choose, gunicorn would fall back to its slow one without a word.
keepalive = 95  # Longer than Heroku's router keeps an idle connection.
graceful_timeout = 15
loglevel = "warning"
forwarded_allow_ips = "*" if "DYNO" in os.environ else "127.0.0.1,::1"
control_socket_disable = True


class Protocol(ASGIProtocol):  # type: ignore[misc]
    """Ends connections as gunicorn's threaded worker does, and its asynchronous one does not."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._arm_keepalive_timer()  # Or one that never sends a request would stay open for ever.

    def _will_close(self, request: Any, response_requires_close: bool) -> bool:
        """gunicorn drops a connection whose body is unread, and keeps an HTTP/1.0 one, and tells neither client."""
        unread = self._body_receiver is not None and not self._body_receiver._complete
        return bool(unread or request.version < (1, 1) or super()._will_close(request, response_requires_close))


class Worker(gasgi.ASGIWorker):  # type: ignore[misc]
    """Told to stop, gunicorn's own waits for every connection to close, idle or not. This waits only for requests."""

    def run(self) -> None:
        ASGIProtocol._check_h1c_protocol_available()  # It stores the answer on the class asked, but reads it here.
        gasgi.ASGIProtocol = Protocol  # There is no setting for this.
        super().run()

    @property
    def nr_conns(self) -> int:
        return Front.open_requests

    @nr_conns.setter
    def nr_conns(self, _connections: int) -> None:
        pass

    def handle_exit_signal(self) -> None:
        polling.stopping.set()
        super().handle_exit_signal()

    def handle_quit_signal(self) -> None:
        """Ctrl-C reaches every process of the terminal, and is no reason to drop a delivery."""
        self.handle_exit_signal()


def application() -> Front:
    settings = load_settings()
    logs.configure(settings.gapless_log_level)
    app = Front(Context.open(settings, connections=_CONNECTIONS))
    gc.freeze()  # A full collection of all that is imported would stall every request for tens of milliseconds.
    return app


def on_starting(_arbiter: Any) -> None:
    """Refuse once, in one line, rather than in a traceback from every worker."""
    try:
        context = Context.open(load_settings())
        context.settings.admin_token()
        context.settings.secret_key()
        with suppress(*UNAVAILABLE):  # Serve 503s until it is back.
            schema.require_current(context.db)
        context.db.close()
    except GaplessError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)


def when_ready(arbiter: Any) -> None:
    if not arbiter.cfg.bind[0].startswith("fd://"):  # `gapless up` hands over its socket, and says so itself.
        logs.configure(load_settings().gapless_log_level)
        structlog.get_logger().info("listening", at=[str(listener) for listener in arbiter.LISTENERS])


def on_exit(_arbiter: Any) -> None:
    """Python drops its handlers as it exits, and one more SIGTERM would then spoil the exit status."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


def worker_exit(arbiter: Any, worker: Any) -> None:
    if worker.pid == os.getpid():  # The arbiter calls this too, for a worker that vanished.
        on_exit(arbiter)
