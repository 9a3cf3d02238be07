"""Repositories, and the organisations that own them. A list holds those that are mirrored and within reach."""

from collections.abc import Sequence

from sqlalchemy import select, true

from service.db.tables.mirror import repositories as table
from service.mirror import repositories
from service.mirror.kinds import REPOSITORY
from service.mirror.reads import standing
from service.mirror.records import Ref
from service.mirror.repositories import Repository
from service.web.routes.api_v3 import paging, parameters
from service.web.routes.api_v3.account_shapes import DETAILS, Json, held
from service.web.routes.api_v3.call import Call
from service.web.routes.api_v3.refusals import not_mirrored
from service.web.routes.api_v3.routing import repository_route, route

_TYPES = {
    "all": true(),
    "public": table.c.private.is_(False),
    "private": table.c.private.is_(True),
    "forks": table.c.fork.is_(True),
    "sources": table.c.fork.is_(False),
}
_LISTING = "type sort direction"


@repository_route("")
def get_repository(call: Call) -> Json:
    ref = _ref(call.repository.id)
    return call.shapes.repository(ref) | held(call.shapes.rows[ref], *DETAILS)


@route("/orgs/<owner>")
def get_organization(call: Call, owner: str) -> Json:
    for ref in call.shapes.load([_ref(_within_reach(call, owner)[0].id)]):
        owner_id = call.shapes.rows[ref]["owner_id"]
        if (call.shapes.user(owner_id) or {}).get("type") == "Organization":
            return call.shapes.organization(owner_id)
    raise not_mirrored(f"organization {owner}")


@route("/orgs/<owner>/repos", takes=_LISTING)
def list_organization_repositories(call: Call, owner: str) -> list[Json]:
    return _page(call, _within_reach(call, owner), "created")


@route("/users/<owner>/repos", "/user/repos", takes=_LISTING)
def list_user_repositories(call: Call, owner: str | None = None) -> list[Json]:
    return _page(call, _within_reach(call, owner), "full_name")


@route("/installation/repositories")
def list_installation_repositories(call: Call) -> Json:
    found = _within_reach(call, None)
    return {"total_count": len(found), "repositories": _page(call, found, "full_name")}


def _ref(repository_id: int) -> Ref:
    return Ref(REPOSITORY, repository_id, repository_id)


def _within_reach(call: Call, owner: str | None) -> list[Repository]:
    readable = standing.readable(repositories.where(call.connection), call.access)
    found = [each for name, each in readable.items() if owner is None or name.startswith(f"{owner.lower()}/")]
    if owner is not None and not found:
        raise not_mirrored(f"account {owner}")
    call.draw_on(found, standing.Gaps([], set()))
    return found


def _page(call: Call, found: Sequence[Repository], default_sort: str) -> list[Json]:
    sort = parameters.choice("sort", *dict.fromkeys([default_sort, "created", "updated", "pushed", "full_name"]))
    names = {each.id: each.full_name.lower() for each in found}
    query = select(table.c.id).where(_TYPES[parameters.choice("type", *_TYPES)])
    if sort != "full_name":
        query = query.order_by(table.c[f"{sort}_at"].nulls_first(), table.c.id)
    ids = [each for each in call.connection.scalars(query) if each in names]
    if sort == "full_name":
        ids.sort(key=names.__getitem__)
    if parameters.descending(default=sort != "full_name"):
        ids.reverse()
    return [call.shapes.repository(ref) for ref in call.shapes.load(map(_ref, paging.sliced(call, ids)))]
