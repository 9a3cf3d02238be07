"""The installed command, as real processes, in a folder whose files could shadow our packages.

CI points GAPLESS_TEST_WHEEL_VENV at an environment that has only the built wheel.
"""

import os
import re
import signal
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from service.simulator import Counts, seed_repository
from tests.support.servers import free_port, listening, wait_for

GAPLESS = str(Path(os.environ.get("GAPLESS_TEST_WHEEL_VENV", sys.prefix)) / "bin" / "gapless")


@pytest.fixture(autouse=True)
def _shadows(tmp_path):
    for name in ("service.py", "jobs.py"):
        (tmp_path / name).write_text("raise SystemExit('This is not the module that Gapless wanted.')\n")


def count(path, table):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(f"select count(*) from {table}").fetchone()[0]


def test_demo_shows_a_backfill_then_live_changes_and_touches_nothing_of_the_users(processes, tmp_path):
    port = free_port()
    (tmp_path / ".env").write_text("DATABASE_URL=sqlite:///mine.db\n")
    theirs = {"GAPLESS_HOME": str(tmp_path / "mine"), "database_url": "sqlite:///mine.db"}
    proxy = {"http_proxy": "http://127.0.0.1:9", "no_proxy": ""}
    demo = processes.start([GAPLESS, "demo"], {"PORT": str(port)} | theirs | proxy)

    wait_for(lambda: demo.poll() is not None or re.search(r"webhook +acme/", demo.output()), 120)

    assert re.search(r"Mirroring 3 repositories: \d+ issues", demo.output())
    link = re.search(r"Dashboard: (\S+)", demo.output())[1]
    with httpx.Client(follow_redirects=True, timeout=30) as browser:
        assert "Overview" in browser.get(link).text
    os.killpg(demo.pid, signal.SIGINT)  # As Ctrl-C does.
    assert demo.wait(30) == 0
    assert not listening(port) and "unreachable" not in demo.output()
    assert not Path(re.search(r"Database: +(\S+)", demo.output())[1]).exists()
    assert list(tmp_path.glob("mine*")) == []


def test_a_killed_sync_is_completed_by_the_next(github, processes, tmp_path):
    seed_repository(github, "acme/widgets", Counts(issues=350, comments=150))
    first = processes.start([GAPLESS, "sync", "acme/widgets"], github.environment(app=False))
    github.faults.before_request = lambda call: "since" in call.query and first.kill()
    assert first.wait(60) == -signal.SIGKILL
    github.faults.before_request = None
    assert count(tmp_path / ".gapless" / "gapless.db", "issues") == 100

    second = processes.start([GAPLESS, "sync"], github.environment(app=False))

    assert second.wait(60) == 0, second.output()
    assert count(tmp_path / ".gapless" / "gapless.db", "issues") == 350
    assert sum(call.path.endswith("/issues") and "since" not in call.query for call in github.usage.log) == 1


def test_up_with_a_token_and_no_names_says_what_to_do_and_that_works(github, processes):
    seed_repository(github, "acme/widgets", Counts(issues=1))
    settings = github.environment(app=False) | {"PORT": str(free_port())}
    up = processes.start([GAPLESS, "up"], settings)
    wait_for(lambda: "Run `gapless sync OWNER/REPO` beside this" in up.output(), 120)

    assert processes.start([GAPLESS, "sync", "acme/widgets"], settings).wait(60) == 0

    wait_for(lambda: "Mirroring 1 repository: 1 issue." in up.output())


def test_up_mirrors_a_named_repository_and_keeps_sweeping(github, processes, tmp_path):
    repo = seed_repository(github, "acme/widgets", Counts(issues=5))
    settings = github.environment(app=False) | {"PORT": str(free_port()), "GAPLESS_SWEEP_SECONDS": "1"}
    up = processes.start([GAPLESS, "up", "acme/widgets"], settings)
    wait_for(lambda: up.poll() is not None or "Mirroring 1 repository: 5 issues" in up.output(), 120)

    github.open_issue(repo, "No webhook tells of this")

    wait_for(lambda: count(tmp_path / ".gapless" / "gapless.db", "issues") == 6)
    second = processes.start([GAPLESS, "up"], settings)
    assert (second.wait(60), "Set PORT to another" in second.output()) == (2, True)
    up.terminate()
    assert up.wait(30) == 0
