"""What every command needs: a context, and ways to print."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import click
import msgspec
from rich.console import Console
from rich.table import Table
from rich.text import Text

from service import logs
from service.context import Context
from service.db import schema
from service.settings import Settings, load_settings

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def open_context(*, migrate: bool = False, settings: Settings | None = None) -> Context:
    """Closed when the command ends. A command reports for itself, so it logs only errors unless told otherwise."""
    settings = settings or load_settings()
    logs.configure(settings.gapless_log_level if "gapless_log_level" in settings.model_fields_set else "error")
    context = Context.open(settings)
    click.get_current_context().call_on_close(context.db.close)
    if migrate:
        schema.migrate(context.db)
    else:
        schema.require_current(context.db)
    return context


def print_json(value: Any) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value)))


def printable(text: object) -> str:
    """Mirrored text must not be able to drive the terminal."""
    return _CONTROL.sub("\ufffd", "" if text is None else str(text))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Cells are plain text, never markup. Piped output is not wrapped."""
    table = Table(box=None, pad_edge=False, header_style="bold")
    for column in columns:
        table.add_column(column, overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else Text(printable(cell)) for cell in row))
    console = Console()
    with (console := console if console.is_terminal else Console(width=10_000)).capture() as capture:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in capture.get().splitlines()), color=console.is_terminal)
