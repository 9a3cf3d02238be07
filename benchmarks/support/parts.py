"""Run a benchmark whole, or only the parts that its command line names."""

import argparse
import signal
from collections.abc import Callable, Mapping

from benchmarks.support.report import Row, show

Parts = Mapping[str, Callable[[bool], list[Row]]]


def clean_up_on_sigterm() -> None:
    """Unwind as for Ctrl-C. The servers are in process groups of their own, and would outlive us."""

    def unwind(*_: object) -> None:
        signal.signal(signal.SIGTERM, lambda *_: None)  # A second one must not interrupt the cleaning.
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, unwind)


def begin(module: str, description: str | None, known: list[str]) -> argparse.Namespace:
    """Parse the command line, with any number of `known` words as `names`."""
    clean_up_on_sigterm()
    parser = argparse.ArgumentParser(
        f"python -m {module}", description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--quick", action="store_true", help="small worlds and short runs, to check that it works")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(known)} (default: all)")
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"there is no {unknown[0]!r}; choose from {', '.join(known)}")
    return options


def run_parts(parts: Parts, quick: bool) -> list[Row]:
    return [row for part in parts.values() for row in part(quick)]


def main(module: str, description: str | None, parts: Parts) -> int:
    options = begin(module, description, list(parts))
    rows = run_parts({name: parts[name] for name in options.names or parts}, options.quick)
    return show(rows, quick=options.quick, as_json=options.json)
