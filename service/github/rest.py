"""REST listings and lookups, one page at a time."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import httpx

from service.db.types import iso
from service.github.client import PAGE_SIZE
from service.github.faults import Refused, TooHeavy
from service.github.page import Page, Position, halved, patiently, resized
from service.github.remote import Remote, switched_off
from service.github.shapes import Reader
from service.mirror import kinds
from service.mirror.kinds import Kind
from service.mirror.records import Ref, to_time

SMALLEST_PAGE = 6

_PATHS = {
    kinds.ISSUE: "issues",
    kinds.ISSUE_COMMENT: "issues/comments",
    kinds.REVIEW_COMMENT: "pulls/comments",
    kinds.LABEL: "labels",
    kinds.MILESTONE: "milestones",
    kinds.RELEASE: "releases",
}
_THREAD_PATHS = {kinds.ISSUE_COMMENT: "issues/{}/comments", kinds.REVIEW_COMMENT: "pulls/{}/comments"}

WALKED = (kinds.ISSUE, kinds.ISSUE_COMMENT, kinds.REVIEW_COMMENT)  # These can be listed from a time onward.
READ_WHOLE = (kinds.LABEL, kinds.MILESTONE, kinds.RELEASE)


def walk(remote: Remote, kind: Kind, floor: int | None, position: Position, etag: list[str] | None = None) -> Page:
    """The next page of rows updated since `floor`, oldest first.

    Page numbers are offsets, so a row that moves mid-walk would make us skip another. We always ask for
    page 1 of a later `since` instead, which also never meets a page cap. Only when a single second
    fills a page do we follow the link to the next.
    """
    since, size = position.get("since", floor), position.get("size", PAGE_SIZE)
    path = _list_path(kind, size) + "&sort=updated&direction=asc" + (f"&since={iso(since)}" if since else "")
    try:
        page, rows = _read(remote, kind, position.get("link") or path, size, etag)
    except TooHeavy:
        if size <= SMALLEST_PAGE:
            raise
        return halved({"since": since}, size)
    link = page.reply and page.reply.next_url
    if not link and len(rows) < size:
        return page
    # One second early, until this server has shown that `since` includes its own second.
    times = _times(rows)
    inclusive = position.get("inclusive") or since in times[:1]
    resume = (times[-1] if times else 0) - (0 if inclusive else 1)
    if link and resume <= (since or 0):
        page.next = {"since": since, "inclusive": inclusive, "size": size, "link": link}
    elif resume > 0:
        page.next = {"since": max(resume, (since or 0) + 1), "inclusive": inclusive, **resized(position, PAGE_SIZE)}
    return page


def read_whole(remote: Remote, kind: Kind, position: Position, etag: list[str] | None = None) -> Page:
    """The next page of a list that has no order by time and no `since`."""
    size = position.get("size", PAGE_SIZE)
    path = position.get("link") or _list_path(kind, size)
    try:
        page, rows = _read(remote, kind, path, size, etag)
    except TooHeavy:
        if size <= SMALLEST_PAGE:
            raise
        return halved({}, size)
    if link := _next_link(page, path, len(rows) == size):
        page.next = {"link": link, "size": size}
    return page


def read_all(remote: Remote, kind: Kind) -> Iterator[Page]:
    """Every page of such a list, for a caller that need not resume."""
    page = Page({})
    while page.next is not None:
        yield (page := read_whole(remote, kind, page.next))


def read_thread(remote: Remote, kind: Kind, number: int) -> Page:
    """All of one issue's or pull request's comments."""
    path: str | None = f"{_THREAD_PATHS[kind].format(number)}?per_page={PAGE_SIZE}"
    whole = Page(None, whole_threads=[(kind, number)])
    while path:
        page, rows = _read(remote, kind, path, PAGE_SIZE, None)
        whole.items += page.items
        whole.reply = whole.reply or page.reply
        path = _next_link(page, path, len(rows) == PAGE_SIZE)
    return whole


def look_up(remote: Remote, ref: Ref, number: int | None) -> Page:
    """One issue, comment or release. Raises `Refused`."""

    def read() -> Page:
        reply, reader = remote.get(f"{_PATHS[ref.kind]}/{ref.key}"), Reader(remote.id)
        reader.read_or_reject(ref.kind, reply.body)
        return Page(None, reply, reader.items)

    return patiently(read, ref, number, counted=False)


def _list_path(kind: Kind, size: int) -> str:
    return f"{_PATHS[kind]}?per_page={size}" + ("&state=all" if kind in (kinds.ISSUE, kinds.MILESTONE) else "")


def _read(remote: Remote, kind: Kind, path: str, size: int, etag: list[str] | None) -> tuple[Page, list[Any]]:
    try:
        reply = remote.get(path, etag=etag[1] if etag and etag[0] == path else None)
    except Refused as refusal:
        if refusal.status == 410 and ("disabled" in refusal.message.lower() or _is_switched_off(remote, kind)):
            return Page(None), []
        raise
    if reply.status == 304:
        return Page(None, reply, etag=etag), []
    if not isinstance(reply.body, list):
        raise TooHeavy(f"GitHub's answer to {_PATHS[kind]} is not a list.")
    reader = Reader(remote.id)
    for raw in filter(None, reply.body):
        reader.read_or_reject(kind, raw)
    # A 304 on a full page would say nothing of a next page that has appeared since.
    vouches = reply.etag and not reply.next_url and len(reply.body) < size and "://" not in path
    return Page(None, reply, reader.items, etag=[path, reply.etag or ""] if vouches else None), reply.body


def _is_switched_off(remote: Remote, kind: Kind) -> bool:
    """A 410 has several causes, and its wording is not documented."""
    feature = kinds.PULL_REQUEST if kind is kinds.REVIEW_COMMENT else kinds.ISSUE
    return feature in switched_off(remote.describe().body)


def _next_link(page: Page, path: str, full: bool) -> str | None:
    """At a page cap GitHub may just leave the link out. Asking for one more page tells that from the end."""
    link = page.reply and page.reply.next_url
    if link or not full:
        return link or None
    url = httpx.URL(path)
    return str(url.copy_set_param("page", int(url.params.get("page", 1)) + 1))


def _times(rows: list[Any]) -> list[int]:
    times = []
    for raw in rows:
        with suppress(KeyError, TypeError, ValueError):
            times.append(int(to_time(raw["updated_at"]).timestamp()))
    return times
