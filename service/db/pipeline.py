"""How statements travel to PostgreSQL, as two execution options ask. SQLite ignores both."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from sqlalchemy import Connection

#: Results come in binary, which spares both sides writing bytes, times and numbers as text.
BINARY = {"binary": True}
#: Nothing is read from the statement, not even its count of rows. So in a pipeline, nothing waits for it.
NO_RESULT = {"no_result": True}


@contextmanager
def pipelined(connection: Connection) -> Iterator[None]:
    """Work goes on while the server writes. Commit inside this block.

    A write that fails raises its error from a later statement, or from the commit. So a savepoint cannot isolate it.
    """
    driver: Any = connection.connection.driver_connection
    stack = ExitStack()
    connection.execution_options(pipeline=stack.enter_context(driver.pipeline()))
    try:
        yield
    finally:
        # Any error now follows one that is being raised. psycopg would log it, with the rows that it quotes.
        # A commit that raised has left its transaction open, though SQLAlchemy takes it to have ended.
        for step in (stack.close, driver.rollback):
            with suppress(connection.dialect.loaded_dbapi.Error):
                step()


def execute(cursor: Any, statement: str, parameters: Any, context: Any) -> bool:
    """For SQLAlchemy's `do_execute` event."""
    options = context.execution_options
    cursor.execute(statement, parameters, binary=options.get("binary"))
    if (pipeline := options.get("pipeline")) and not options.get("no_result"):
        pipeline.sync()
    return True
