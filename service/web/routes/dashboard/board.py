"""The board, and the thread behind each card."""

from functools import partial

from flask import Blueprint, render_template
from sqlalchemy import Connection
from werkzeug.exceptions import NotFound

from service.errors import UsageError
from service.mirror import board, filing, repositories, search, thread
from service.mirror.board import Filters, Lane
from service.mirror.kinds import DISCUSSION, ISSUE, PULL_REQUEST
from service.web.auth import current_context
from service.web.routes.dashboard import markdown
from service.web.routes.dashboard.frame import ID, PAGE_SIZE, argument, skipped
from service.web.routes.dashboard.repositories import visible
from service.web.routes.dashboard.sessions import access

CARDS_PER_LANE = 12
MOST_SEARCH_HITS = 300

_TYPES = {kind.name: kind for kind in (ISSUE, PULL_REQUEST)}
_GITHUB_PATHS = {ISSUE: "issues", PULL_REQUEST: "pull", DISCUSSION: "discussions"}


def add_routes(dashboard: Blueprint) -> None:
    dashboard.get("/board")(board_page)
    dashboard.get(f"/board/<{ID}:repository_id>/<{ID}:number>")(thread_page)


def board_page() -> tuple[str, int]:
    typed = {name: argument(name) for name in ("q", "repository", "label", "author", "assignee")}
    typed["type"] = argument("type", _TYPES)
    lane = Lane(chosen) if (chosen := argument("lane", list(Lane))) else None
    problem = None
    with current_context().db.read() as connection:
        names = [each.full_name for each in visible(connection)]
        try:
            filters = _filters(connection, typed)
        except UsageError as error:
            filters, problem = Filters(among=[]), str(error)
        size, skip = (PAGE_SIZE, skipped()) if lane else (CARDS_PER_LANE, 0)
        columns = board.columns(connection, filters, size=size, skip=skip, only=lane)
    page = render_template(
        "board.html",
        columns=columns,
        total=sum(column.total for column in columns.values()),
        lane=lane,
        typed=typed,
        filtered=any(typed.values()),
        capped=MOST_SEARCH_HITS if len(filters.among or ()) == MOST_SEARCH_HITS else None,
        names=names,
        problem=problem,
    )
    return page, 422 if problem else 200


def _filters(connection: Connection, typed: dict[str, str]) -> Filters:
    name = typed["repository"]
    limited = access().patterns is not None and not typed["q"]  # A search applies the token's limits itself.
    filters = Filters(
        repository_ids=[each.id for each in visible(connection, name)] if name or limited else None,
        kinds=[_TYPES[typed["type"]]] if typed["type"] else list(_TYPES.values()),
        label=typed["label"],
        author=typed["author"].removeprefix("@"),
        assignee=typed["assignee"].removeprefix("@"),
    )
    if not typed["q"]:
        return filters
    found = search.matching(connection, access(), search.parse(typed["q"]), filters.kinds)
    return board.narrowed(connection, filters, found, most=MOST_SEARCH_HITS)


def thread_page(repository_id: int, number: int) -> str:
    context = current_context()
    missing = NotFound("The mirror holds no such thread. It may have been deleted, or be closed to your token.")
    with context.db.read() as connection:
        repository = repositories.by_id(connection, repository_id)
        if repository is None or not access().allows(repository.full_name):
            raise missing
        if (found := thread.load(connection, repository_id, number, size=PAGE_SIZE, skip=skipped())) is None:
            raise missing
        filed = filing.filing_of(connection, found.kind, repository_id, number)
    github_url = f"{context.settings.github_web_url}/{repository.full_name}/{_GITHUB_PATHS[found.kind]}/{number}"
    return render_template(
        "thread.html",
        thread=found,
        repository=repository,
        filed=filed,
        github_url=github_url,
        markdown=partial(markdown.render, base_url=github_url),
    )
