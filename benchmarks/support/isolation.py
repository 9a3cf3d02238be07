"""Run Python in a fresh process, which shares no memory and no interpreter lock with this one."""

import importlib
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor

import pytest

from benchmarks.support.parts import clean_up_on_sigterm
from benchmarks.support.report import Row, Unavailable, row


def another_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def run_benchmark(name: str, quick: bool) -> list[Row]:
    clean_up_on_sigterm()
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Standard output is for the report alone.
    try:
        return list(importlib.import_module(f"benchmarks.{name}").run(quick))
    except (Unavailable, pytest.skip.Exception) as error:  # The tests' helpers skip when a server is missing.
        return [row("Everything", Unavailable(error), "")]
