"""Time and memory of a cold `gapless sync` into SQLite, with the simulator in another process and no rate limit."""

import json
import sys
from statistics import median
from typing import NamedTuple

from benchmarks.baselines import tap_github
from benchmarks.support import parts
from benchmarks.support.commands import finish, scratch, service_settings
from benchmarks.support.hosted import Hosted, hosted
from benchmarks.support.report import Figure, Row, Unavailable, progress, ratio, row
from benchmarks.support.worlds import EXAMPLE_NAME, a_tenth, example
from service.simulator import Counts, Simulator, seed_repository
from tests.support.processes import GAPLESS

LATENCY_SECONDS = 0.05

# A child's peak memory starts at its parent's, so a bare interpreter launches it and reports.
_METER = """
import json, resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[1:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps([time.perf_counter() - started, used.ru_utime + used.ru_stime, peak / 1e6]))
sys.exit(status)
"""


class Cost(NamedTuple):
    seconds: float
    processor_seconds: float
    megabytes: float


def cold_sync(github: Hosted) -> Cost:
    with scratch() as processes:
        url = f"sqlite:///{processes.folder / 'mirror.db'}"
        command = [sys.executable, "-c", _METER, *GAPLESS, "sync"]
        output = finish(processes, command, github.environment | service_settings(url))
        github.require_mirrored(url)
    return Cost(*json.loads(output.splitlines()[-1]))


def scale(quick: bool) -> list[Row]:
    issues = 3_000 if quick else 100_000
    world = Counts(issues=issues, comments=3 * issues, labels=8, milestones=6)
    small, large = _cost_of(a_tenth(world)), _cost_of(world)
    return [
        row(f"Backfill of {world.issues:,} issues and {world.comments:,} comments", large.seconds, "s"),
        row("Its peak memory", large.megabytes, "MB", at_most=250),
        row("Backfill of a tenth of that", small.seconds, "s"),
        row("Its peak memory", small.megabytes, "MB"),
        row("Time for ten times the size", large.seconds / small.seconds, "x", at_most=12),
        row("The same, in our own processor time", large.processor_seconds / small.processor_seconds, "x"),
    ]


def _cost_of(world: Counts) -> Cost:
    progress(f"  Seeding and backfilling {world.issues:,} issues")
    with hosted() as github:
        github.call(seed_repository, "acme/large", world)
        return cold_sync(github)


def against_tap_github(quick: bool) -> list[Row]:
    with hosted() as github:
        github.call(seed_repository, EXAMPLE_NAME, example(quick))
        github.call(_add_latency)
        costs = [cold_sync(github) for _ in range(1 if quick else 3)]
        theirs = _tap_seconds(github, example(quick))
    ours = median(cost.seconds for cost in costs)
    return [
        row(f"Cold backfill of the example repository, {LATENCY_SECONDS * 1000:.0f} ms per API call", ours, "s"),
        row("Our own processor time in it", median(cost.processor_seconds for cost in costs), "s"),
        row(f"The same backfill by {tap_github.NAME}, which stores nothing", theirs, "s"),
        row("Its time against ours", ratio(theirs, ours), "x", at_least=10),
    ]


def _add_latency(github: Simulator) -> None:
    github.faults.latency = LATENCY_SECONDS


def _tap_seconds(github: Hosted, world: Counts) -> Figure:
    with scratch() as processes:
        try:
            tap = tap_github.Tap(processes.folder, github.url, EXAMPLE_NAME)
        except Unavailable as reason:
            return reason
        seconds = tap.sync()
        tap.shortfall(world)
        return seconds


PARTS = {"scale": scale, "tap-github": against_tap_github}


def run(quick: bool) -> list[Row]:
    return parts.run_parts(PARTS, quick)


if __name__ == "__main__":
    sys.exit(parts.main("benchmarks.backfill", __doc__, PARTS))
