"""Real `gapless`, web and worker processes, each in a process group of its own with its output in a file."""

import itertools
import os
import signal
import subprocess
import sys
from contextlib import suppress

from service.settings import Settings

GAPLESS = [sys.executable, "-m", "service.cli"]
WEB = [sys.executable, "-m", "gunicorn", "-c", "python:service.web.server"]
WORKER = [sys.executable, "-m", "jobs"]


class Processes:
    def __init__(self, folder):
        self.folder = folder
        self._started = []
        self._numbers = itertools.count()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            self.kill(process)

    def start(self, command, settings):
        """`settings` must point GITHUB_API_URL at loopback. `process.output()` gives what it has printed."""
        inherited = {name: value for name, value in os.environ.items() if name.lower() not in Settings.model_fields}
        environment = inherited | {"GITHUB_API_URL": "http://127.0.0.1:9", "PYTHONUNBUFFERED": "1"} | settings
        log = self.folder / f"process-{next(self._numbers)}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=0,
            )
        process.output = log.read_text
        self._started.append(process)
        return process

    def kill(self, process):
        """SIGKILL it and all its children."""
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
