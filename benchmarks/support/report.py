"""The rows that benchmarks return, and how they are shown."""

import json
import os
import platform
import sqlite3
import sys
from collections.abc import Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

Row = dict[str, Any]


class Unavailable(Exception):
    """A baseline or a tool cannot be had on this machine. The message says why."""


#: A figure, or the reason why there is none.
Figure = float | Unavailable


def row(measure: str, value: Figure, unit: str, *, at_most: float | None = None, at_least: float | None = None) -> Row:
    """`met` is None when there is no target, or no figure to hold against it."""
    bounds = {"at most": at_most, "at least": at_least}
    target = " and ".join(f"{word} {_with_unit(bound, unit)}" for word, bound in bounds.items() if bound is not None)
    result = {"measure": measure, "value": None, "unit": unit, "target": target or None, "met": None}
    if isinstance(value, Unavailable):
        return result | {"note": str(value)}
    met = (at_most is None or value <= at_most) and (at_least is None or value >= at_least)
    return result | {"value": round(value, 2 if value < 100 else None), "met": met if target else None}


def ratio(top: Figure, bottom: Figure) -> Figure:
    if isinstance(top, Unavailable):
        return top
    return bottom if isinstance(bottom, Unavailable) else top / bottom


def percentile(values: Sequence[float], percent: int) -> float:
    return sorted(values)[min(len(values) * percent // 100, len(values) - 1)]


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def hardware() -> str:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{os.cpu_count()} {platform.machine()} cores, {memory:.0f} GiB, {platform.system()}, "
        f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}"
    )


def show(rows: Sequence[Row], *, quick: bool, as_json: bool) -> int:
    """Print the rows and return the exit status: 1 if a target is missed."""
    if as_json:
        print(json.dumps({"hardware": hardware(), "quick": quick, "results": rows}, indent=2))
    else:
        console = Console(width=None if sys.stdout.isatty() else 200)
        console.print(_table(rows))
        console.print(Text(f"\nHardware: {hardware()}"))
        if quick:
            console.print("Quick mode uses small worlds and short runs. Do not quote its figures.")
    return int(any(each.get("met") is False for each in rows))


def _table(rows: Sequence[Row]) -> Table:
    table = Table("Measure", "Value", "Target", "Result", box=None, pad_edge=False)
    heading = None
    for each in rows:
        if each.get("benchmark") != heading:
            heading = each.get("benchmark")
            table.add_row(Text(f"\n{heading}", "bold"))
        measure = each["measure"] + (f" ({each['note']})" if each.get("note") else "")
        value = "not measured" if each["value"] is None else _with_unit(each["value"], each.get("unit") or "")
        result = {True: Text("met", "green"), False: Text("missed", "bold red"), None: Text()}[each.get("met")]
        table.add_row(Text(measure), Text(value), Text(str(each.get("target") or "")), result)
    return table


def _with_unit(value: object, unit: str) -> str:
    number = f"{value:,}".removesuffix(".0") if isinstance(value, int | float) else str(value)
    return number + unit if unit in ("", "x", "%") else f"{number} {unit}"
