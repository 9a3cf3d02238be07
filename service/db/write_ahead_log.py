"""Keep SQLite's write-ahead log short.

SQLite's own checkpoints let other writers go on, and the log starts over only if none did. Among busy writers it
would keep growing, and each commit would pay for another checkpoint. So they are off, and we make our own.
"""

import sqlite3
import time
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Engine, exc

from service.db import write_lock
from service.db.write_lock import WAIT_SECONDS, driver_of

LIMIT_BYTES = 48 * 1024 * 1024  # Each checkpoint costs three syncs.
_LOCK_PATIENCE_SECONDS = 0.05
_EMPTY_ATTEMPTS, _EMPTY_PATIENCE_SECONDS = 10, 0.2


def configure(driver: sqlite3.Connection) -> None:
    """When the log starts over, its file is cut back to the limit. So a larger file shows that it has yet to."""
    driver.executescript(
        f"PRAGMA journal_mode=WAL; PRAGMA wal_autocheckpoint=0; PRAGMA journal_size_limit={LIMIT_BYTES}"
    )


def checkpoint_if_long(engine: Engine, database: Path, *, slack: float) -> None:
    """Copy a log of over `slack` times the limit into the database, so that the next writer starts it over.

    Most of it is copied while others write. They wait only for the rest, and not if a long read needs the log.
    Call it after a commit, which stands even if this fails.
    """
    with suppress(OSError, sqlite3.OperationalError, exc.OperationalError):
        if Path(f"{database}-wal").stat().st_size > slack * LIMIT_BYTES:
            with engine.connect() as copier, engine.connect() as guard:
                # Before SQLite 3.51.3, a checkpoint can lose commits if the log starts over just as it begins.
                # An open read prevents that, as does the write lock.
                guard.exec_driver_sql("BEGIN")
                guard.exec_driver_sql("PRAGMA user_version").all()
                if _checkpoint(driver_of(copier), "PASSIVE"):
                    guard.rollback()
                    write_lock.wait(driver_of(guard), _LOCK_PATIENCE_SECONDS)
                    _checkpoint(driver_of(copier), "PASSIVE")


def empty(driver: sqlite3.Connection) -> bool:
    """False if a reader needs the log throughout.

    Writers wait while it waits for readers, so it makes short attempts and lets them in between.
    """
    driver.execute(f"PRAGMA busy_timeout={_EMPTY_PATIENCE_SECONDS * 1000:.0f}")
    try:
        for _ in range(_EMPTY_ATTEMPTS):
            if _checkpoint(driver, "TRUNCATE"):
                return True
            time.sleep(_EMPTY_PATIENCE_SECONDS)
        return False
    finally:
        driver.execute(f"PRAGMA busy_timeout={WAIT_SECONDS * 1000}")


def _checkpoint(driver: sqlite3.Connection, mode: str) -> bool:
    """Whether it did all that was asked."""
    busy, pages, copied = driver.execute(f"PRAGMA wal_checkpoint({mode})").fetchone()
    return bool(not busy and copied == pages)
