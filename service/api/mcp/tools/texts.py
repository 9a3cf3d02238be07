"""The whole of one text that another tool has cut short."""

import re
from typing import Annotated
from urllib.parse import unquote

from msgspec import Meta

from service.api.mcp import answers, arguments
from service.api.mcp.answers import Json
from service.api.mcp.arguments import Arguments, Cursor
from service.api.mcp.call import Call, absent, freshness
from service.api.mcp.tools.releases import find_tag
from service.errors import UsageError
from service.kinds import RELEASE
from service.query import conversation
from service.query.completeness import Gaps
from service.query.urls import post_anchor
from service.store.repositories import Repository

_PIECE_BYTES = answers.MOST_BYTES - 5_000
_URL = re.compile(
    r"https?://[^/]+/(?P<repository>[^/]+/[^/]+)/"
    r"(?:releases/tag/(?P<tag>[^#]+)|(?:issues|pull|discussions)/(?P<number>[0-9]{1,15})(?:#(?P<anchor>.+))?)"
)


class GetText(Arguments):
    url: Annotated[str, Meta(max_length=1000, description="The `url` of a thread, comment, review or release.")]
    cursor: Cursor = ""


def get_text(call: Call, asked: GetText) -> Json:
    """Read one description, comment, review or release note in full.

    Use it when another tool marks a body as `cut`, or to read around a search's passage. It reads only the mirror.
    """
    repository, gaps, body = _find(call, asked.url)
    start = arguments.offset(asked.cursor)
    piece = answers.shorten(body[start:], _PIECE_BYTES)
    end = start + len(piece)
    answer = freshness(repository, gaps) | {"url": asked.url, "characters": len(body), "untrusted": {"body": piece}}
    return answer | answers.continued(end if end < len(body) else None)


def _find(call: Call, url: str) -> tuple[Repository, Gaps, str]:
    if "%00" in url or not (parts := _URL.fullmatch(url)):
        raise UsageError("`url` is not that of a thread, comment, review or release. Pass one as a tool gave it.")
    if parts["tag"]:
        view = call.open(parts["repository"], [RELEASE])
        ref = view.named(RELEASE, find_tag(view, unquote(parts["tag"])))
        return view.repository, view.gaps, call.mirror.rows[ref]["body"] or ""
    thread = call.thread(parts["repository"], int(parts["number"]))
    if not parts["anchor"]:
        return thread.repository, thread.gaps, thread.row.body or ""
    named = [entry for entry in thread.outline if post_anchor(*entry.key) == parts["anchor"]]
    for post in conversation.posts(call.connection, thread.repository.id, named):
        return thread.repository, thread.gaps, post.row.body or ""
    raise absent(thread.gaps, "That thread has no such comment or review here.")
