"""The simulator in a process of its own, so that its memory and its interpreter lock are not in our figures."""

import gc
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import closing, contextmanager
from functools import cache
from typing import Any, Concatenate, ParamSpec, TypeVar

from benchmarks.support.isolation import another_process
from benchmarks.support.worlds import lenient_simulator
from service.db.engine import Database
from service.settings import Settings
from service.simulator import Simulator
from tests.support.world import differences

P = ParamSpec("P")
T = TypeVar("T")


class Hosted:
    def __init__(self, process: Executor) -> None:
        self._process = process
        self.environment = self.call(Simulator.environment)
        self.url = self.environment["GITHUB_API_URL"]

    def call(self, function: Callable[Concatenate[Simulator, P], T], *args: P.args, **options: P.kwargs) -> T:
        """Run `function(simulator, ...)` over there."""
        return self._process.submit(_call, function, args, options).result()

    def require_mirrored(self, database_url: str) -> None:
        require_equal(self.call(_differences, database_url))


@contextmanager
def hosted() -> Iterator[Hosted]:
    """An empty, lenient world with no delivery log."""
    with another_process() as process:
        yield Hosted(process)


def open_database(url: str) -> closing[Database]:
    return closing(Database(Settings(database_url=url, _env_file=None)))


def require_equal(found: list[str]) -> None:
    if found:
        raise RuntimeError(f"The mirror differs from the world in {len(found):,} places, such as: {found[:3]}")


@cache
def _simulator() -> Simulator:
    github = lenient_simulator().start()
    github.webhooks.log_enabled = False
    return github


def _call(function: Callable[..., T], args: tuple[Any, ...], options: dict[str, Any]) -> T:
    result = function(_simulator(), *args, **options)
    gc.freeze()  # Or the collector's walks over a large world would count as GitHub's latency.
    return result


def _differences(github: Simulator, database_url: str) -> list[str]:
    with open_database(database_url) as db:
        return list(differences(db, github))
