"""The load client. It shares the cores with the servers, so it only copies ready bytes to raw sockets."""

import re
import selectors
import socket
import time
from collections.abc import Sequence
from typing import Self

from benchmarks.support.traffic import Request

CONNECTIONS = 32
PATIENCE_SECONDS = 30

_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)


class Client:
    """Keep-alive connections to one port on loopback, each with at most one request in flight."""

    def __init__(self, port: int) -> None:
        self._selector = selectors.DefaultSelector()
        self._sockets = [socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS) for _ in range(CONNECTIONS)]
        for each in self._sockets:
            each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            each.settimeout(None)  # A timeout would cost a poll() for every read and write.
            self._selector.register(each, selectors.EVENT_READ, each)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._selector.close()
        for each in self._sockets:
            each.close()

    def send(self, requests: Sequence[Request], due: Sequence[float] = ()) -> list[float]:
        """Send each request once, as fast as answers come or else at its `due` time on `time.perf_counter`.

        Returns the seconds that each acknowledgement took, and raises if one is not a 2xx.
        """
        idle, sent, took = list(self._sockets), 0, []
        waiting: dict[socket.socket, tuple[float, bytearray]] = {}
        while len(took) < len(requests):
            while idle and sent < len(requests) and (not due or due[sent] <= time.perf_counter()):
                connection = idle.pop(0)
                waiting[connection] = (time.perf_counter(), bytearray())
                connection.sendall(requests[sent].data)
                sent += 1
            pausing = bool(idle) and sent < len(requests)
            ready = self._selector.select(due[sent] - time.perf_counter() if pausing else PATIENCE_SECONDS)
            if not ready and not pausing:
                raise RuntimeError(f"The server answered nothing for {PATIENCE_SECONDS} s.")
            for key, _ in ready:
                if not (received := key.data.recv(65536)):
                    raise RuntimeError("The server closed a keep-alive connection.")
                started, answer = waiting[key.data]
                answer += received
                if _is_whole(answer):
                    took.append(time.perf_counter() - started)
                    idle.append(key.data)
        return took


def _is_whole(answer: bytearray) -> bool:
    head, found, body = answer.partition(b"\r\n\r\n")
    if not found:
        return False
    if not head.startswith(b"HTTP/1.1 2"):
        raise RuntimeError(f"A webhook was refused: {bytes(answer[:500])!r}")
    length = _LENGTH.search(head)
    return len(body) >= int(length[1]) if length else body.endswith(b"0\r\n\r\n")
