"""`gapless demo`."""

import math
import os
import random
import socket
import tempfile
import time
from pathlib import Path

import click
from sqlalchemy import func, select

from service.cli import stack
from service.cli.common import open_context, printable
from service.cli.stack import Stack
from service.cli.up import announce, report_backfill
from service.context import Context
from service.db.tables.changes import changes
from service.db.tables.mirror import repositories
from service.errors import UsageError
from service.settings import Settings, load_settings
from service.simulator import Activity, Simulator, seed_demo
from service.web.webhooks import PATH

_LOST_WEBHOOKS = 0.15
_SWEEP_SECONDS = 15
_KEPT = ("PORT", "GAPLESS_ADMIN_TOKEN", "GAPLESS_LOG_LEVEL")


@click.command("demo")
@click.option("--seconds", type=click.FloatRange(0), help="Stop after this much live activity.")
def command(seconds: float | None) -> None:
    """Mirror a simulated GitHub organisation into a throw-away database. Needs no account or network."""
    for name in Settings.model_fields:  # Nothing may lead it to a real database or a real GitHub.
        if name.upper() not in _KEPT:
            os.environ.pop(name.upper(), None)
    with tempfile.TemporaryDirectory(prefix="gapless-demo-") as home, Simulator() as github:
        github.webhooks.log_enabled = False  # So that it is the sweep that catches what is lost.
        settings = load_settings(
            _env_file=None,
            **{name.lower(): value for name, value in github.environment().items()},
            gapless_home=Path(home),
            gapless_sweep_seconds=_SWEEP_SECONDS,
            gapless_overlap_seconds=_SWEEP_SECONDS,
        )
        with _listen(settings) as listener:
            seed_demo(github)
            context = open_context(migrate=True, settings=settings)
            with stack.running(settings, listener) as running:
                announce(context, running, "Dashboard")
                report_backfill(context, running)
                _show_live_changes(context, running, github, math.inf if seconds is None else seconds)


def _listen(settings: Settings) -> socket.socket:
    try:
        return stack.listen(settings.port)
    except UsageError:
        if "port" in settings.model_fields_set:
            raise
        return stack.listen(0)


def _show_live_changes(context: Context, running: Stack, github: Simulator, seconds: float) -> None:
    click.echo("\nThe simulated team is now at work. Some webhooks are dropped, and the sweep catches those changes.")
    activity, chance, ends = Activity(github), random.Random(1), time.monotonic() + seconds
    with context.db.read() as connection:
        cursor = connection.scalar(select(func.max(changes.c.seq))) or 0
    while time.monotonic() < ends and running.keep_running(0.5):
        if chance.random() < 0.6:
            activity.step()
        for webhook in github.webhooks.take():
            if chance.random() > _LOST_WEBHOOKS:
                github.webhooks.deliver(webhook, running.url + PATH)
        cursor = _print_changes(context, cursor)


def _print_changes(context: Context, cursor: int) -> int:
    query = select(changes, repositories.c.full_name).join(repositories, repositories.c.id == changes.c.repository_id)
    with context.db.read() as connection:
        for change in connection.execute(query.where(changes.c.seq > cursor).order_by(changes.c.seq)):
            cursor = change.seq
            if change.origin != "backfill" and not set(change.fields or [None]) <= {"updated_at", "comments"}:
                where = printable(change.full_name) + (f"#{change.number}" if change.number else "")
                moved = change.old_state and change.new_state not in (None, change.old_state)
                what = f"{change.kind.replace('_', ' ')} {change.new_state if moved else change.action}"
                origin = click.style(f"{change.origin:<8}", fg="yellow" if change.origin == "sweep" else "green")
                click.echo(f"{time.strftime('%H:%M:%S', time.localtime(change.at))}  {origin} {where:<24} {what}")
    return cursor
