"""Links between threads. The far side of one is shown only if we hold it and the caller may read its repository."""

from collections.abc import Iterable
from contextlib import suppress

from sqlalchemy import exists, false, select

from service.db.tables.sync import scans
from service.kinds import ISSUE, ISSUE_LINK, PULL_REQUEST, Kind
from service.kinds.issue_link import BLOCKED_BY, CLOSES, SUB_ISSUE
from service.kinds.records import Ref
from service.kinds.tables import issue_links
from service.kinds.tables import repositories as repositories_table
from service.query import outlines
from service.query.access import Reach, Withheld
from service.query.completeness import Gaps
from service.query.conditions import Condition
from service.query.mirror import Mirror
from service.store import repositories

#: A repository's id, and a thread's number in it.
Place = tuple[int, int]

_LINK = issue_links.c
#: By kind of thread, then by the name of a list: its kind of link, and whether the link leads to the thread.
_LISTS = {
    PULL_REQUEST: {"closes": (CLOSES, False)},
    ISSUE: {
        "closed_by_pull_requests": (CLOSES, True),
        "parent": (SUB_ISSUE, True),
        "sub_issues": (SUB_ISSUE, False),
        "blocked_by": (BLOCKED_BY, False),
        "blocking": (BLOCKED_BY, True),
    },
}


def of_thread(mirror: Mirror, thread: Ref) -> dict[str, list[Ref]]:
    """Each list of linked threads that its kind of thread can have, loaded."""
    lists = _LISTS.get(thread.kind, {})
    return {name: far_sides(mirror, thread, kind, inward=inward) for name, (kind, inward) in lists.items()}


def far_sides(mirror: Mirror, thread: Ref, kind: str, *, inward: bool) -> list[Ref]:
    """The threads that it links to, in GitHub's order, or if `inward` those that link to it. They are loaded."""
    place = (thread.repository_id, thread.key)
    return list(threads_at(mirror, outlines.links(mirror.connection, kind, [place], inward=inward)[place]).values())


def gaps(mirror: Mirror, thread: Ref, kind: str, *, inward: bool) -> Gaps:
    """Flags a list of links while another repository, which may hold a far side, is still being fetched."""
    c = repositories_table.c
    unfinished = c.mirror_state == repositories.State.BACKFILLING
    if inward:
        unlisted = select(scans.c.repository_id).where(scans.c.kind == ISSUE_LINK.name, scans.c.problem.is_not(None))
        unfinished |= c.id.in_(unlisted)
    else:
        homes = select(_LINK.target_repository_id)
        unfinished &= c.id.in_(homes.filter_by(repository_id=thread.repository_id, number=thread.key, kind=kind))
    query = select(c.id).where(unfinished, c.id != thread.repository_id, mirror.access.covers(mirror.connection))
    return Gaps([], {(each, ISSUE_LINK.name, "") for each in mirror.connection.scalars(query.limit(1))})


def places_linking_to(mirror: Mirror, issues: Iterable[Ref], kind: str) -> dict[Ref, list[Place]]:
    """For each issue, the threads that hold a link of this kind to it, if the caller may read them."""
    places = {issue: (issue.repository_id, issue.key) for issue in issues}
    found = outlines.links(mirror.connection, kind, places.values(), inward=True)
    admit(mirror, (home for place in places.values() for home, _ in found[place]))
    return {issue: [far for far in found[place] if far[0] in mirror.admitted] for issue, place in places.items()}


def threads_at(mirror: Mirror, places: Iterable[Place]) -> dict[Place, Ref]:
    """Load the issues and pull requests at these places that the caller may read."""
    places = list(places)
    admit(mirror, (repository_id for repository_id, _ in places))
    readable = (place for place in places if place[0] in mirror.admitted)
    found = mirror.load(Ref(kind, *place) for place in readable for kind in (ISSUE, PULL_REQUEST))
    return {(ref.repository_id, ref.key): ref for ref in found}


def admit(mirror: Mirror, repository_ids: Iterable[int]) -> None:
    """Admit those of these repositories that we mirror and the caller may read."""
    if unchecked := set(repository_ids) - mirror.admitted.keys():
        for repository in repositories.where(mirror.connection, repositories_table.c.id.in_(unchecked)):
            with suppress(Withheld):
                mirror.admit(repository)


def closes_or_is_closed(kind: Kind, reach: Reach | None) -> Condition:
    """A pull request is linked to an issue that it closes, or an issue to such a pull request, within `reach`."""
    sides = {PULL_REQUEST: ("repository_id", "number"), ISSUE: ("target_repository_id", "target_number")}
    if kind not in sides:
        return false()
    home, number = _LINK[sides[kind]]
    linked = exists().where(home == kind.scope, number == kind.table.c.number, _LINK.kind == CLOSES)
    far_side = _LINK.repository_id if kind is ISSUE else _LINK.target_repository_id
    return linked.where(reach(far_side)) if reach else linked
