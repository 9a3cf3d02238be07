"""How long a person waits for `gapless --help`, and for a first `gapless up` to serve. Medians of a few runs."""

import http.client
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from benchmarks.support import parts
from benchmarks.support.commands import scratch, wait_while_alive
from benchmarks.support.report import Row, row
from service.simulator import Simulator
from tests.support.servers import free_port

INSTALLED = str(Path(sys.executable).with_name("gapless"))


def help_screen(quick: bool) -> list[Row]:
    return [row("`gapless --help`", median(_time_help() for _ in range(3 if quick else 11)), "s", at_most=0.3)]


def _time_help() -> float:
    started = time.perf_counter()
    subprocess.run([INSTALLED, "--help"], check=True, capture_output=True, timeout=60)
    return time.perf_counter() - started


def up(quick: bool) -> list[Row]:
    with Simulator() as github:
        seconds = median(_time_up(github) for _ in range(1 if quick else 5))
    return [row("`gapless up` in an empty folder, until /healthz answers", seconds, "s", at_most=3)]


def _time_up(github: Simulator) -> float:
    port = free_port()
    with scratch() as processes:
        started = time.perf_counter()
        process = processes.start([INSTALLED, "up"], github.environment() | {"PORT": str(port)})
        wait_while_alive(lambda: _serves(port), "`gapless up` to serve", process)
        seconds = time.perf_counter() - started
        process.terminate()  # So that it removes its own scratch folder.
        process.wait(60)
    return seconds


def _serves(port: int) -> bool:
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        try:
            connection.request("GET", "/healthz")
            return connection.getresponse().status == 200
        except OSError:
            return False


PARTS = {"help": help_screen, "up": up}


def run(quick: bool) -> list[Row]:
    return parts.run_parts(PARTS, quick)


if __name__ == "__main__":
    sys.exit(parts.main("benchmarks.startup", __doc__, PARTS))
