"""Releases, labels and milestones."""

from collections.abc import Iterator

from service.api.rest import paging, parameters
from service.api.rest.account_shapes import Json
from service.api.rest.call import Call
from service.api.rest.routing import repository_route
from service.kinds import ISSUE, LABEL, MILESTONE, PULL_REQUEST, RELEASE
from service.query import lists
from service.query.lists import Order

#: A milestone's counts come from the rows that we hold.
_COUNTED = (MILESTONE, ISSUE, PULL_REQUEST)


@repository_route("/releases", RELEASE, takes="after")
def list_releases(call: Call) -> Iterator[Json]:
    """A release can have 1,000 assets, which makes a page of over 100 MB."""
    return map(call.shapes.of, call.mirror.load_as_needed(paging.refs_on_page(call, lists.releases(call.view))))


@repository_route("/releases/latest", RELEASE)
def get_latest_release(call: Call) -> Json:
    call.headers["X-Gapless-Note"] = "The newest full release by created_at; a maintainer's own pick is not mirrored."
    return call.shapes.of(lists.latest_release(call.view))


@repository_route("/releases/tags/<path:tag>", RELEASE)
def get_release_by_tag(call: Call, tag: str) -> Json:
    return call.shapes.of(call.view.named(RELEASE, tag))


@repository_route("/releases/<id:release_id>", RELEASE)
def get_release(call: Call, release_id: int) -> Json:
    return call.shapes.of(call.view.find(release_id, RELEASE))


@repository_route("/releases/<id:release_id>/assets", RELEASE)
def list_assets(call: Call, release_id: int) -> list[Json]:
    return list(paging.sliced(call, call.shapes.assets(call.view.find(release_id, RELEASE))))


@repository_route("/releases/assets/<id:asset_id>", RELEASE)
def get_asset(call: Call, asset_id: int) -> Json:
    release, index = call.view.asset(asset_id)
    return call.shapes.assets(release)[index]


@repository_route("/labels", LABEL)
def list_labels(call: Call) -> list[Json]:
    return [call.shapes.of(ref) for ref in call.mirror.load(paging.sliced(call, lists.labels(call.view)))]


@repository_route("/labels/<path:name>", LABEL)
def get_label(call: Call, name: str) -> Json:
    return call.shapes.of(call.view.named(LABEL, name))


@repository_route("/milestones", *_COUNTED, takes="state sort direction")
def list_milestones(call: Call) -> list[Json]:
    sort, state = parameters.choice("sort", "due_on", "completeness"), parameters.state()
    found = lists.milestones(call.view, state, Order(sort, parameters.descending(default=False)))
    return [call.shapes.of(ref) for ref in paging.sliced(call, found)]


@repository_route("/milestones/<id:number>", *_COUNTED)
def get_milestone(call: Call, number: int) -> Json:
    return call.shapes.of(call.view.named(MILESTONE, number))
