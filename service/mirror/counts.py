"""How many rows the mirror holds."""

from collections.abc import Collection

from sqlalchemy import Connection, func, select

from service.mirror import kinds

_SHOWN = (*kinds.THREADS, *kinds.CHILDREN, kinds.RELEASE, kinds.LABEL, kinds.MILESTONE)


def by_table(connection: Connection, repository_ids: Collection[int]) -> dict[str, int]:
    return {
        kind.table.name: connection.scalar(select(func.count()).where(kind.scope.in_(repository_ids))) or 0
        for kind in _SHOWN
    }
