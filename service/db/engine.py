"""Connections and transactions, with the differences between SQLite and PostgreSQL kept here."""

import math
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from sqlalchemy import Connection, Engine, Table, create_engine, event, exc, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.pool import ConnectionPoolEntry

from service.db import pipeline, write_ahead_log, write_lock
from service.db.write_lock import WAIT_SECONDS
from service.errors import UsageError
from service.settings import Settings
from service.words import fold_case

T = TypeVar("T")

#: The database cannot be reached or is too busy. It says nothing about the rows in hand.
UNAVAILABLE = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError)

#: Heroku's smallest plan allows 20 connections, shared by two web and five worker processes.
CONNECTIONS_PER_PROCESS = 2

_PREPARED_STATEMENTS = 256  # For each SQLite connection. One that fires triggers takes longer to prepare than to run.
#: Writers that webhooks wait for let SQLite's log pass its limit by this much, so that others make the checkpoints.
_OPTIMISTIC_LOG_SLACK, _PROMPT_LOG_SLACK = 1.15, 1.6
_UNSPILLED_PAGES = 2000  # A batch changes more pages than SQLite's cache holds, and would write some of them twice.
_TRUSTED_SECONDS = 0.02  # Less than any restart of PostgreSQL takes.


class Lock(IntEnum):
    """Global locks. Positive keys are repository ids."""

    FEED = -1
    MIGRATION = -2


class Database:
    def __init__(self, settings: Settings, *, connections: int = CONNECTIONS_PER_PROCESS) -> None:
        try:
            self.url = make_url(settings.resolved_database_url)
        except (exc.ArgumentError, ValueError):
            raise UsageError("DATABASE_URL is not valid. Set it to postgres://USER:PASSWORD@HOST/NAME.") from None
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        if self.is_sqlite and settings.dyno:
            raise UsageError(
                "DATABASE_URL must name PostgreSQL on Heroku: a dyno's disk is erased at every restart, "
                "and SQLite with it. Run `heroku addons:create heroku-postgresql`."
            )
        if not settings.database_url:
            settings.make_home()
        self.engine = self._sqlite() if self.is_sqlite else self._postgresql(connections)

    @property
    def location(self) -> str:
        """Where the data is, fit to print."""
        if self.is_sqlite:
            return str(self.url.database)
        return self.url.set(drivername="postgresql", query={}).render_as_string(hide_password=True)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection on which each statement sees the latest commit."""
        with self.engine.connect() as connection:
            if not self.is_sqlite:  # BEGIN and ROLLBACK are round trips, and would change no answer.
                connection.execution_options(isolation_level="AUTOCOMMIT")
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """A connection on which every statement sees the same instant, whatever is written meanwhile."""
        with self.engine.connect() as connection:
            connection.exec_driver_sql("BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self, *, durable: bool = True, optimistic: bool = False) -> Iterator[Connection]:
        """One transaction. Never make a network call inside it.

        With `durable=False` the commit survives a killed process but perhaps not a power cut,
        which suits leases and meters. For `optimistic`, see `write_optimistically`.
        """
        pipelined = pipeline.pipelined if optimistic and not self.is_sqlite else nullcontext
        with self.engine.connect() as connection, pipelined(connection):
            if self.is_sqlite:
                (write_lock.take_at_first_write if optimistic else write_lock.take)(connection, durable=durable)
            elif not durable:
                connection.exec_driver_sql("SET LOCAL synchronous_commit = off")
            steps = connection.info["before_commit"] = []
            connection.info["has_locked"] = False
            try:
                yield connection
                for step in steps:
                    step()
                if self.is_sqlite and connection.info["has_locked"]:
                    write_lock.count_locked_commit(connection)
                connection.commit()
            finally:
                steps.clear()
        self._checkpoint_if_long(_OPTIMISTIC_LOG_SLACK if optimistic else 1)

    def write_optimistically(self, work: Callable[[Connection], T]) -> T:
        """Run `work` in a transaction that lets others write to SQLite until it does. It must `lock` what it reads.

        If one of those others held a lock too, `work` is stopped at its first write and run again alone.
        On PostgreSQL the transaction is `pipelined` instead.
        """
        try:
            with self.write(optimistic=True) as connection:
                return work(connection)
        except write_lock.Conflict:
            with self.write() as connection:
                return work(connection)

    @contextmanager
    def write_promptly(self) -> Iterator[Connection]:
        """For durable writes that a client is waiting on, and that need not commit together.

        On PostgreSQL each commits as it runs, which spares two round trips. On SQLite, checkpoints are left
        to other writers unless the log has grown far past their limit.
        """
        with self.read() as connection:
            if self.is_sqlite:
                write_lock.take(connection, durable=True)
            yield connection
            connection.commit()
        self._checkpoint_if_long(_PROMPT_LOG_SLACK)

    def write_patiently(self, work: Callable[[Connection], None], may_wait: Callable[[], bool]) -> None:
        """Run `work` in a transaction, and again for as long as the database is unavailable and `may_wait` holds."""
        while True:
            try:
                with self.write() as connection:
                    return work(connection)
            except UNAVAILABLE:
                if not may_wait():
                    raise
                time.sleep(0.2)

    def empty_log(self) -> bool:
        """Erase the old pages that SQLite's write-ahead log still holds. False if a reader needs them throughout."""
        if not self.is_sqlite:
            return True
        with self.engine.connect() as connection:
            return write_ahead_log.empty(write_lock.driver_of(connection))

    def close(self) -> None:
        self.engine.dispose()

    def _checkpoint_if_long(self, slack: float) -> None:
        if self.is_sqlite:
            write_ahead_log.checkpoint_if_long(self.engine, self._path, slack=slack)

    def _sqlite(self) -> Engine:
        path = Path(str(self.url.database))
        self._path = path.resolve()  # The log lies beside the file, not beside a link to it.
        try:
            # Not touch(): closing any descriptor of an open database drops this process's locks on it.
            if not path.exists():
                path.touch(mode=0o600)
        except OSError as error:
            raise UsageError(
                f"The database {path} cannot be created: {error.strerror}. "
                "Point DATABASE_URL or GAPLESS_HOME at a folder that you can write to."
            ) from None
        options = {"timeout": WAIT_SECONDS, "isolation_level": None, "cached_statements": _PREPARED_STATEMENTS}
        engine = self._engine(connect_args=options, max_overflow=-1)

        @event.listens_for(engine, "connect")
        def configure(connection: sqlite3.Connection, _record: object) -> None:
            write_ahead_log.configure(connection)
            connection.execute(f"PRAGMA cache_spill={_UNSPILLED_PAGES}")
            connection.execute("PRAGMA secure_delete=ON")  # Deleted text must leave the file too.
            connection.create_function("fold_case", 1, lambda name: name and fold_case(str(name)), deterministic=True)

        return engine

    def _postgresql(self, connections: int) -> Engine:
        engine = self._engine(
            connect_args={
                "connect_timeout": 4,
                "keepalives_idle": 30,
                "tcp_user_timeout": 30_000,  # Or a server that vanishes in mid-statement holds us for many minutes.
                "client_encoding": "utf8",
            },
            pool_size=connections,
            max_overflow=0,
            pool_use_lifo=True,  # The server process that has just worked has the plans and the warm caches.
            pool_timeout=WAIT_SECONDS,
        )

        @event.listens_for(engine, "checkin")
        def note_use(_driver: object, record: ConnectionPoolEntry) -> None:
            record.info["used_at"] = time.monotonic()

        @event.listens_for(engine, "checkout")
        def ping_if_idle(driver: Any, record: ConnectionPoolEntry, _proxy: object) -> None:
            """As `pool_pre_ping`, without its round trip for a connection that has only just worked."""
            if time.monotonic() - record.info.get("used_at", math.inf) > _TRUSTED_SECONDS:
                try:
                    engine.dialect.do_ping(driver)
                except engine.dialect.loaded_dbapi.Error as error:
                    raise exc.InvalidatePoolError from error

        event.listen(engine, "do_execute", pipeline.execute)
        return engine

    def _engine(self, **options: Any) -> Engine:
        return create_engine(
            self.url,
            hide_parameters=True,
            json_serializer=lambda value: msgspec.json.encode(value).decode(),
            json_deserializer=msgspec.json.decode,
            **options,
        )


def before_commit(connection: Connection, step: Callable[[], None]) -> None:
    """Run `step` as the last part of the surrounding `Database.write()`."""
    connection.info["before_commit"].append(step)


def lock(connection: Connection, keys: Iterable[int]) -> None:
    """Hold these locks until the transaction ends. On SQLite, its one write lock stands for them all."""
    connection.info["has_locked"] = True
    if connection.dialect.name == "postgresql" and (ordered := sorted({int(key) for key in keys})):
        statement = "SELECT pg_advisory_xact_lock(key) FROM unnest(%s::bigint[]) AS key"
        connection.exec_driver_sql(statement, (f"{{{','.join(map(str, ordered))}}}",))


def insert_into(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that takes `on_conflict_...` clauses."""
    return insert_for(connection.dialect.name, table)


def upsert(connection: Connection, table: Table, rows: Sequence[dict[str, Any]]) -> None:
    """Insert rows that all have the same keys; on a primary key conflict, overwrite those columns."""
    if rows:
        connection.execute(_upsert(connection.dialect.name, table, tuple(rows[0])), rows)


def insert_for(dialect: str, table: Table) -> postgresql.Insert | sqlite.Insert:
    return sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)


@cache
def _upsert(dialect: str, table: Table, columns: tuple[str, ...]) -> postgresql.Insert | sqlite.Insert:
    statement = insert_for(dialect, table)
    updates = {name: statement.excluded[name] for name in columns if name not in table.primary_key.columns}
    if not updates:
        return statement.on_conflict_do_nothing()
    return statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=updates)
