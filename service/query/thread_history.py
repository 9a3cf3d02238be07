"""A thread's events, resolved review threads and links, as one reader may see them beside its posts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Row, func

from service.db.types import Epoch
from service.kinds import ISSUE_EVENT, ISSUE_LINK, REVIEW_THREAD, Kind
from service.kinds.issue_event import REFERENCES
from service.kinds.records import Ref
from service.kinds.tables import issue_events, review_threads
from service.query import conversation, history, links, main_events
from service.query.completeness import Gaps
from service.query.conversation import Post
from service.query.main_events import EVENTS, RESOLVED, Words
from service.query.mirror import Mirror
from service.query.thread import Thread

MOST_EVENTS = 250  # On one page.

_CAPTIONS = {
    "closes": "Closes",
    "closed_by_pull_requests": "Linked pull requests",
    "parent": "Parent",
    "sub_issues": "Sub-issues",
    "blocked_by": "Blocked by",
    "blocking": "Blocking",
}


class Other(NamedTuple):
    """The far side of a link or an event."""

    name: str  # `#12`, or `owner/repo#12`.
    full_name: str
    number: int
    kind: Kind | None = None  # None: it is in a public repository that is not mirrored.
    title: str | None = None
    state: str | None = None


class Event(NamedTuple):
    row: Row[Any]
    words: list[Words]
    other: Other | None


@dataclass(frozen=True)
class History:
    events: list[Event] = field(default_factory=list)
    left_out: int = 0  # This page's events past `MOST_EVENTS`.
    resolved: dict[int, str | None] = field(default_factory=dict)  # By review comment id: who resolved its thread.
    links: dict[str, list[Other]] = field(default_factory=dict)  # By caption.
    gaps: Gaps = field(default_factory=lambda: Gaps([], set()))

    def among(self, posts: Sequence[Post]) -> Iterator[Post | list[Event]]:
        """The posts, and between them each run of events. An event comes after a post of the same second."""
        rest = self.events
        for post in posts:
            at = None if post.parent else post.written_at
            if before := [each for each in rest if at and each.row.created_at < at]:
                yield before
                rest = rest[len(before) :]
            yield post
        if rest:
            yield rest


def load(mirror: Mirror, thread: Thread, *, size: int, skip: int) -> History:
    """For the page that has `size` of its posts, after `skip` of them."""
    if thread.kind not in ISSUE_EVENT.parents or not mirror.admit(thread.repository):
        return History()
    events, left_out = _events(mirror, thread, _start(mirror, thread, skip), _start(mirror, thread, skip + size), skip)
    resolved = RESOLVED.where(
        review_threads.c.repository_id == thread.repository.id, review_threads.c.pull_number == thread.row.number
    )
    linked = links.of_thread(mirror, thread.ref)
    return History(
        events,
        left_out,
        {row.comment_id: row.login for row in mirror.connection.execute(resolved)},
        {_CAPTIONS[name]: [_other(mirror, thread, each) for each in refs] for name, refs in linked.items() if refs},
        history.gaps(mirror, thread.ref, ISSUE_EVENT, REVIEW_THREAD, ISSUE_LINK),
    )


def _start(mirror: Mirror, thread: Thread, skip: int) -> datetime | None:
    """When the first post was written, of those after `skip` that are under no other. None if there is none."""
    first = next((entry for entry in thread.outline[skip:] if entry.parent is None), None)
    return first and conversation.written_at(mirror.connection, thread.repository.id, first.key)


def _events(
    mirror: Mirror, thread: Thread, start: datetime | None, end: datetime | None, skip: int
) -> tuple[list[Event], int]:
    """A page has the events from its first post up to the next page's. The first page has the earlier ones too."""
    if skip and start is None:
        return [], 0
    c = issue_events.c
    query = EVENTS.where(c.repository_id == thread.repository.id, c.issue_number == thread.row.number)
    at = Epoch(c.created_at)
    query = query.where(history.shown(mirror), *([at >= int(start.timestamp())] if skip and start else []))
    query = query.where(at < int(end.timestamp())) if end else query
    rows = mirror.connection.execute(query.add_columns(func.count().over().label("total")).limit(MOST_EVENTS)).all()
    held = links.threads_at(
        mirror, {(row.source_repository_id, row.source_number) for row in rows if row.source_number}
    )
    events = []
    for row in rows:
        other, home, number = None, row.source_repository_name, row.source_number
        if found := held.get((row.source_repository_id, number)):
            other = _other(mirror, thread, found)
        elif row.event in REFERENCES and home and row.source_repository_id not in mirror.admitted:
            other = Other(f"{home}#{number}", home, number)
        if words := main_events.sentence(row._mapping, other.name if other else None):
            events.append(Event(row, words, other))
    return events, rows[0].total - len(rows) if rows else 0


def _other(mirror: Mirror, thread: Thread, ref: Ref) -> Other:
    full_name, row = mirror.admitted[ref.repository_id], mirror.rows[ref]
    name = f"{'' if ref.repository_id == thread.repository.id else full_name}#{ref.key}"
    return Other(name, full_name, row["number"], ref.kind, row["title"], ref.kind.state(row))
