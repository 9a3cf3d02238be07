"""Run real commands in a scratch folder, and fail with their output when they fail."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.support.report import Unavailable
from tests.support.processes import Processes
from tests.support.servers import wait_for

ROOT = Path(__file__).resolve().parents[2]
LONGEST_SECONDS = 1800


@contextmanager
def scratch() -> Iterator[Processes]:
    """A folder and the processes started in it, all gone afterwards. TMPDIR chooses the disk."""
    with tempfile.TemporaryDirectory(prefix="gapless-bench-") as folder, Processes(Path(folder)) as processes:
        yield processes


def service_settings(database_url: str) -> dict[str, str]:
    return {
        "DATABASE_URL": database_url,
        "GAPLESS_ADMIN_TOKEN": "benchmark-admin-token",
        "GAPLESS_SECRET_KEY": "benchmark-secret-key",
    }


def finish(processes: Processes, command: Sequence[object], settings: Mapping[str, str]) -> str:
    """Run a command to its end and return what it printed."""
    process = processes.start([str(word) for word in command], dict(settings))
    if process.wait(LONGEST_SECONDS):
        raise _failure(process)
    return str(process.output())


def wait_while_alive(condition: Callable[[], object], what: str, *started: Any) -> None:
    def holds() -> object:
        for process in started:
            if process.poll() is not None:
                raise _failure(process)
        return condition()

    wait_for(holds, 120, what)


def set_up(what: str, command: Sequence[object], **options: Any) -> None:
    """One step of installing a baseline or building a tool."""
    try:
        words = [str(word) for word in command]
        subprocess.run(words, check=True, capture_output=True, text=True, timeout=LONGEST_SECONDS, **options)
    except subprocess.CalledProcessError as error:
        last = error.stderr.strip().rpartition("\n")[2]
        raise Unavailable(f"{what} could not be installed: {last}") from None
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(f"{what} could not be installed: {error}") from None


def _failure(process: Any) -> RuntimeError:
    return RuntimeError(f"{' '.join(process.args)} ended with status {process.returncode}.\n{process.output()[-3000:]}")
