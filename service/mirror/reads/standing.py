"""Which repositories a reader is shown, and whether what we hold of them is whole."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import BigInteger, Connection, bindparam, cast, null, select, union_all

from service.db.tables.sync import doubts, scans
from service.mirror import kinds
from service.mirror.access import Access
from service.mirror.kinds import Kind
from service.mirror.repositories import Repository, State

#: These have no listing of their own.
_LISTED_WITH = {kinds.REVIEW: kinds.PULL_REQUEST, kinds.DISCUSSION_COMMENT: kinds.DISCUSSION}
_IDS = bindparam("ids", expanding=True, type_=BigInteger)
_TROUBLE = union_all(
    select(scans.c.repository_id, scans.c.kind, scans.c.problem, cast(null(), BigInteger)).where(
        scans.c.repository_id.in_(_IDS), scans.c.problem.is_not(None)
    ),
    select(doubts.c.repository_id, doubts.c.kind, null(), doubts.c.key).where(
        doubts.c.repository_id.in_(_IDS), doubts.c.parked
    ),
)


class Gaps(NamedTuple):
    reasons: list[str]  # Why any number of rows may be missing, with the remedy.
    parked: set[tuple[int, str, int]]  # Repository id, kind and key of each row that could not be stored.


def readable(known: Iterable[Repository], access: Access) -> dict[str, Repository]:
    """By lower-case name. A name's present holder wins, and one switched off with nothing complete is left out."""
    holders = {each.full_name.lower(): each for each in sorted(known, key=lambda each: (each.active, each.id))}
    return {
        name: each
        for name, each in holders.items()
        if access.allows(name) and (each.mirror_state != State.DISABLED or each.last_swept_at)
    }


def gaps(connection: Connection, repositories: Sequence[Repository], needed: Collection[Kind]) -> Gaps:
    """What keeps these kinds from being whole in these repositories."""
    found = Gaps([reason for each in repositories if (reason := _unfinished(each))], set())
    names = {each.id: each.full_name for each in repositories}
    wanted = {kind.name for each in needed for kind in (each, _LISTED_WITH.get(each, each))}
    for repository_id, kind, problem, key in connection.execute(_TROUBLE, {"ids": list(names)}) if wanted else ():
        if kind in wanted and key is None:
            found.reasons.append(f"The {kind.replace('_', ' ')}s of {names[repository_id]} are incomplete. {problem}")
        elif kind in wanted:
            found.parked.add((repository_id, kind, key))
    return found


def _unfinished(repository: Repository) -> str | None:
    if repository.mirror_state == State.BACKFILLING:
        return f"{repository.full_name} is still being backfilled."
    if repository.mirror_state == State.FROZEN and repository.last_swept_at is None:
        return f"Access to {repository.full_name} was lost before its backfill ended."
    return None
