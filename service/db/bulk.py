"""Write many rows as one statement with one JSON parameter.

Row by row, binding costs more than the write itself, and SQLite's full-text index flushes after every
statement. A row may be a dict or a msgspec struct. It must have every named column and may have more.
Times must be aware, in UTC and whole seconds; a JSON column takes only an object, a list or None.
"""

from collections.abc import Sequence
from functools import cache

import msgspec
from sqlalchemy import Connection, Table

Columns = tuple[str, ...]

_ROWS_PER_VALUES = 50


def insert(connection: Connection, table: Table, columns: Columns, rows: Sequence[object]) -> None:
    """In the order given."""
    _run(connection, _insert(connection.dialect.name, table, columns), rows)


def upsert(connection: Connection, table: Table, columns: Columns, rows: Sequence[object]) -> None:
    """No two rows may have the same primary key."""
    _run(connection, _upsert(connection.dialect.name, table, columns), rows)


def update(connection: Connection, table: Table, columns: Columns, rows: Sequence[object]) -> None:
    """Set these columns in the rows with the same primary key, which `columns` must include."""
    _run(connection, _update(connection.dialect.name, table, columns), rows)


def insert_new(connection: Connection, table: Table, rows: Sequence[dict[str, object]]) -> None:
    """Skips rows that conflict. These go as plain parameters instead, so they may hold bytes but no time or JSON."""
    for start in range(0, len(rows), _ROWS_PER_VALUES):
        some = rows[start : start + _ROWS_PER_VALUES]
        statement = _insert_values(connection.dialect.name, table, tuple(some[0]), len(some))
        connection.exec_driver_sql(statement, tuple(row[name] for row in some for name in some[0]))


def _run(connection: Connection, statement: str, rows: Sequence[object]) -> None:
    if rows:
        connection.exec_driver_sql(statement, (msgspec.json.encode(rows).decode(),))


def _select(dialect: str, table: Table, columns: Columns) -> str:
    if dialect == "postgresql":
        return f"SELECT {_names(columns)} FROM json_populate_recordset(NULL::{table.name}, %s::json)"
    values = ", ".join(f"json_extract(value, '$.{name}') AS \"{name}\"" for name in columns)
    # The WHERE tells SQLite's parser that a following ON CONFLICT is not a join condition.
    return f"WITH given AS MATERIALIZED (SELECT value FROM json_each(?)) SELECT {values} FROM given WHERE true"


@cache
def _insert(dialect: str, table: Table, columns: Columns) -> str:
    return f"INSERT INTO {table.name} ({_names(columns)}) {_select(dialect, table, columns)}"


@cache
def _insert_values(dialect: str, table: Table, columns: Columns, count: int) -> str:
    row = f"({', '.join(['%s' if dialect == 'postgresql' else '?'] * len(columns))})"
    return f"INSERT INTO {table.name} ({_names(columns)}) VALUES {', '.join([row] * count)} ON CONFLICT DO NOTHING"


@cache
def _upsert(dialect: str, table: Table, columns: Columns) -> str:
    assignments = _assignments(table, columns, "excluded")
    action = f"UPDATE SET {assignments}" if assignments else "NOTHING"
    return f"{_insert(dialect, table, columns)} ON CONFLICT ({_names(table.primary_key.columns.keys())}) DO {action}"


@cache
def _update(dialect: str, table: Table, columns: Columns) -> str:
    same_row = " AND ".join(f'{table.name}."{key.name}" = new."{key.name}"' for key in table.primary_key)
    source = f"({_select(dialect, table, columns)}) AS new"
    return f"UPDATE {table.name} SET {_assignments(table, columns, 'new')} FROM {source} WHERE {same_row}"


def _assignments(table: Table, columns: Columns, source: str) -> str:
    return ", ".join(f'"{name}" = {source}."{name}"' for name in columns if name not in table.primary_key.columns)


def _names(columns: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in columns)
