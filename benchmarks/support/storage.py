"""A durable database of either kind, on this disk or on one whose fsync takes 2 ms."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

from benchmarks.support.commands import finish, scratch, set_up
from benchmarks.support.report import Unavailable
from tests.support.servers import Postgres

DATABASES = {"sqlite": "SQLite", "postgresql": "PostgreSQL"}
DISKS = {"this-disk": "this disk", "slow-disk": "2 ms fsync"}

_TIME_FSYNC = """
import os, statistics, time
file, took = os.open("probe", os.O_CREAT | os.O_WRONLY), []
for _ in range(101):
    os.pwrite(file, bytes(4096), 0)
    started = time.perf_counter()
    os.fsync(file)
    took.append(time.perf_counter() - started)
print(statistics.median(took) * 1000)
"""


class Storage(NamedTuple):
    url: str  # Of an empty database.
    environment: dict[str, str]  # For every process that opens it.


@contextmanager
def storage(database: str, disk: str) -> Iterator[Storage]:
    with scratch() as processes:
        environment = _slow_disk(processes.folder) if disk == "slow-disk" else {}
        if database == "sqlite":
            yield Storage(f"sqlite:///{processes.folder / 'mirror.db'}", environment)
            return
        try:
            server = Postgres(durable=True)
        except pytest.skip.Exception as error:
            raise Unavailable(error) from None
        server.environment = environment
        with server, server.database(migrated=False) as url:
            yield Storage(url, {})


def fsync_milliseconds(environment: dict[str, str]) -> float:
    with scratch() as processes:
        return float(finish(processes, [sys.executable, "-c", _TIME_FSYNC], environment).split()[-1])


def _slow_disk(folder: Path) -> dict[str, str]:
    library, source = folder / "slow_fsync.so", Path(__file__).with_name("slow_fsync.c")
    set_up("The slow disk", [shutil.which("cc") or "gcc", "-O2", "-shared", "-fPIC", "-o", library, source, "-ldl"])
    for path in (folder, library):
        path.chmod(0o755)  # PostgreSQL may run as another user.
    environment = {"LD_PRELOAD": str(library)}
    if fsync_milliseconds(environment) < 2:
        raise Unavailable("LD_PRELOAD does not slow fsync on this system")
    return environment
