"""Read or write many rows as one statement, whose text does not depend on how many they are.

Row by row, binding costs more than the write itself, and SQLite's full-text index flushes after every
statement. A row must have every named column, of which there are at least two, and may have more.
Times must be aware, in UTC and whole seconds; a JSON column takes only an object, a list or None.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cache, lru_cache
from operator import itemgetter
from typing import Any

import msgspec
from sqlalchemy import JSON, Connection, LargeBinary, Table, TextualSelect, column, text
from sqlalchemy.dialects import postgresql

from service.db.pipeline import BINARY, NO_RESULT

Columns = tuple[str, ...]
#: Each is a name, and a table whose columns are a row's primary key and then a value that belongs to that row.
Links = tuple[tuple[str, Table], ...]
Rows = Sequence[Mapping[str, object]]

_ROWS_PER_VALUES = 50
_JSON_ESCAPE = re.compile(r"\\(?:u....|.)")


def find(
    connection: Connection,
    table: Table,
    by: Columns,
    keys: Collection[Sequence[object]],
    *,
    columns: Columns = (),
    links: Links = (),
    locking: bool = False,
) -> list[dict[str, Any]]:
    """The rows whose `by` columns, which must lead an index, equal one of these distinct keys.

    Each of `links` adds a list, in no order. With `locking`, PostgreSQL locks the rows, and leaves out any that
    another transaction has locked.
    """
    if not keys:
        return []
    if connection.dialect.name == "postgresql":  # Arrays, because its planner can see how long they are.
        parameters = {f"key{index}": _array(values) for index, values in enumerate(zip(*keys, strict=True))}
    else:
        parameters = {"keys": msgspec.json.encode(list(keys)).decode()}
    query, names = _find(connection.dialect.name, table, by, columns or column_names(table), links, locking)
    return [dict(zip(names, row, strict=True)) for row in connection.execute(query, parameters).all()]


def insert(connection: Connection, table: Table, columns: Columns, rows: Rows) -> None:
    """In the order given."""
    _run(connection, _insert(connection.dialect.name, table, columns), columns, rows)


def upsert(connection: Connection, table: Table, columns: Columns, rows: Rows) -> None:
    """No two rows may have the same primary key."""
    _run(connection, _upsert(connection.dialect.name, table, columns), columns, rows)


def update(connection: Connection, table: Table, columns: Columns, rows: Rows) -> None:
    """Set these columns in the rows with the same primary key, which `columns` must include."""
    _run(connection, _update(connection.dialect.name, table, columns), columns, rows)


def insert_new(connection: Connection, table: Table, unique: str, rows: Sequence[dict[str, object]]) -> None:
    """Skips rows whose `unique` column holds a value already stored. Any other conflict raises.

    The rows have the same keys. One column holds bytes, and none a time or JSON.
    """
    if rows and connection.dialect.name == "postgresql":
        binary = next(name for name in rows[0] if isinstance(table.c[name].type, LargeBinary))
        others = msgspec.json.encode([row | {binary: None} for row in rows]).decode()
        statement = _insert_zipped(table, unique, tuple(rows[0]), binary)
        connection.exec_driver_sql(statement, (others, [row[binary] for row in rows]))
        return
    for start in range(0, len(rows), _ROWS_PER_VALUES):
        some = rows[start : start + _ROWS_PER_VALUES]
        statement = _insert_values(table, unique, tuple(some[0]), len(some))
        connection.exec_driver_sql(statement, tuple(row[name] for row in some for name in some[0]))


def _array(values: Sequence[object]) -> str:
    """PostgreSQL's literal: JSON's list in braces, except that a backslash is followed by the character itself."""
    listed = msgspec.json.encode(values).decode()[1:-1]
    return "{" + _JSON_ESCAPE.sub(lambda found: "\\" + msgspec.json.decode(f'"{found[0]}"'), listed) + "}"


def _run(connection: Connection, statement: str, columns: Columns, rows: Rows) -> None:
    if rows:
        given = list(map(itemgetter(*columns), rows))  # Both databases read lists faster than objects.
        connection.exec_driver_sql(statement, (msgspec.json.encode(given).decode(),), NO_RESULT)


@cache
def column_names(table: Table) -> Columns:
    return tuple(str(each.name) for each in table.c)


@cache
def _find(
    dialect: str, table: Table, by: Columns, columns: Columns, links: Links, locking: bool
) -> tuple[TextualSelect, Columns]:
    """The query, and the names of its columns."""
    if dialect == "postgresql":
        arrays = ", ".join(f"CAST(:key{index} AS {table.c[name].type}[])" for index, name in enumerate(by))
        given = f"unnest({arrays}) AS given ({', '.join(f'key{index}' for index in range(len(by)))})"
        keys = [f"given.key{index}" for index in range(len(by))]
    else:
        given = "json_each(:keys) AS given"
        keys = [f"json_extract(given.value, '$[{index}]')" for index in range(len(by))]
    same = " AND ".join(f'found."{name}" = {key}' for name, key in zip(by, keys, strict=True))
    selected = [f'found."{name}"' for name in columns]
    selected += [f'{_linked(dialect, table, link)} AS "{name}"' for name, link in links]
    lock = " FOR UPDATE OF found SKIP LOCKED" if locking and dialect == "postgresql" else ""
    query = f"SELECT {', '.join(selected)} FROM {given} CROSS JOIN {table.name} AS found WHERE {same}{lock}"
    lists = [column(name, JSON if dialect == "sqlite" else None) for name, _ in links]
    typed = text(query).columns(*table.c[columns], *lists).execution_options(**BINARY)
    return typed, (*columns, *(each.name for each in lists))


def _linked(dialect: str, table: Table, link: Table) -> str:
    *owner, target = column_names(link)
    same = (f'link."{name}" = found."{key.name}"' for name, key in zip(owner, table.primary_key, strict=True))
    rows = f"FROM {link.name} AS link WHERE {' AND '.join(same)}"
    if dialect == "postgresql":
        return f'ARRAY(SELECT "{target}" {rows})'
    return f'(SELECT json_group_array("{target}") {rows})'


def _select(dialect: str, table: Table, columns: Columns) -> str:
    if dialect == "postgresql":
        values = ", ".join(f'{_typed(table, name, index)} AS "{name}"' for index, name in enumerate(columns))
        return f"SELECT {values} FROM jsonb_array_elements(%s::jsonb)"
    values = ", ".join(f"json_extract(value, '$[{index}]') AS \"{name}\"" for index, name in enumerate(columns))
    # The WHERE tells SQLite's parser that a following ON CONFLICT is not a join condition.
    return f"WITH given AS MATERIALIZED (SELECT value FROM json_each(?)) SELECT {values} FROM given WHERE true"


def _typed(table: Table, name: str, index: int) -> str:
    """For PostgreSQL: that element of the list `value`, as the type of this column."""
    type_name = table.c[name].type.compile(postgresql.dialect())  # type: ignore[no-untyped-call]
    return f"nullif(value -> {index}, 'null')" if type_name == "JSONB" else f"(value ->> {index})::{type_name}"


@cache
def _insert(dialect: str, table: Table, columns: Columns) -> str:
    return f"INSERT INTO {table.name} ({_names(columns)}) {_select(dialect, table, columns)}"


@cache
def _insert_values(table: Table, unique: str, columns: Columns, count: int) -> str:
    row = f"({', '.join('?' * len(columns))})"
    return _skipping_repeats(table, unique, columns, f"VALUES {', '.join([row] * count)}")


@cache
def _insert_zipped(table: Table, unique: str, columns: Columns, binary: str) -> str:
    """psycopg would parse a statement with a parameter for each value anew each time."""
    given = f"ROWS FROM (json_populate_recordset(NULL::{table.name}, %s::json), unnest(%b::bytea[]))"
    values = _names(["unnest" if name == binary else name for name in columns])
    return _skipping_repeats(table, unique, columns, f"SELECT {values} FROM {given}")


def _skipping_repeats(table: Table, unique: str, columns: Columns, source: str) -> str:
    return f'INSERT INTO {table.name} ({_names(columns)}) {source} ON CONFLICT ("{unique}") DO NOTHING'


@cache
def _upsert(dialect: str, table: Table, columns: Columns) -> str:
    assignments = _assignments(table, columns, "excluded")
    action = f"UPDATE SET {assignments}" if assignments else "NOTHING"
    return f"{_insert(dialect, table, columns)} ON CONFLICT ({_names(table.primary_key.columns.keys())}) DO {action}"


@lru_cache(maxsize=256)  # Callers choose the columns by what has changed.
def _update(dialect: str, table: Table, columns: Columns) -> str:
    same_row = " AND ".join(f'{table.name}."{key.name}" = new."{key.name}"' for key in table.primary_key)
    source = f"({_select(dialect, table, columns)}) AS new"
    return f"UPDATE {table.name} SET {_assignments(table, columns, 'new')} FROM {source} WHERE {same_row}"


def _assignments(table: Table, columns: Columns, source: str) -> str:
    return ", ".join(f'"{name}" = {source}."{name}"' for name in columns if name not in table.primary_key.columns)


def _names(columns: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in columns)
