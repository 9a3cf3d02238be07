"""On PostgreSQL, a transaction that does not wait for its writes still fails as a whole, and says no more than any."""

import threading

import pytest
from sqlalchemy import exc

from service.db.engine import UNAVAILABLE
from service.db.pipeline import NO_RESULT

pytestmark = pytest.mark.parametrize("database", ["postgresql"], indirect=True)


@pytest.fixture
def db(gapless):
    gapless.execute("create table words (word text primary key)")
    return gapless.context.db


def add(connection, *words):
    for word in words:
        connection.exec_driver_sql("insert into words values (%s)", (word,), NO_RESULT)


def pause():
    threading.Event().wait(0.05)  # `time.sleep` would only move the fake clock.


def count(connection):
    return connection.exec_driver_sql("select count(*) from words").scalar()


def test_a_read_sees_the_writes_before_it(db):
    def work(connection):
        add(connection, "one", "two")
        return count(connection), connection.exec_driver_sql("delete from words where word = 'one'").rowcount

    assert db.write_optimistically(work) == (2, 1)


@pytest.mark.parametrize(
    ("afterwards", "error"),
    [
        (lambda _: None, exc.IntegrityError),
        (count, exc.IntegrityError),
        (lambda connection: (pause(), add(connection, "two", "three")), exc.IntegrityError),
        (lambda _: 1 / 0, (ZeroDivisionError, exc.IntegrityError)),
    ],
    ids=["commit", "read", "write", "error"],
)
def test_a_refused_write_undoes_the_rest_and_is_not_logged(gapless, db, caplog, afterwards, error):
    def work(connection):
        add(connection, "one", "secret", "secret")
        afterwards(connection)

    with pytest.raises(error):
        db.write_optimistically(work)

    assert "secret" not in caplog.text
    db.write_optimistically(lambda connection: add(connection, "next"))
    assert gapless.column("select word from words") == ["next"]


def test_a_connection_that_is_lost_midway_is_an_outage_and_is_replaced(gapless, db):
    def work(connection):
        add(connection, "one")
        connection.exec_driver_sql("select pg_terminate_backend(pg_backend_pid())", (), NO_RESULT)
        add(connection, "two")

    with pytest.raises(UNAVAILABLE):
        db.write_optimistically(work)

    db.write_optimistically(lambda connection: add(connection, "next"))
    assert gapless.column("select word from words") == ["next"]


def test_a_connection_that_was_lost_while_idle_is_replaced_unnoticed(db):
    with db.read() as other, db.read() as doomed:
        process = doomed.exec_driver_sql("select pg_backend_pid()").scalar()
        other.exec_driver_sql("select pg_terminate_backend(%s, 5000)", (process,))
    pause()

    with db.read() as first, db.read() as second:
        assert (count(first), count(second)) == (0, 0)
