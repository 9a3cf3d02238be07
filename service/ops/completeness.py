"""Why a repository's mirror is not complete, if it is not."""

from collections import defaultdict

from sqlalchemy import Connection, func, select

from service.db.tables.sync import doubts
from service.sync import scans
from service.words import counted


def gaps(connection: Connection) -> dict[int, list[str]]:
    """By repository id: kinds that cannot be read in full, and parked rows, each with its remedy."""
    found: dict[int, list[str]] = defaultdict(list)
    for scan in scans.problems(connection):
        found[scan.repository_id].append(f"Its {scan.kind.replace('_', ' ')}s are incomplete. {scan.problem}")
    parked = select(doubts.c.repository_id, func.count()).where(doubts.c.parked).group_by(doubts.c.repository_id)
    for repository_id, count in connection.execute(parked):
        found[repository_id].append(f"{counted(count, 'row')} could not be stored. `gapless dlq list` says why.")
    return dict(found)
