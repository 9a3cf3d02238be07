"""How long `gapless archive` takes when fresh, unchanged and after one edit, and how that grows with size."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from sqlalchemy import literal, select

from service.archive.run import Archive, update
from service.db import schema
from service.db.engine import Database
from service.db.tables.mirror import issues, repositories
from service.db.tables.sync import scans
from service.settings import Settings

ISSUES, COMMENTS, RELEASES = 7263, 30_000, 1194
FRESH_SECONDS, GROWTH, MEGABYTES = 5, 12, 250


def open_database(home: Path) -> Database:
    return Database(Settings(_env_file=None, database_url=f"sqlite:///{home / 'gapless.db'}"))  # type: ignore[call-arg]


def fill(home: Path, scale: float) -> None:
    from benchmarks import bulk

    db = open_database(home)
    schema.migrate(db)
    bulk.fill(db, issues=int(ISSUES * scale), comments=int(COMMENTS * scale), releases=int(RELEASES * scale))
    with db.write() as connection:
        connection.execute(scans.delete())
        listed = select(repositories.c.id, literal("release"), literal(1))
        connection.execute(scans.insert().from_select(["repository_id", "kind", "listed_at"], listed))
    db.close()


def passes(home: Path) -> dict[str, Any]:
    """Run in a process of its own, so that its peak memory is the archive's alone."""
    db, measured = open_database(home), dict[str, Any]()
    for name in ("fresh", "unchanged", "edited"):
        if name == "edited":
            with db.write() as connection:
                connection.execute(issues.update().where(issues.c.number == 100).values(title="Retitled"))
        started = time.perf_counter()
        [outcome] = update(db, Archive(home / "archive"))
        measured[name] = {"seconds": time.perf_counter() - started, "written": outcome.written}
        if outcome.warnings:
            raise RuntimeError(outcome.warnings)
    # Not ru_maxrss, which starts from the parent's size.
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return measured | {"megabytes": int(peak.split()[1]) / 1024}


def measure(scale: float) -> Any:
    with tempfile.TemporaryDirectory() as home:
        fill(Path(home), scale)
        command = [sys.executable, "-m", "benchmarks.archive", "--passes", home]
        return json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[1]))


def run(quick: bool) -> list[dict[str, object]]:
    """Quick mode compares the standard size with a tenth of it, and full mode with ten times it."""
    standard, other = measure(1), measure(0.1 if quick else 10)
    small, large = (other, standard) if quick else (standard, other)
    fresh, unchanged = standard["fresh"]["seconds"], standard["unchanged"]["seconds"]
    growth, size = large["fresh"]["seconds"] / small["fresh"]["seconds"], ISSUES * (1 if quick else 10)
    figures = [
        (f"Archive {ISSUES:,} issues, {COMMENTS:,} comments and {RELEASES:,} releases", fresh, "s", FRESH_SECONDS),
        ("Archive again, unchanged", unchanged, "s", FRESH_SECONDS / 5),
        ("Archive again, unchanged, against the first run", unchanged / fresh, "x", 0.2),
        ("Files written when nothing changed", standard["unchanged"]["written"], "files", 0),
        ("Files written after one title edit, besides the manifest", standard["edited"]["written"], "files", 3),
        (f"Archive {size:,} issues, against a tenth of that", growth, "x", GROWTH),
        (f"Peak memory archiving {size:,} issues", large["megabytes"], "MB", MEGABYTES),
    ]
    return [
        {"measure": name, "value": round(value, 2), "unit": unit, "target": f"at most {most:g}", "met": value <= most}
        for name, value, unit, most in figures
    ]


if __name__ == "__main__":
    report = passes(Path(sys.argv[2])) if "--passes" in sys.argv else run(quick="--quick" in sys.argv)
    print(json.dumps(report, indent=2))
