"""SQLite's log stays short, however busy its writers are."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest

from service.db import write_ahead_log
from service.db.engine import Database

LIMIT = 256 * 1024


@pytest.fixture
def db(gapless, monkeypatch):
    monkeypatch.setattr(write_ahead_log, "LIMIT_BYTES", LIMIT)
    gapless.execute("create table filler (bytes blob)")
    with closing(Database(gapless.context.settings)) as db:
        yield db


def log_size(db):
    return Path(f"{db.location}-wal").stat().st_size


def fill(transaction, size=LIMIT // 4):
    with transaction as connection:
        connection.exec_driver_sql(f"insert into filler values (zeroblob({size}))")


@pytest.mark.parametrize("optimistic", [False, True])
def test_it_starts_over_though_a_webhook_is_committed_during_every_checkpoint(db, monkeypatch, optimistic):
    checkpoint, sizes = write_ahead_log._checkpoint, []

    def overtaken(driver, mode):
        with closing(sqlite3.connect(db.location, timeout=0)) as other, other:
            with suppress(sqlite3.OperationalError):  # The checkpoint's maker holds the write lock.
                other.execute("insert into filler values (x'00')")
            return checkpoint(driver, mode)

    fill(db.write())
    monkeypatch.setattr(write_ahead_log, "_checkpoint", overtaken)
    for _ in range(40):
        fill(db.write(optimistic=optimistic))
        sizes.append(log_size(db))

    assert max(sizes) < 2 * LIMIT


def test_webhooks_alone_keep_it_short(db):
    for _ in range(40):
        fill(db.write_promptly())

    assert log_size(db) < 2.5 * LIMIT


def test_a_long_read_keeps_its_view_and_the_log_shrinks_after_it(db):
    with db.snapshot() as reader:
        assert reader.exec_driver_sql("select count(*) from filler").scalar() == 0
        for _ in range(12):
            fill(db.write())
        assert reader.exec_driver_sql("select count(*) from filler").scalar() == 0
        assert log_size(db) > 3 * LIMIT

    for _ in range(2):
        fill(db.write(), 1)

    assert log_size(db) <= LIMIT
