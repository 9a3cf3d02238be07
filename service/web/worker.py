"""uvicorn's gunicorn worker, with our limits on connections and our way of stopping."""

import os
import signal
from types import FrameType
from typing import Any, ClassVar

from uvicorn import Server
from uvicorn_worker import UvicornWorker

from service.api import polling
from service.web.shortcut import ShortcutConnection


class _Server(Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Finish the open requests, whatever the signal and however often it comes.

        Ctrl-C reaches every process of the terminal, and is no reason to drop a delivery.
        """
        if not self.should_exit:
            self.should_exit = True
            polling.stopping.set()


class Worker(UvicornWorker):  # type: ignore[misc]
    CONFIG_KWARGS: ClassVar[dict[str, Any]] = {
        "loop": "uvloop",
        "http": ShortcutConnection,
        "ws": "none",
        "lifespan": "off",
        "access_log": False,
        "server_header": False,
        "log_level": "error",  # uvicorn warns of each malformed request, so any caller could fill the log.
        "timeout_notify": 0,  # The heartbeat, `callback_notify`, then runs every second.
    }

    def init_signals(self) -> None:
        super().init_signals()
        self._server = _Server(self.config)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT):
            signal.signal(number, self._server.handle_exit)

    def run(self) -> None:
        self.config.app = self.wsgi
        self._server.run(self.sockets)

    async def callback_notify(self) -> None:
        await super().callback_notify()
        if os.getppid() != self.ppid:  # gunicorn's master was killed, and a worker that ran on would hold the port.
            self._server.handle_exit(signal.SIGTERM, None)
