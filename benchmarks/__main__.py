"""Run benchmarks and hold their figures against the targets. The exit status is 1 if one is missed.

A benchmark is a module in this folder with `run(quick)`. Each gets a fresh process, so that none
inherits another's memory, caches or fake clock.
"""

import ast
import sys
import time
import traceback
from pathlib import Path

from benchmarks.support import parts
from benchmarks.support.isolation import another_process, run_benchmark
from benchmarks.support.report import Row, progress, show


def discover() -> list[str]:
    def has_run(path: Path) -> bool:
        return any(
            isinstance(node, ast.FunctionDef) and node.name == "run" for node in ast.parse(path.read_bytes()).body
        )

    return [path.stem for path in sorted(Path(__file__).parent.glob("[!_]*.py")) if has_run(path)]


def measure(name: str, quick: bool) -> list[Row]:
    progress(f"Running {name}")
    started = time.monotonic()
    try:
        with another_process() as process:
            rows = process.submit(run_benchmark, name, quick).result()
    except Exception as error:  # The other benchmarks' figures are still worth having.
        traceback.print_exception(error)
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        rows = [{"measure": "It failed", "value": None, "unit": "", "target": None, "met": False, "note": cause}]
    progress(f"Ran {name} in {time.monotonic() - started:.0f} s")
    return [{"benchmark": name} | row for row in rows]


def main() -> int:
    known = discover()
    options = parts.begin("benchmarks", __doc__, known)
    rows = [row for name in options.names or known for row in measure(name, options.quick)]
    return show(rows, quick=options.quick, as_json=options.json)


if __name__ == "__main__":
    sys.exit(main())
