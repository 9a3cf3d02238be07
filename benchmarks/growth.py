"""Does any command or route that reads the mirror grow faster than the mirror does?

Each is timed on a world of 5,000 repositories and a million rows, and on a tenth of that. They run in this
process, so that Python's start-up cannot hide their growth.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks import bulk
from benchmarks.support.commands import scratch
from benchmarks.support.report import Row, row
from service.simulator import Simulator
from tests.support.harness import Gapless
from tests.support.servers import migrated_sqlite

COMMANDS = (
    *("health", "repos list", "dlq list", "token list", "watch list", "subscription list", "changes", "migrate"),
    *("search deadlock", "search is:open", "replay --since 1h --dry-run", "repos purge acme/repo-7 --dry-run"),
)
_REPO = "/api/v3/repos/acme/repo-1"
ROUTES = (
    *("/healthz", "/api/health", "/metrics", "/api/changes", "/api/v3/user/repos", "/api/v3/search/issues?q=deadlock"),
    *(_REPO, *(f"{_REPO}/{path}" for path in ("issues", "issues/comments", "pulls", "releases", "labels"))),
)
_NOISE_SECONDS = 0.005  # Below this, a ratio says nothing.


def run(quick: bool) -> list[Row]:
    repositories = 500 if quick else 5000
    small, large = dict(_times(repositories // 10, seed=11)), dict(_times(repositories, seed=12))
    return [
        row(
            f"{name}, {seconds * 1000:,.0f} ms at {repositories:,} repositories, against a tenth",
            growth,
            "x",
            at_most=12,
        )
        for name, seconds in large.items()
        if (growth := seconds / max(small[name], _NOISE_SECONDS))
    ]


def _times(repositories: int, *, seed: int) -> Iterator[tuple[str, float]]:
    with (
        scratch() as processes,
        Simulator() as github,
        Gapless(github, f"sqlite:///{migrated_sqlite(processes.folder)}", processes.folder, None) as gapless,
    ):
        sizes = {"issues": 40, "pulls": 20, "comments": 138, "releases": 2}  # 200 rows to a repository.
        totals = {name: each * repositories for name, each in sizes.items()}
        bulk.fill(gapless.context.db, repositories=repositories, seed=seed, **totals)
        for command in COMMANDS:
            yield f"`gapless {command}`", _best(partial(_command, gapless, command))
        for path in ROUTES:
            yield f"`GET {path}`", _best(partial(_get, gapless, path))
        yield "`gapless repos purge`", _best(partial(_command, gapless, "repos purge acme/repo-7 --yes"), tries=1)


def _command(gapless: Gapless, command: str) -> None:
    result = gapless.cli(*command.split())
    if result.exit_code > (command == "health"):  # With no workers, `health` rightly calls for a person.
        raise RuntimeError(f"`gapless {command}` failed: {result.stderr}")


def _get(gapless: Gapless, path: str) -> None:
    if (status := gapless.get(path).status_code) != 200:
        raise RuntimeError(f"{path} answered {status}.")


def _best(action: Callable[[], None], tries: int = 3) -> float:
    times = []
    for _ in range(tries):
        started = time.process_time()
        action()
        times.append(time.process_time() - started)
    return min(times)
