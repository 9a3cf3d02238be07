"""gunicorn's asynchronous worker, taught to end connections and to stop as its threaded one does.

This leans on gunicorn's private names, which is why its version is held so tightly.
"""

from typing import Any

from gunicorn.asgi.protocol import ASGIProtocol
from gunicorn.workers import gasgi

from service.web import polling
from service.web.front import Front


class Protocol(ASGIProtocol):  # type: ignore[misc]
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
