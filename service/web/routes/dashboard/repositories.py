"""Each repository's standing, and the buttons that act on one."""

import secrets
from collections import Counter

from flask import Blueprint, flash, redirect, render_template, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import Connection, select
from werkzeug.exceptions import NotFound

from service.db.tables.mirror import repositories as table
from service.mirror import repositories
from service.mirror.repositories import Repository, State
from service.ops import progress, requests, vitals
from service.sync import DISCOVER
from service.web.auth import current_context
from service.web.routes.dashboard.frame import ID, PAGE_SIZE, argument, go_back, skipped
from service.web.routes.dashboard.sessions import access
from service.work import tasks

_REQUESTS: dict[str, dict[str, object]] = {
    "sync": {"kind": "sync"},
    "verify": {"kind": "verify"},
    "repair": {"kind": "verify", "repair": True},
}


def add_routes(dashboard: Blueprint) -> None:
    dashboard.get("/repositories")(repositories_page)
    dashboard.post(f"/repositories/<{ID}:repository_id>/enable")(enable)
    dashboard.post(f"/repositories/<{ID}:repository_id>/disable")(disable)
    dashboard.post(f"/repositories/<{ID}:repository_id>/<any({','.join(_REQUESTS)}):what>")(ask)


def names(connection: Connection) -> dict[int, str]:
    """Of those that the reader may see, by id. Far cheaper than their whole rows."""
    allows, rows = access().allows, connection.execute(select(table.c.id, table.c.full_name)).all()
    return {repository_id: full_name for repository_id, full_name in rows if allows(full_name)}


def named(known: dict[int, str], typed: str) -> dict[int, str]:
    """Those that match a name or a pattern, if one is typed. The owner is optional."""
    pattern = typed if "/" in typed else f"*/{typed}"
    return {key: name for key, name in known.items() if not typed or repositories.matches(name, [pattern])}


def repositories_page() -> str:
    context, name, state, skip = current_context(), argument("name"), argument("state", list(State)), skipped()
    with context.db.read() as connection:
        everything = access().visible(connection)
        matching = [each for each in everything if name.lower() in each.full_name.lower()]
        chosen = [each for each in matching if state in ("", each.mirror_state)]
        shown = chosen[skip : skip + PAGE_SIZE]
        return render_template(
            "repositories.html",
            total=len(everything),
            states=Counter(each.mirror_state for each in matching),
            rows=vitals.measure_repositories(context, connection, shown),
            progress=progress.by_repository(connection, shown),
            more=len(chosen) > skip + PAGE_SIZE,
            name=name,
            state=state,
        )


def enable(repository_id: int) -> ResponseReturnValue:
    repository = _find(repository_id)
    with current_context().db.write() as connection:
        if repositories.enable(connection, [repository_id]):
            tasks.ask(connection, DISCOVER, hurry=True)
    flash(f"{repository.full_name} is enabled. A sweep is catching it up.")
    return go_back("/repositories")


def disable(repository_id: int) -> ResponseReturnValue:
    repository = _find(repository_id)
    with current_context().db.write() as connection:
        repositories.disable(connection, [repository_id])
    flash(f"{repository.full_name} is disabled. Its rows stay until `gapless repos purge` removes them.")
    return go_back("/repositories")


def ask(repository_id: int, what: str) -> ResponseReturnValue:
    body = {"id": f"dashboard-{secrets.token_hex(6)}", "repository": _find(repository_id).full_name}
    request, _ = requests.submit(current_context(), access(), body | _REQUESTS[what])
    return redirect(url_for(".request_page", request_id=request.id), 303)


def _find(repository_id: int) -> Repository:
    with current_context().db.read() as connection:
        repository = repositories.by_id(connection, repository_id)
    if repository is None or not access().allows(repository.full_name):
        raise NotFound("There is no such repository.")
    return repository
