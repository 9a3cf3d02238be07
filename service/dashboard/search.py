"""Search across issues, pull requests, discussions and releases."""

from collections.abc import Iterator
from typing import NamedTuple

from flask import render_template
from markupsafe import Markup

from service.current import current_access, current_context
from service.dashboard import scope
from service.dashboard.frame import argument, notices, search_text, skipped
from service.dashboard.routes import route
from service.errors import UsageError
from service.query import cards, repository_sets, search
from service.query.cards import Card
from service.query.search.syntax import Qualifier
from service.query.urls import post_anchor

RESULTS_PER_PAGE = 25

_TYPES = {"issue": "Issues", "pr": "Pull requests", "discussion": "Discussions", "release": "Releases"}
_SORTS = {
    "relevance": "Best match",
    "created": "Newest",
    "created-asc": "Oldest",
    "updated": "Last updated",
    "updated-asc": "Longest untouched",
    "comments": "Most comments",
    "reactions": "Most reactions",
}


class Result(NamedTuple):
    card: Card
    title: Markup
    passage: Markup
    anchor: str  # Of the comment or review that the passage is from. Empty if it is from the description.


class Found(NamedTuple):
    total: int
    results: list[Result]
    missing: list[str]


@route("/search")
def search_page() -> tuple[str, int]:
    text, of_type, sort = search_text(), argument("type", _TYPES), argument("sort", _SORTS)
    found, problem, typed_sort = None, None, None
    chosen = scope.choose()
    try:
        query = search.parse(text, all_kinds=True)
        typed_sort = query.sort
        if of_type:
            query.qualifiers.append(Qualifier("is", (of_type,)))
        if text:
            found = _find(query, chosen.typed, typed_sort or sort)
    except UsageError as error:
        problem = str(error)
    page = render_template(
        "search.html",
        text=text,
        scope=chosen,
        of_type=of_type,
        types=_TYPES,
        sort=sort,
        typed_sort=typed_sort,
        sorts=_SORTS,
        found=found,
        page_size=RESULTS_PER_PAGE,
        problem=problem,
    )
    return page, 422 if problem else 200


def _find(query: search.Query, repository: str, sort: str) -> Found:
    access, offset = current_access(), skipped(RESULTS_PER_PAGE)
    with current_context().db.read() as connection:
        named = repository_sets.matching(connection, repository)
        found = search.search(connection, access, query, named, sort=sort, limit=RESULTS_PER_PAGE, offset=offset)
        excerpts = search.excerpts(connection, query, found.hits)
        shown = cards.load(connection, [hit.ref for hit in found.hits if hit.ref in excerpts])
        gaps = search.gaps(connection, query, found)
    return Found(found.total, [_result(card, excerpts[card.ref]) for card in shown], notices(gaps))


def _result(card: Card, excerpt: search.Excerpt) -> Result:
    post = excerpt.post
    anchor = "" if post == card.ref else f"#{post_anchor(post.kind, post.key)}"
    title, passage = (Markup().join(_highlighted(each)) for each in (excerpt.title, excerpt.passage))
    return Result(card, title, passage, anchor)


def _highlighted(passage: search.Passage) -> Iterator[str]:
    """The pieces that are not `Markup` are users' text, which joining escapes."""
    done = 0
    for start, end in passage.spans:
        yield passage.text[done:start]
        yield Markup("<mark>{}</mark>").format(passage.text[start:end])
        done = end
    yield passage.text[done:]
