"""A token's access for the length of one page, which asks a dozen times which repositories that covers."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from sqlalchemy import Connection

from service.mirror.access import Access


@dataclass(frozen=True)
class Viewer(Access):
    """It remembers its answers, so it must not outlive the request."""

    _allowed: dict[str, bool] = field(default_factory=dict, init=False, compare=False, repr=False)
    _ids: list[list[int] | None] = field(default_factory=list, init=False, compare=False, repr=False)

    @classmethod
    def of(cls, access: Access) -> "Viewer":
        return cls(access.name, access.scopes, access.patterns)

    def allows(self, full_name: str) -> bool:
        if full_name not in self._allowed:
            self._allowed[full_name] = super().allows(full_name)
        return self._allowed[full_name]

    def repository_ids(self, connection: Connection) -> list[int] | None:
        if not self._ids:
            self._ids.append(super().repository_ids(connection))
        return self._ids[0]


@dataclass(frozen=True)
class Narrowed(Access):
    """Some of the repositories that a reader may see, chosen by a filter."""

    names: frozenset[str] = frozenset()  # In lower case.

    @classmethod
    def to(cls, access: Access, chosen: Iterable[str]) -> "Narrowed":
        names = frozenset(full_name.lower() for full_name in chosen if access.allows(full_name))
        return cls(access.name, access.scopes, access.patterns or ("*",), names)

    def allows(self, full_name: str) -> bool:
        return full_name.lower() in self.names
