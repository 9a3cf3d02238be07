"""REST listings and lookups, one page at a time."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import quote

import httpx

from service import kinds
from service.db.types import iso
from service.github import paging
from service.github.faults import Refused, TooHeavy
from service.github.paging import Page, Position, Route, RouteFailed
from service.github.remote import Remote
from service.github.wire import Raw, to_time
from service.kinds import Fetch, Kind
from service.kinds.reader import Reader
from service.kinds.records import UNREADABLE_KEY, AllChildren, Item, Poison, Record, Ref
from service.sync.fetch.page import with_retries

_GONE = (301, 404, 410)


def by_time(remote: Remote, kind: Kind, floor: int | None, etag: list[str] | None = None) -> Route:
    """The rows updated since `floor`, oldest first."""
    return Route("by time", paging.size_of(remote, kind.name), partial(_walk, remote, kind, floor, etag))


def whole(remote: Remote, kind: Kind, etag: list[str] | None = None) -> Route:
    """A list that has no order by time and no `since`."""

    def read(position: Position, size: int) -> Page:
        page, rows = _at_offset(remote, kind, _list_path(kind), position, size, etag)
        page.items = _parse(remote, kind, rows)
        return page

    return Route("whole", paging.size_of(remote, kind.name), read)


def remainder(remote: Remote, kind: Kind) -> Route:
    """As `whole`, from where that gave up, and stepping over any item that GitHub cannot send."""
    route = whole(remote, kind)
    step_over = partial(_step_over, Ref(kind, remote.id, UNREADABLE_KEY), None, kind.rest.path)

    def resumed(position: Position) -> Position:
        return position if position.offset is not None else paging.first_route(position)

    return Route(
        "remainder",
        route.sizes,
        lambda position, size: route.read(resumed(position), size),
        lambda position, fault: step_over(resumed(position), fault),
    )


def read_thread(remote: Remote, kind: Kind, number: int) -> Page:
    """All of one thread's rows of this kind. The page is empty if the thread has gone."""
    try:
        return _read_children(remote, kind, number)
    except Refused as refusal:
        if refusal.status not in _GONE:
            raise
        return Page(None)


def last_updated_first(remote: Remote, kind: Kind, position: Position, size: int) -> tuple[Page, list[Raw]]:
    """Threads of a kind that GraphQL usually lists. They come unparsed, because this list leaves out fields."""
    path = f"{_list_path(kind)}&sort=updated&direction=desc"
    page, raws = _at_offset(remote, kind, path, position, size)
    return page, [raw for raw in raws if isinstance(raw, dict) and "number" in raw]


def read_with_children(remote: Remote, kind: Kind, number: int | str) -> Page:
    """One thread with the children that GraphQL would nest in it, for when GraphQL fails on it."""
    ref = Ref(kind, remote.id, int(number))

    def read() -> Page:
        page = _read_one(remote, kind, number)
        thread = next((item for item in page.items if isinstance(item, Record) and item.ref == ref), None)
        for child in kinds.children(kind, Fetch.WITH_PARENT) if thread else ():
            items = _read_children(remote, child, ref.key, thread.version if thread else None).items
            if not any(isinstance(item, AllChildren) for item in items):
                raise TooHeavy(next(item.error for item in items if isinstance(item, Poison)))
            page.items += items
        return page

    return _listed(read, ref, ref.key)


def look_up(remote: Remote, ref: Ref, number: int | None) -> Page:
    """One row by its key. Raises `Refused`."""
    return with_retries(partial(_read_one, remote, ref.kind, ref.key), ref, number, counted=False)


def look_up_listed(remote: Remote, kind: Kind, address: int | str) -> Page:
    """One item that another list has just named."""
    ref = Ref(kind, remote.id, int(address) if kind.rest.by_key else UNREADABLE_KEY)
    return _listed(partial(_read_one, remote, kind, address), ref, ref.key if kind.number else None)


def _listed(read: Callable[[], Page], ref: Ref, number: int | None) -> Page:
    """A listed item that GitHub then refuses is poison. If it has really gone, a later lookup will show that."""
    try:
        return with_retries(read, ref, number)
    except Refused as refusal:
        if refusal.status not in (*_GONE, 422):
            raise
        return Page(None, items=[Poison(ref, number, str(refusal))])


def _read_one(remote: Remote, kind: Kind, address: object) -> Page:
    reply, reader = remote.get(f"{kind.rest.path}/{quote(str(address), safe='')}"), Reader(remote.id)
    reader.read_or_reject(kind, reply.body)
    return Page(None, reply, reader.items)


def _walk(remote: Remote, kind: Kind, floor: int | None, etag: list[str] | None, position: Position, size: int) -> Page:
    """Page numbers are offsets, so a row that moves mid-walk would make us skip another.

    We always ask for page 1 of a later `since` instead, which also never meets a page cap. Only when a
    single second fills a page do we follow the link to the next.
    """
    since = position.since or floor
    path = _sized(_list_path(kind), size) + "&sort=updated&direction=asc" + (f"&since={iso(since)}" if since else "")
    if position.link and position.size <= size:
        path, size = position.link, position.size
    page, rows = _read(remote, kind, path, size, etag)
    page.items = _parse(remote, kind, rows)
    link = page.reply and page.reply.next_url
    if not link and len(rows) < size:
        return page
    # One second early, until this server has shown that `since` includes its own second.
    times = _times(rows)
    inclusive = position.inclusive or since in times[:1]
    resume = (times[-1] if times else 0) - (0 if inclusive else 1)
    if link and resume <= (since or 0):
        page.next = Position(since=since, inclusive=inclusive, size=size, link=link)
    elif resume > 0:
        page.next = Position(since=max(resume, (since or 0) + 1), inclusive=inclusive)
    return page


def _at_offset(
    remote: Remote, kind: Kind, path: str, position: Position, size: int, etag: list[str] | None = None
) -> tuple[Page, list[Any]]:
    """Follow GitHub's link while the size stays the same. Otherwise find a page that starts at the very same row."""
    offset = position.offset or 0
    if position.link and position.size == size:
        path = position.link
    else:
        size = next(each for each in range(size, 0, -1) if offset % each == 0)
        path = _sized(path, size) + (f"&page={offset // size + 1}" if offset else "")
    page, rows = _read(remote, kind, path, size, etag)
    if offset:
        page.etag = None  # It says nothing of the pages before.
    if link := _next_link(page, path, len(rows) == size):
        page.next = Position(link=link, size=size, offset=offset + len(rows))
    return page, rows


def _step_over(ref: Ref, number: int | None, path: str, position: Position, fault: TooHeavy) -> Page:
    offset = (position.offset or 0) + 1
    return Page(
        Position(offset=offset), items=[Poison(ref, number, f"Item {offset} of {path} cannot be read. {fault}")]
    )


def _read_children(remote: Remote, kind: Kind, number: int, version: int | None = None) -> Page:
    """One thread's whole list on one page, with one poison item for whatever GitHub failed to send."""
    unread, found = Ref.children(kind, remote.id, number), Page(None)
    path = kind.rest.in_thread.format(number)

    def read(position: Position, size: int) -> Page:
        page, rows = _at_offset(remote, kind, path, position, size)
        page.items = _parse(remote, kind, rows, number=number, version=version)
        return page

    route = Route(
        "thread", paging.size_of(remote, f"{kind} of a thread"), read, partial(_step_over, unread, number, path)
    )
    try:
        for page in paging.pages([route]):
            found.items += page.items
            found.reply = found.reply or page.reply
    except RouteFailed as failure:
        found.items.append(Poison(unread, number, str(failure)))
    failures = [item for item in found.items if isinstance(item, Poison) and item.ref == unread]
    for repeated in failures[1:]:
        found.items.remove(repeated)
    if not failures:
        found.items.append(AllChildren(unread, number))
    return found


def _list_path(kind: Kind) -> str:
    return f"{kind.rest.path}?{kind.rest.query}".removesuffix("?")


def _sized(path: str, size: int) -> str:
    path, _, query = path.partition("?")
    return f"{path}?per_page={size}" + (f"&{query}" if query else "")


def _parse(remote: Remote, kind: Kind, rows: list[Any], **context: Any) -> list[Item]:
    reader = Reader(remote.id)
    for raw in filter(None, rows):
        reader.read_or_reject(kind, raw, **context)
    return reader.items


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
        raise TooHeavy(f"GitHub's answer to {httpx.URL(path).path} is not a list.")
    # A 304 on a full page would say nothing of a next page that has appeared since.
    covers_list = reply.etag and not reply.next_url and len(reply.body) < size and "://" not in path
    return Page(None, reply, etag=[path, reply.etag or ""] if covers_list else None), reply.body


def _is_switched_off(remote: Remote, kind: Kind) -> bool:
    """A 410 has several causes, and its wording is not documented."""
    feature = (kind.parents or (kind,))[0]
    return (feature if feature.switch else kinds.ISSUE) in kinds.switched_off(remote.describe().body)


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
