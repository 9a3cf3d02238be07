"""How far the mirror of each repository can be trusted, which decides what may be done to its files."""

from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from service.db.tables.sync import doubts, scans
from service.mirror import filing, repositories
from service.mirror.repositories import Repository, State
from service.words import counted


class Standing(NamedTuple):
    repository: Repository
    knows_releases: bool
    unread: dict[str, str]  # By kind: why it could not be listed.
    parked: int

    @property
    def purged(self) -> bool:
        """Or disabled before it was ever whole. Either way there is nothing to archive."""
        return self.repository.mirror_state == State.DISABLED and self.repository.last_swept_at is None

    @property
    def unfinished(self) -> bool:
        state = self.repository.mirror_state
        return state == State.BACKFILLING or (state == State.FROZEN and self.repository.last_swept_at is None)

    @property
    def warnings(self) -> list[str]:
        found = []
        if self.unfinished:
            found.append("Its backfill has not finished, so its files were left as they are. Run `gapless sync`.")
        elif not self.knows_releases:
            found.append("Its release history is not known in full, so no item was moved. Run `gapless sync`.")
        found += [f"Its {kind.replace('_', ' ')}s are incomplete. {why}" for kind, why in sorted(self.unread.items())]
        if self.parked:
            found.append(f"{counted(self.parked, 'row')} could not be stored. `gapless dlq list` says why.")
        return found


def load(connection: Connection) -> dict[int, Standing]:
    """Every repository, by id."""
    unread: dict[int, dict[str, str]] = defaultdict(dict)
    for scan in connection.execute(select(scans).where(scans.c.problem.is_not(None))):
        unread[scan.repository_id][scan.kind] = scan.problem
    counts = select(doubts.c.repository_id, func.count()).where(doubts.c.parked).group_by(doubts.c.repository_id)
    parked = {row[0]: row[1] for row in connection.execute(counts)}
    vouched = filing.with_whole_history(connection)
    return {
        each.id: Standing(each, each.id in vouched, unread[each.id], parked.get(each.id, 0))
        for each in repositories.where(connection)
    }
