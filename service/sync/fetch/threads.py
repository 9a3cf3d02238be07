"""Kinds of thread that are listed over GraphQL, each with the children that are nested in its node.

They cannot be filtered by time, so a listing runs newest first and stops at the floor.
"""

from contextlib import suppress
from functools import partial
from typing import Any

from service.github import graphql, paging
from service.github.answers import reading_graphql
from service.github.client import PAGE_SIZE, Reply
from service.github.faults import TooHeavy
from service.github.graphql import is_whole, nodes
from service.github.paging import Page, Position, Route
from service.github.remote import Remote
from service.github.wire import Raw, to_time
from service.kinds import Fetch, Kind
from service.kinds.reader import FindIds, NodeReader
from service.kinds.records import AllChildren, Poison, Record, Ref, Removal
from service.sync.fetch import continuations, queries, rest
from service.sync.fetch.page import with_retries
from service.sync.fetch.queries import Nested

DELTA_PAGE_SIZE = 25


class Threads:
    def __init__(self, remote: Remote, find_ids: FindIds) -> None:
        self.remote = remote
        self.find_ids = find_ids
        self._ahead: dict[tuple[str, int, str | None], tuple[Reply, Raw]] = {}  # By selection, size and cursor.

    def newest_first(self, kind: Kind, floor: int | None) -> Route:
        name, full_size = (kind.name, PAGE_SIZE) if floor is None else (f"{kind} changes", DELTA_PAGE_SIZE)
        sizes = paging.size_of(self.remote, name, full_size)
        return Route("newest first", sizes, partial(self._walk, kind, floor), partial(self._step_over, kind, floor))

    def look_up(self, kind: Kind, numbers: list[int]) -> list[Page]:
        """Whole threads by number. One that GitHub cannot find is on no page; one that it fails on is poison."""
        if len(numbers) == 1:
            page = with_retries(
                lambda: self._by_number(kind, numbers), Ref(kind, self.remote.id, numbers[0]), numbers[0]
            )
            return [page if page.reply else self._by_rest(kind, numbers[0], page)]
        if len(numbers) <= DELTA_PAGE_SIZE:
            with suppress(TooHeavy):
                return [self._by_number(kind, numbers)] if numbers else []
        middle = len(numbers) // 2
        return self.look_up(kind, numbers[:middle]) + self.look_up(kind, numbers[middle:])

    @reading_graphql()
    def _walk(self, kind: Kind, floor: int | None, position: Position, size: int) -> Page:
        costly = floor is not None
        selection, ahead, self._ahead = queries.thread(kind, costly=costly), self._ahead, {}
        reply, repository = ahead.get((selection, size, position.after)) or graphql.fetch_repository(
            self.remote, queries.newest_first(kind, "UPDATED_AT", selection), first=size, after=position.after
        )
        listed = list(nodes(repository, "page"))
        recent = [node for node in listed if not is_older(node.get("updatedAt"), floor)]
        onward = _onward(position, repository, size, wanted=len(recent) == len(listed))
        if onward:
            self._read_ahead(kind, recent, costly, size, onward.after)
        page = self._read(kind, reply, recent, costly)
        page.next = onward
        return page

    def _read_ahead(self, kind: Kind, threads: list[Raw], costly: bool, size: int, after: str | None) -> None:
        """If these threads need a query for more children, let it bring the next page too.

        Not if the children have replies, which would make that query too heavy.
        """
        batch = _unfinished(kind, threads, costly)
        if not batch or any(each.replies for each in queries.nested(kind, Fetch.WITH_PARENT)):
            return
        selection, variables = queries.thread(kind, costly=costly), continuations.variables(batch)
        query = queries.newest_first(kind, "UPDATED_AT", selection, [each for _, each in batch])
        with suppress(TooHeavy):  # Then each is asked for on its own, which shows whose fault it is.
            reply, repository = graphql.fetch_repository(self.remote, query, first=size, after=after, **variables)
            continuations.absorb(batch, reply.body["data"])
            self._ahead = {(selection, size, after): (reply, repository)}

    @reading_graphql()
    def _by_number(self, kind: Kind, numbers: list[int]) -> Page:
        reply, repository = graphql.fetch_repository(self.remote, queries.by_number(kind, numbers))
        return self._read(kind, reply, [node for n in numbers if (node := repository[f"n{n}"])], True)

    @reading_graphql()
    def _step_over(self, kind: Kind, floor: int | None, position: Position, fault: TooHeavy) -> Page:
        """One node spoils any page that it is on. Learn its number, get it some other way or park it, and go on."""
        query = queries.newest_first(kind, "UPDATED_AT", "number updatedAt")
        reply, repository = graphql.fetch_repository(self.remote, query, first=1, after=position.after)
        page = Page(None, reply)
        if node := next(nodes(repository, "page"), None):
            if is_older(node["updatedAt"], floor):
                return page
            page.items.append(Poison(Ref(kind, self.remote.id, node["number"]), node["number"], str(fault)))
            page = self._by_rest(kind, node["number"], page)
        page.next = _onward(position, repository, 1, wanted=True)
        return page

    def _by_rest(self, kind: Kind, number: int, failed: Page) -> Page:
        """A thread that GraphQL fails on, from REST if that has its kind. Otherwise `failed`."""
        page = rest.read_with_children(self.remote, kind, number) if kind.rest.path else failed
        return page if page.reply else failed

    def _read(self, kind: Kind, reply: Reply, threads: list[Raw], costly: bool) -> Page:
        continuations.finish(self.remote, _unfinished(kind, threads, costly))
        reader = NodeReader(self.remote.id, self.find_ids)
        for node in threads:
            if thread := reader.read_or_reject(kind, node):
                for nested in queries.nested(kind, Fetch.WITH_PARENT):
                    _read_children(reader, thread, node, nested)
                    if is_whole(node, nested.declared.name):
                        ref = Ref.children(nested.kind, self.remote.id, thread.ref.key)
                        reader.items.append(AllChildren(ref, thread.ref.key))
        return Page(None, reply, reader.items)


def _unfinished(kind: Kind, threads: list[Raw], costly: bool) -> continuations.Unfinished:
    connections = queries.nested(kind, Fetch.WITH_PARENT, costly=costly)
    return [pair for nested in connections for pair in continuations.unfinished(threads, nested)]


def _read_children(reader: NodeReader, thread: Record, parent: Raw, nested: Nested, given: Raw | None = None) -> None:
    kind, replies = nested.kind, nested.declared.replies
    for node in nodes(parent, nested.declared.name):
        if node.get(kind.graphql.deleted):
            reader.items.append(Removal(Ref(kind, reader.repository_id, reader.key(kind, node)), thread.number))
        else:
            fields = {replies[1]: None} if replies else given
            reader.read_or_reject(kind, node, number=thread.number, version=thread.version, given=fields)
        if replies and nested.replies:
            _read_children(reader, thread, node, nested.replies, {replies[1]: reader.key(kind, node)})


def _onward(position: Position, repository: Raw, size: int, *, wanted: bool) -> Position | None:
    """Where to read next. If cursors are offsets, a deletion has slid a row back past ours, so step back."""
    after, total = position.after, (repository["page"] or {}).get("totalCount", 0)
    if after and (lost := position.total - total) > 0:
        earlier, rows = position.back
        return Position(after=earlier if lost <= rows else None, total=total)
    cursor = graphql.next_cursor(repository, "page", after) if wanted else None
    return Position(after=cursor, total=total, back=(after, size)) if cursor else None


def is_older(updated_at: Any, floor: int | None) -> bool:
    with suppress(TypeError, ValueError):
        return floor is not None and to_time(updated_at).timestamp() < floor
    return False
