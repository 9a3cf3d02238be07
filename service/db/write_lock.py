"""Take SQLite's one write lock: at the start of a transaction, or as late as its first write.

A late taker reads and computes while others commit. What it read is still true if none of them held a lock of
`engine.lock`, as on PostgreSQL, so each such commit is counted in the file's `user_version`.
"""

import sqlite3
import time
from typing import cast

from sqlalchemy import Connection, event, exc

WAIT_SECONDS = 8  # Under GitHub's ten, so that a webhook gets our 503 rather than its timeout.


class Conflict(Exception):
    """What an optimistic transaction read may have changed since. It has written nothing, and can be run again."""


def take(connection: Connection, *, durable: bool) -> None:
    """A transaction that read first would fail instead of waiting for the lock."""
    _configure(connection, durable, "DEFAULT")
    wait(driver_of(connection))


def take_at_first_write(connection: Connection, *, durable: bool) -> None:
    """For a small transaction, whose statements' undo logs can stay in memory. Its first write may raise `Conflict`."""
    _configure(connection, durable, "MEMORY")
    driver, is_held = driver_of(connection), False
    driver.execute("BEGIN")
    commits_seen = _locked_commits(driver)

    @event.listens_for(connection, "before_cursor_execute")
    def take_if_needed(_connection: Connection, _cursor: object, statement: str, *_: object) -> None:
        nonlocal is_held
        if not is_held and not statement.startswith("SELECT"):
            driver.rollback()
            wait(driver)
            if _locked_commits(driver) != commits_seen:
                raise Conflict
            is_held = True


def count_locked_commit(connection: Connection) -> None:
    next_count = (_locked_commits(driver_of(connection)) + 1) % 2**31
    connection.exec_driver_sql(f"PRAGMA user_version={next_count}")


def _locked_commits(driver: sqlite3.Connection) -> int:
    return int(driver.execute("PRAGMA user_version").fetchone()[0])


def _configure(connection: Connection, durable: bool, temp_store: str) -> None:
    driver_of(connection).executescript(
        f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}; PRAGMA temp_store={temp_store}"
    )
    connection.begin()


def wait(driver: sqlite3.Connection, seconds: float = WAIT_SECONDS) -> None:
    """SQLite's own wait sleeps for up to 100 ms, and so misses the gaps between another writer's transactions."""
    deadline = time.monotonic() + seconds
    driver.execute("PRAGMA busy_timeout=1")
    try:
        while not driver.in_transaction:
            try:
                driver.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                    raise exc.OperationalError("BEGIN IMMEDIATE", None, error) from error
    finally:
        driver.execute(f"PRAGMA busy_timeout={WAIT_SECONDS * 1000}")


def driver_of(connection: Connection) -> sqlite3.Connection:
    return cast(sqlite3.Connection, connection.connection.driver_connection)
