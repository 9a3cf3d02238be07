"""`gapless dlq`."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import click

from service.admin import dlq
from service.admin.dlq import Letter
from service.cli.common import (
    ids_named,
    json_option,
    open_context,
    parameters,
    print_json,
    print_list,
    print_result,
    print_table,
    printable,
    repository_option,
)
from service.context import Context
from service.db.types import iso
from service.errors import GaplessError, UsageError
from service.humanize import ago, counted
from service.tasks.dead_letters import OPEN, STATES

_Action = Callable[[Context, Letter], None]

_filters = parameters(
    json_option,
    click.option("--kind", "kinds", multiple=True, metavar="KIND", help="delivery, row, or a task's kind."),
    repository_option,
    click.option("--error", metavar="TEXT", help="Only those whose error contains this."),
)
_choice = parameters(
    click.argument("ids", nargs=-1, type=int, metavar="[ID]..."),
    click.option("--all", "everything", is_flag=True, help="Every open letter."),
    _filters,
)


@click.group("dlq")
def command() -> None:
    """Dead letters: deliveries, rows and tasks that have been given up on."""


@command.command("list")
@click.option("--state", type=click.Choice([*STATES, "all"]), default=OPEN, show_default=True)
@_filters
def list_(state: str, as_json: bool, **filters: Any) -> None:
    """Show dead letters, newest first."""
    letters = _matching(open_context(), state=None if state == "all" else state, **filters)
    rows = [(each.id, each.kind, _about(each), each.state, ago(each.failed_at), _cause(each)) for each in letters]
    empty = "No dead letter matches." if any(filters.values()) or state != OPEN else "No dead letters."
    print_list(as_json, list(map(_shown, letters)), ["ID", "Kind", "About", "State", "Failed", "Error"], rows, empty)


@command.command()
@click.argument("letter_id", type=int, metavar="ID")
@json_option
def show(letter_id: int, as_json: bool) -> None:
    """Show one letter in full. With --json, its payload too."""
    context = open_context()
    letter = dlq.get(context, letter_id)
    if as_json:
        print_json(_shown(letter) | {"payload": dlq.payload(context, letter)})
    else:
        print_table(["Field", "Value"], [(name, value) for name, value in _shown(letter).items() if value is not None])


@command.command()
@_choice
def replay(**choice: Any) -> None:
    """Queue the work again, for the workers or the next `gapless sync`. If it dies again it gets a new letter."""
    _act(dlq.replay, "replayed", **choice)


@command.command()
@click.option("--reason", required=True, help="Why this work is not needed. It is kept with the letter.")
@_choice
def dismiss(reason: str, **choice: Any) -> None:
    """Close letters without running their work."""
    _act(lambda context, letter: dlq.dismiss(context, letter, reason), "dismissed", **choice)


def _matching(context: Context, names: Sequence[str], **filters: Any) -> list[Letter]:
    letters = dlq.listed(context, repository_ids=ids_named(context, names), **filters)
    # An unknown kind is no mistake if it has letters: another version may have left them.
    if unknown := set(filters["kinds"]) - {*dlq.KINDS, *(each.kind for each in letters)}:
        raise UsageError(f"There is no kind {min(unknown)!r}. Choose from {', '.join(dlq.KINDS)}.")
    return letters


def _act(action: _Action, verb: str, ids: Sequence[int], everything: bool, as_json: bool, **filters: Any) -> None:
    if bool(ids) == (everything or any(filters.values())):
        raise UsageError("Give either the letters' ids, or a filter (--kind, --repository, --error), or --all.")
    context = open_context()
    letters = [dlq.get(context, each) for each in dict.fromkeys(ids)] or _matching(context, **filters)[::-1]
    done, refused = [], []
    for letter in letters:
        try:
            action(context, letter)
            done.append(letter.id)
        except UsageError:
            raise
        except GaplessError as error:
            refused.append({"id": letter.id, "reason": str(error)})
            click.echo(printable(error), err=True)
    print_result(as_json, {verb: done, "refused": refused}, f"{verb.capitalize()} {counted(len(done), 'dead letter')}.")
    if refused:
        raise SystemExit(1)


def _about(letter: Letter) -> str:
    if letter.repository and letter.row:
        return f"{letter.repository} {letter.row}"
    return letter.repository or letter.subject


def _cause(letter: Letter) -> str:
    return f"{letter.error} {letter.advice}" if letter.advice else letter.error


def _shown(letter: Letter) -> dict[str, Any]:
    fields: dict[str, Any] = asdict(letter) | {"row": letter.row, "advice": letter.advice}
    return {name: iso(value) if value and name.endswith(("_at", "_until")) else value for name, value in fields.items()}
