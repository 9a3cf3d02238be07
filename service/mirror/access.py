"""What one reader may see. Every way of reading filters through this."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Connection, literal_column, true

from service.mirror import repositories

MANY_REPOSITORIES = 300


def in_repositories(repository_id: ColumnElement[Any], ids: Collection[int]) -> ColumnElement[bool]:
    """With the ids written out: to bind a thousand takes longer than most queries do."""
    listed = ",".join(str(int(each)) for each in ids)
    # "+ 0": for so many, it is cheaper to test each row than to go down an index once for each id.
    tested = repository_id + literal_column("0") if len(ids) > MANY_REPOSITORIES else repository_id
    return tested.bool_op("IN")(literal_column(f"({listed or 'NULL'})"))


class Scope(StrEnum):
    READ = "read"
    MERGE = "merge"
    ADMIN = "admin"


@dataclass(frozen=True)
class Access:
    name: str
    scopes: frozenset[Scope]
    patterns: tuple[str, ...] | None = None  # None: every repository.

    def has(self, scope: Scope) -> bool:
        """Any token reads. Merging writes to GitHub, so even an admin must be given it."""
        return scope is Scope.READ or scope in self.scopes

    def allows(self, full_name: str) -> bool:
        return self.patterns is None or repositories.matches(full_name, self.patterns)

    def covers(self, connection: Connection) -> ColumnElement[bool]:
        """`allows` as a condition on the table of repositories."""
        return true() if self.patterns is None else repositories.like(connection, self.patterns)

    def repository_ids(self, connection: Connection) -> list[int] | None:
        """None means all."""
        return None if self.patterns is None else repositories.ids_where(connection, self.covers(connection))

    def limit(self, connection: Connection, repository_id: ColumnElement[Any]) -> ColumnElement[bool]:
        """A condition on a column of repository ids. For a limited reader, a null there is out of reach."""
        ids = self.repository_ids(connection)
        return true() if ids is None else in_repositories(repository_id, ids)


#: Whoever has the admin token or a shell on the server.
OPERATOR = Access("admin", frozenset({Scope.ADMIN}))
