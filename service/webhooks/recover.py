"""Pull the deliveries that we never stored from the App's delivery log into the inbox.

Each pull costs a call. After a long outage the sweep carries most changes far more cheaply, so
beyond a first few we pull only those that move no timestamp that it watches.
"""

from typing import Any

import httpx
import msgspec
from sqlalchemy import Connection

from service import kinds
from service.db import deployment_state
from service.errors import describe
from service.github import installations, paging
from service.github.budget import APP
from service.github.client import Api, Reply
from service.github.faults import Refused, TooHeavy
from service.github.installations import InstallationState
from service.github.paging import Page, PageSize, Position, Route, RouteFailed
from service.github.wire import Raw, to_time
from service.kinds.tables import repositories as table
from service.logs import log
from service.store import repositories
from service.store.repositories import State
from service.tasks.runner import Run
from service.webhooks import events, inbox

POSITION = "delivery_log"
LOG_PATH = "app/hook/deliveries"  # Unfiltered: a delivery that timed out may match neither status filter.
LOG_SECONDS = 3 * 86400  # How far back GitHub's log reaches.
RECENT_SECONDS = 3600
RECENT_PULLS = 100
_PULL_ATTEMPTS = 3

_SWEEP_MAY_MISS = {
    (webhook.event, action) for kind in kinds.ALL for webhook in kind.webhooks for action in webhook.missed_by_sweep
}


def note_start(connection: Connection, github_time: float) -> bool:
    """The first time only, store the time from which deliveries are pulled. The backfill covers all before it."""
    if is_first := deployment_state.get(connection, POSITION) is None:
        second = int(github_time)
        deployment_state.put(connection, POSITION, {"start": (second, 0), "newest": second, "read_at": github_time})
    return is_first


def recover_deliveries(run: Run) -> None:
    context, overlap = run.context, run.context.settings.gapless_overlap_seconds
    with context.db.read() as connection:
        position = deployment_state.get(connection, POSITION)
    with Api(context, APP) as app:
        if position is None or not app.credentials.is_app:
            return
        followed: set[str] = set()
        while True:
            link = position.get("link")
            reply = (link and _resume(app, link)) or read_log(app)
            if reply is None:  # An App with no webhook has no log.
                return
            position = _read_page(run, app, reply, position if link else _begin(run, position, reply, overlap))
            if position["link"] in followed:
                raise TooHeavy("GitHub refuses its own link to the next page of the App's delivery log.")
            followed.add(position["link"])
            with run.write() as connection:
                deployment_state.put(connection, POSITION, position)
            if not position["link"]:
                return
            run.checkpoint()


def read_log(app: Api, link: str = LOG_PATH) -> Reply | None:
    """One page of the log, at the largest size that GitHub manages. None if there is no such page."""

    def read(_position: Position, size: int) -> Page:
        return Page(None, app.find(str(httpx.URL(link).copy_set_param("per_page", size))))

    *_, page = paging.pages([Route("log", PageSize(app.context, "delivery log"), read)])
    return page.reply


def sent_at(row: Raw) -> float:
    return to_time(row["delivered_at"]).timestamp()


def pull(app: Api, row: Raw) -> bool:
    """Store one logged delivery in the inbox. False if GitHub no longer has its payload."""
    reply = app.find(f"app/hook/deliveries/{row['id']}")
    payload = reply and (reply.body.get("request") or {}).get("payload")
    if not reply or not payload:
        return False
    body = msgspec.json.encode(payload)
    entry = inbox.entry(row["guid"], row["event"], body, via=inbox.Via.PULLED, sent_at=sent_at(row) - reply.skew + 1)
    with app.context.db.write() as connection:
        inbox.add(connection, [entry])
    return True


def _resume(app: Api, link: str) -> Reply | None:
    """None if the log no longer takes this cursor. Reading from the top again is harmless."""
    try:
        return read_log(app, link)
    except (Refused, RouteFailed):
        return None


def _pull_or_leave(run: Run, app: Api, row: Raw) -> bool:
    """One delivery that GitHub cannot serve must not hold up the others for good."""
    try:
        return pull(app, row)
    except (Refused, TooHeavy) as error:
        if run.task.attempts < _PULL_ATTEMPTS:
            raise
        log.warning("delivery is left to the sweep and the audit", guid=row["guid"], error=describe(error))
        return False


def _begin(run: Run, last: dict[str, Any], reply: Reply, overlap: float) -> dict[str, Any]:
    """Start a pass. It reads back to where the last one started, and further if rows could still show up late."""
    if reply.github_time - last["read_at"] > LOG_SECONDS:
        log.warning("the delivery log does not reach back to our last read, so audits are brought forward")
        with run.write() as connection:
            repositories.bring_audits_forward(connection)
    floor = min(last["newest"] + 1, last["read_at"] - overlap)
    newest = max([last["newest"], *map(sent_at, reply.body)])
    return last | {"floor": floor, "newest": newest, "read_at": reply.github_time, "pulled": 0}


def _read_page(run: Run, app: Api, reply: Reply, position: dict[str, Any]) -> dict[str, Any]:
    floor, start = position["floor"], tuple(position["start"])
    recent = [row for row in reply.body if sent_at(row) >= floor and (sent_at(row), row["id"]) > start]
    used = {row["guid"]: row for row in recent if row["event"] in events.USED_EVENTS}
    with run.context.db.read() as connection:
        stored = inbox.known(connection, used)
        states = installations.states(connection)
        disabled = set(repositories.ids_where(connection, table.c.mirror_state == State.DISABLED))
    pulled, skipped = position["pulled"], 0
    for guid, row in used.items():
        is_refused = states.get(row.get("installation_id")) == InstallationState.NOT_ALLOWED
        if guid in stored or is_refused or row.get("repository_id") in disabled:
            continue
        # The second in which we started is partly the backfill's, so from it too we pull only what we must.
        cheap = pulled < RECENT_PULLS and sent_at(row) > max(reply.github_time - RECENT_SECONDS, start[0])
        if not cheap and (row["event"], row.get("action")) not in _SWEEP_MAY_MISS:
            skipped += 1
        elif _pull_or_leave(run, app, row):
            pulled += 1
            run.checkpoint()
    if skipped or pulled > position["pulled"]:
        log.info("missed deliveries", pulled=pulled - position["pulled"], left_to_the_sweep=skipped)
    return position | {"pulled": pulled, "link": reply.next_url if 0 < len(recent) == len(reply.body) else None}
