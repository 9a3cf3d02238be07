"""Events, timelines, commits, changed files, sub-issues and dependencies. Each thread's are complete on their own."""

from collections.abc import Callable, Sequence

from service.api.rest import paging
from service.api.rest.account_shapes import Json
from service.api.rest.call import Call, accepts_incomplete
from service.api.rest.refusals import OPT_IN_HEADER, not_found, use_github
from service.api.rest.routing import repository_route
from service.kinds import ISSUE, ISSUE_COMMENT, PULL_REQUEST, REVIEW, REVIEW_COMMENT, Kind
from service.kinds.issue_event import ISSUE_EVENT
from service.kinds.issue_link import BLOCKED_BY, ISSUE_LINK, SUB_ISSUE
from service.kinds.pull_request_commit import PULL_REQUEST_COMMIT
from service.kinds.pull_request_file import PULL_REQUEST_FILE
from service.kinds.records import Ref
from service.query import history, links

_EITHER = (ISSUE, PULL_REQUEST)


@repository_route("/issues/events", *_EITHER, ISSUE_EVENT, takes="after")
def list_events(call: Call) -> list[Json]:
    refs = paging.refs_on_page(call, history.all_events(call.view))
    return [call.shapes.event_with_issue(ref) for ref in call.shapes.load(refs)]


@repository_route("/issues/events/<id:event_id>", *_EITHER, ISSUE_EVENT)
def get_event(call: Call, event_id: int) -> Json:
    for ref in call.shapes.load([history.find_event(call.view, event_id)]):
        call.view.find(ref.parts[0], *_EITHER)
        return call.shapes.event_with_issue(ref)
    raise not_found()


@repository_route("/issues/<id:number>/events", *_EITHER)
def list_issue_events(call: Call, number: int) -> list[Json]:
    return _page(call, history.events(call.mirror, _thread(call, number, ISSUE_EVENT)), call.shapes.of)


@repository_route("/issues/<id:number>/timeline", *_EITHER, ISSUE_COMMENT, REVIEW, REVIEW_COMMENT)
def list_timeline(call: Call, number: int) -> list[Json]:
    thread = _thread(call, number, ISSUE_EVENT, PULL_REQUEST_COMMIT)
    return _page(call, history.timeline(call.mirror, thread), call.shapes.timeline_item)


@repository_route("/pulls/<id:number>/commits", PULL_REQUEST)
def list_pull_commits(call: Call, number: int) -> list[Json]:
    pull = _thread(call, number, PULL_REQUEST_COMMIT)
    return _page(call, history.rows_of(call.mirror, pull, PULL_REQUEST_COMMIT), call.shapes.of)


@repository_route("/pulls/<id:number>/files", PULL_REQUEST)
def list_pull_files(call: Call, number: int) -> list[Json]:
    if not accepts_incomplete():
        raise use_github(
            "Gapless holds these files without their `patch`, which a client would take for an empty diff. "
            f"Send `{OPT_IN_HEADER}: true` to read them so."
        )
    pull = _thread(call, number, PULL_REQUEST_FILE)
    return _page(call, history.rows_of(call.mirror, pull, PULL_REQUEST_FILE), call.shapes.of)


@repository_route("/issues/<id:number>/sub_issues", *_EITHER)
def list_sub_issues(call: Call, number: int) -> list[Json]:
    return _issues(call, _targets(call, number, SUB_ISSUE))


@repository_route("/issues/<id:number>/dependencies/blocked_by", *_EITHER)
def list_blockers(call: Call, number: int) -> list[Json]:
    return _issues(call, _targets(call, number, BLOCKED_BY))


@repository_route("/issues/<id:number>/dependencies/blocking", *_EITHER, ISSUE_LINK)
def list_blocked(call: Call, number: int) -> list[Json]:
    return _issues(call, _holders(call, number, BLOCKED_BY))


@repository_route("/issues/<id:number>/parent", *_EITHER, ISSUE_LINK)
def get_parent(call: Call, number: int) -> Json:
    for parent in _holders(call, number, SUB_ISSUE):
        return call.shapes.issue_with_repository(parent)
    raise not_found()


def _thread(call: Call, number: int, *sets: Kind) -> Ref:
    thread = call.view.find(number, *sets[0].parents)
    call.require(history.gaps(call.mirror, thread, *sets))
    return thread


def _targets(call: Call, number: int, kind: str) -> list[Ref]:
    thread = _thread(call, number, ISSUE_LINK)
    call.report_gaps(links.gaps(call.mirror, thread, kind, inward=False))
    return links.far_sides(call.mirror, thread, kind, inward=False)


def _holders(call: Call, number: int, kind: str) -> list[Ref]:
    thread = call.view.find(number, *_EITHER)
    call.report_gaps(links.gaps(call.mirror, thread, kind, inward=True))
    return links.far_sides(call.mirror, thread, kind, inward=True) if thread.kind is ISSUE else []


def _issues(call: Call, refs: Sequence[Ref]) -> list[Json]:
    return _page(call, refs, call.shapes.issue_with_repository)


def _page(call: Call, refs: Sequence[Ref], render: Callable[[Ref], Json]) -> list[Json]:
    return [render(ref) for ref in call.shapes.load(paging.sliced(call, refs))]
