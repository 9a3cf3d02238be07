"""A thread's posts and events, as the items of one list."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from service.api.mcp.answers import Json, present, untrusted
from service.api.mcp.call import Call
from service.kinds import ISSUE, ISSUE_EVENT, PULL_REQUEST, REVIEW, REVIEW_COMMENT
from service.kinds.issue_event import REFERENCES
from service.kinds.records import Ref
from service.query import cards, conversation, history, hunks, large_pages, links, review_threads
from service.query.conversation import Entry, Post, PostKey
from service.query.thread import Thread
from service.query.urls import post_anchor
from service.store.merge import Row

#: A post, or an event.
Step = Entry | Ref

_STEPS_AT_ONCE = 60
#: GitHub's own page does not show these either.
_UNSHOWN_EVENTS = ("mentioned", "subscribed", "unsubscribed")
_EVENT_TEXTS = ("rename_from", "rename_to", "base_ref_from", "base_ref_to", "milestone_title", "dismissal_message")
_SHA_CHARACTERS = 12


class Timeline:
    def __init__(self, call: Call, thread: Thread) -> None:
        self._call, self._thread, self._url = call, thread, call.thread_url(thread)
        self.steps = list(self._merged())
        found = review_threads.of_pull(call.connection, *thread.ref[1:]) if thread.kind is PULL_REQUEST else ()
        self._resolved = {each.first_comment_id: each.resolved for each in found}

    def items(self, start: int, since: datetime | None) -> Iterator[tuple[int, Json]]:
        """Each with its position. A few are loaded at a time, since it is their size that decides how many fit."""
        for begin in range(start, len(self.steps), _STEPS_AT_ONCE):
            steps = self.steps[begin : begin + _STEPS_AT_ONCE]
            loaded: dict[object, Json] = dict(self._posts([each for each in steps if isinstance(each, Entry)]))
            loaded.update(self._events([each for each in steps if isinstance(each, Ref)]))
            for position, step in enumerate(steps, begin):
                item = loaded.get(step.key if isinstance(step, Entry) else step)
                if item and not (since and item.get("at") and datetime.fromisoformat(item["at"]) < since):
                    yield position, item

    def _merged(self) -> Iterator[Step]:
        """The posts as GitHub's page nests them, each after the events that came before it."""
        top = {entry.key for entry in self._thread.outline if entry.parent is None}
        before: dict[PostKey, list[Ref]] = {}
        events: list[Ref] = []
        for ref in history.timeline(self._call.mirror, self._thread.ref):
            if ref.kind is ISSUE_EVENT:
                events.append(ref)
            elif (key := PostKey(ref.kind, ref.key)) in top:
                before[key], events = events, []
        for entry in self._thread.outline:
            yield from (*before.get(entry.key, ()), entry)
        yield from events

    def _posts(self, entries: Sequence[Entry]) -> Iterator[tuple[PostKey, Json]]:
        connection, repository_id = self._call.connection, self._thread.repository.id
        large_pages.expect_rows(connection, (Ref(key.kind, repository_id, key.id) for key, _ in entries))
        for top in conversation.posts(connection, repository_id, entries):
            yield from ((post.key, self._post(post)) for post in top.walk())

    def _post(self, post: Post) -> Json:
        kind, row = post.key.kind, post.row
        shown = present(
            type="reply" if post.is_reply else kind.name if kind in (REVIEW, REVIEW_COMMENT) else "comment",
            author=row.login,
            at=row.submitted_at if kind is REVIEW else row.created_at,
            url=f"{self._url}#{post_anchor(*post.key)}",
            state=kind is REVIEW and row.state,
            reply_to=post.is_reply and post.parent and f"#{post_anchor(*post.parent)}",
            reactions=reactions(row._mapping.get("reactions")),
        )
        if kind is not REVIEW_COMMENT or post.is_reply:
            return shown | untrusted(body=row.body)
        state = {True: "resolved", False: "unresolved", None: None}[self._resolved.get(post.key.id)]
        shown |= present(state=state, line=row.line or row.original_line, outdated=post.is_outdated)
        return shown | untrusted(path=row.path, code="\n".join(hunks.excerpt(post).lines), body=row.body)

    def _events(self, refs: Sequence[Ref]) -> Iterator[tuple[Ref, Json]]:
        mirror = self._call.mirror
        rows = {ref: mirror.rows[ref] for ref in mirror.load(refs) if mirror.rows[ref]["event"] not in _UNSHOWN_EVENTS}
        links.admit(mirror, filter(None, (row["source_repository_id"] for row in rows.values())))
        places = {_source(row) for row in rows.values() if row["source_repository_id"] in mirror.admitted}
        candidates = [Ref(kind, *place) for place in places if place[1] for kind in (ISSUE, PULL_REQUEST)]
        titles = {card.ref[1:]: card.row.title for card in cards.load(mirror.connection, candidates)}
        return ((ref, self._event(row, titles.get(_source(row)))) for ref, row in rows.items())

    def _event(self, row: Row, source_title: str | None) -> Json:
        mirror = self._call.mirror
        # `history.timeline` has a reference only if the caller may know its source. It does not check other events.
        public_name = row["source_repository_name"] if row["event"] in REFERENCES else None
        source = mirror.admitted.get(row["source_repository_id"], public_name)
        people = {"actor": "actor_id", "assignee": "assignee_id", "reviewer": "requested_reviewer_id"}
        shown = present(
            type=row["event"],
            **{name: mirror.users.get(row[column], {}).get("login") for name, column in people.items()},
            at=row["created_at"],
            reason=row["state_reason"] or row["lock_reason"],
            source=source and (f"{source}#{row['source_number']}" if row["source_number"] else source),
            commit=short_sha(row["commit_id"]),
        )
        team, texts = (row["requested_team"] or {}).get("slug"), {name: row[name] for name in _EVENT_TEXTS}
        return shown | untrusted(label=row["label_name"], team=team, source_title=source_title, **texts)


def step_name(step: Step) -> str:
    """What a cursor calls it."""
    return post_anchor(*step.key) if isinstance(step, Entry) else str(step.parts[-1])


def reactions(counts: Json | None) -> Json:
    return {name: count for name, count in (counts or {}).items() if count and name != "total_count"}


def short_sha(sha: str | None) -> str | None:
    return sha and sha[:_SHA_CHARACTERS]


def _source(event: Row) -> tuple[int, int]:
    return event["source_repository_id"], event["source_number"]
