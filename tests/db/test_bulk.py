"""Rows are found by any text that can be a key, such as a file's path."""

import pytest

from service.db import bulk
from service.kinds import PULL_REQUEST_FILE

PATHS = [
    "Icon\r",
    "a\tb",
    "atb",
    "line\nbreak",
    "\x01\x1f\x7f",
    'say "hi"',
    "a\\tb",
    "\\u0041\\",
    "{a,b}",
    "NULL",
    " é🙂",
]


@pytest.mark.both_databases
def test_a_row_is_found_whatever_characters_its_key_has(gapless):
    table = PULL_REQUEST_FILE.table
    by = tuple(table.primary_key.columns.keys())
    keys = [(1, 1, path) for path in PATHS]

    with gapless.context.db.write() as connection:
        bulk.insert(connection, table, by, [dict(zip(by, key, strict=True)) for key in keys])
        found = [[tuple(row.values()) for row in bulk.find(connection, table, by, [key], columns=by)] for key in keys]

    assert found == [[key] for key in keys]
