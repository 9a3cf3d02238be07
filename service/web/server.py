"""gunicorn's configuration: `gunicorn -c python:service.web.server`."""

import gc
import os
import signal
import sys
from contextlib import suppress
from typing import Any

import structlog

from service import logs
from service.context import Context
from service.db import schema
from service.db.engine import UNAVAILABLE
from service.errors import GaplessError
from service.settings import load_settings
from service.web.front import Front

_CONNECTIONS = 3

wsgi_app = "service.web.server:application()"
bind = f"0.0.0.0:{os.environ.get('PORT', 8000)}"
workers = int(os.environ.get("WEB_CONCURRENCY", 2))
worker_class = "service.web.worker.Worker"
asgi_lifespan = "off"
http_parser = "fast"  # Left to choose, gunicorn would fall back to its slow one without a word.
keepalive = 95  # Longer than Heroku's router keeps an idle connection.
graceful_timeout = 15
loglevel = "warning"
forwarded_allow_ips = "*" if "DYNO" in os.environ else "127.0.0.1,::1"
control_socket_disable = True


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
