"""List one kind in one repository from its watermark, a page at a time.

Each page commits with its rows and the position to resume from, so a listing may be killed
anywhere and repeats at most that page. No watermark lists everything.
"""

import time
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, select

from service.db.tables.mirror import pull_requests
from service.github import rest
from service.github.faults import Refused, TooHeavy
from service.github.page import Page, Position
from service.mirror.ingester import Ingested
from service.mirror.kinds import DISCUSSION, MILESTONE, PULL_REQUEST, REVIEW_COMMENT, Kind
from service.mirror.records import Channel, Record
from service.sync import scans
from service.sync.scans import Scan
from service.sync.visit import Visit
from service.work.outcomes import Wait

#: The pulse asks the first two of the very connection that lists them. The other lists are read even so, because
#: only REST's refusal is sure to tell a missing permission from an empty repository.
_EMPTY_IF_COUNTED_SO = (PULL_REQUEST, DISCUSSION, MILESTONE)


def list_kind(visit: Visit, kind: Kind, standing: dict[Kind, Scan]) -> None:
    scan = standing[kind]
    progress = scan.position or {
        "page": {},
        "floor": None if kind in rest.READ_WHOLE else scan.floor(visit.overlap),
        "pulse": scan.wanted or scans.NO_PULSE,
        "backfill": scan.listed_at is None,
        "seen": [],
    }
    if _starts_empty(kind, scan):
        with visit.write() as connection:
            scans.update(connection, scan, pulse=progress["pulse"], listed_at=progress["pulse"]["at"], problem=None)
        return
    while True:
        if "pull" in progress["page"] and standing[PULL_REQUEST].owed:
            raise Wait(
                "Review comments are read by pull request, and those are not all listed.", until=time.time() + 60
            )
        # A tag can vouch only for what GitHub holds, and an off count suggests that we hold something else.
        etag = None if progress["pulse"].get("recount") else scan.etag
        page = next_page(visit, kind, progress["floor"], progress["page"], etag)
        with visit.write() as connection:
            result = visit.store(connection, page, Channel.LISTING, backfill=progress["backfill"])
            progress = _advance(progress, kind, page, result)
            if page.next is None:
                _complete(visit, connection, kind, scan, progress, page, result)
                return
            ascending = kind in rest.WALKED and "pull" not in page.next
            watermark = _watermark(scan, progress) if ascending else scan.watermark
            scans.update(connection, scan, position=progress, watermark=watermark, etag=None)
        visit.checkpoint()


def next_page(visit: Visit, kind: Kind, floor: int | None, position: Position, etag: list[str] | None = None) -> Page:
    if "pull" in position:
        return _by_pull_request(visit, floor, position["pull"])
    try:
        return visit.read_page(kind, floor, position, etag)
    except TooHeavy:
        if kind is not REVIEW_COMMENT:
            raise
        return Page({"pull": 0})


def _starts_empty(kind: Kind, scan: Scan) -> bool:
    """Whether a first listing is sure to find nothing, and nothing of ours missing."""
    first = scan.listed_at is None and scan.position is None
    pulse = scan.wanted or scans.NO_PULSE
    return first and kind in _EMPTY_IF_COUNTED_SO and pulse["count"] == 0 and not pulse.get("recount")


def _by_pull_request(visit: Visit, floor: int | None, after: int) -> Page:
    """In a big repository GitHub may fail to list review comments at any page size. Go thread by thread."""
    query = select(pull_requests.c.number).where(pull_requests.c.repository_id == visit.repository.id)
    if floor is not None:
        query = query.where(pull_requests.c.updated_at >= datetime.fromtimestamp(floor, UTC))
    with visit.context.db.read() as connection:
        number = connection.scalar(query.where(pull_requests.c.number > after).order_by("number").limit(1))
    if number is None:
        return Page(None)
    try:
        page = rest.read_thread(visit.remote, REVIEW_COMMENT, number)
    except Refused as refusal:
        if refusal.status not in (404, 410):
            raise
        page = Page(None)
    page.next = {"pull": number}
    return page


def _advance(progress: dict[str, Any], kind: Kind, page: Page, result: Ingested) -> dict[str, Any]:
    rejected = {poison.ref for poison in result.rejected}
    healthy = [
        item.version
        for item in page.items
        if isinstance(item, Record) and item.lookup.kind is kind and item.version and item.lookup not in rejected
    ]
    progress = progress | {"page": page.next, "newest": max([progress.get("newest", 0), *healthy])}
    if page.reply:
        progress.setdefault("began_at", page.reply.github_time)
    if kind in rest.READ_WHOLE:
        progress["seen"] = [*progress["seen"], *(ref.key for ref in page.listed())]
    return progress


def _complete(
    visit: Visit, connection: Connection, kind: Kind, scan: Scan, progress: dict[str, Any], last: Page, result: Ingested
) -> None:
    if kind in rest.READ_WHOLE and last.reply and last.reply.status != 304:
        visit.doubt_unlisted(connection, kind, {visit.ref(kind, key) for key in progress["seen"]})
    scans.update(
        connection,
        scan,
        position=None,
        watermark=_watermark(scan, progress),
        pulse=progress["pulse"],
        listed_at=progress.get("began_at", scan.listed_at),
        etag=None if result.rejected else last.etag,
        problem=None,
    )


def _watermark(scan: Scan, progress: dict[str, Any]) -> int | None:
    return max(scan.watermark or 0, progress["newest"]) or None
