"""Keep SQLite's write-ahead log short.

SQLite's own checkpoints let other writers go on, and the log starts over only if none did. Among busy writers it
would keep growing, and each commit would pay for another checkpoint.
"""

import sqlite3
import time
from contextlib import suppress
from pathlib import Path

from service.db.write_lock import WAIT_SECONDS

LIMIT_BYTES = 48 * 1024 * 1024  # Each checkpoint costs three syncs.
_BACKSTOP_PAGES = 20_000  # Where SQLite's own checkpoints begin, for writers that make none.
_RESTART_PATIENCE_SECONDS = 0.02
_EMPTY_ATTEMPTS, _EMPTY_PATIENCE_SECONDS = 10, 0.2


def configure(driver: sqlite3.Connection) -> None:
    driver.execute("PRAGMA journal_mode=WAL")
    driver.execute(f"PRAGMA wal_autocheckpoint={_BACKSTOP_PAGES}")
    driver.execute(f"PRAGMA journal_size_limit={LIMIT_BYTES}")  # So only a log that is longer has a larger file.


def restart_if_long(driver: sqlite3.Connection, database: Path, *, slack: float = 1) -> None:
    """For after a commit, which stands even if this fails. The limit is `slack` times the usual one.

    Most of the log is copied while others write. They wait only for the rest, and not if a long read needs the log.
    """
    with suppress(OSError, sqlite3.OperationalError):
        if Path(f"{database}-wal").stat().st_size > slack * LIMIT_BYTES and _checkpoint(driver, "PASSIVE", 0):
            _checkpoint(driver, "RESTART", _RESTART_PATIENCE_SECONDS)


def empty(driver: sqlite3.Connection) -> bool:
    """False if a reader needs the log throughout.

    Writers wait while it waits for readers, so it makes short attempts and lets them in between.
    """
    for _ in range(_EMPTY_ATTEMPTS):
        if _checkpoint(driver, "TRUNCATE", _EMPTY_PATIENCE_SECONDS):
            return True
        time.sleep(_EMPTY_PATIENCE_SECONDS)
    return False


def _checkpoint(driver: sqlite3.Connection, mode: str, patience_seconds: float) -> bool:
    """Whether it did all that was asked."""
    driver.execute(f"PRAGMA busy_timeout={patience_seconds * 1000:.0f}")
    try:
        busy, pages, copied = driver.execute(f"PRAGMA wal_checkpoint({mode})").fetchone()
    finally:
        driver.execute(f"PRAGMA busy_timeout={WAIT_SECONDS * 1000}")
    return bool(not busy and copied == pages)
