"""One repository that the caller may read, and single rows in it. Its lists are in `service.query.lists`."""

from collections.abc import Collection

from sqlalchemy import Text, cast, select

from service.kinds import DISCUSSION, ISSUE, LABEL, MILESTONE, RELEASE, Kind
from service.kinds.records import Ref
from service.kinds.tables import labels, milestones, releases
from service.query import completeness, repository_sets
from service.query.conditions import Condition, same_text
from service.query.errors import Gone, NotFound, NotStored, QueryError
from service.query.mirror import Mirror
from service.store import former_names, repositories, rows
from service.store.repositories import Repository, State

#: GitHub shows drafts only to those who may push, and sends webhooks for only some, so none is served.
PUBLISHED = releases.c.draft.is_not(True)


class RepositoryView:
    """Made by `open_repository`. Each lookup returns a loaded row's reference, or raises a `QueryError`."""

    def __init__(self, mirror: Mirror, repository: Repository, needed: Collection[Kind]) -> None:
        self.mirror, self.repository = mirror, repository
        self.gaps = completeness.check(mirror.connection, [repository], needed)

    def find(self, key: int, *among: Kind) -> Ref:
        """The row with this number or id, of the first of these kinds that has one."""
        refs = [Ref(kind, self.repository.id, key) for kind in among]
        for ref in refs:
            if self.mirror.load([ref]):
                self.require_enabled(ref.kind)
                if not self.mirror.shows(ref):
                    raise NotFound
                return ref
        if among[0] in (ISSUE, DISCUSSION) and rows.load_tombstones(self.mirror.connection, refs):
            raise Gone(f"This {among[0].name} was deleted, or moved elsewhere")
        if any((ref.repository_id, ref.kind.name, ref.stored_key) in self.gaps.parked for ref in refs):
            raise NotStored(completeness.not_stored("GitHub has this, but it"))
        raise NotFound

    def named(self, kind: Kind, name: str | int) -> Ref:
        """Two rows can match if a name was reused before we learnt that its old holder was deleted. The newest wins."""
        if keys := self.keys(kind, is_named(kind, name)):
            return self.find(keys[-1], kind)
        raise self.absence(kind)

    def asset(self, asset_id: int) -> tuple[Ref, int]:
        """The release that has it, and its index among that release's assets."""
        # One release at a time, because each can have 1,000 assets.
        for release_id in self.keys(RELEASE, PUBLISHED, cast(releases.c.assets, Text).contains(str(asset_id))):
            query = select(releases.c.assets).where(RELEASE.scope == self.repository.id, releases.c.id == release_id)
            for index, asset in enumerate(self.mirror.connection.scalar(query) or ()):
                if asset.get("id") == asset_id:
                    return self.find(release_id, RELEASE), index
        raise self.absence(RELEASE)

    def keys(self, kind: Kind, *where: Condition) -> list[int]:
        """Of every row that matches, in order. For the kinds of which a repository has few."""
        key = kind.table.c[kind.key]
        query = select(key).where(kind.scope == self.repository.id, *where).order_by(key)
        return list(self.mirror.connection.scalars(query))

    def absence(self, kind: Kind) -> QueryError:
        """The error for a lookup by name. Only the key of a parked row is known, so it may be the one sought."""
        if any(name == kind.name for _, name, _ in self.gaps.parked):
            return NotStored(completeness.not_stored(f"It is not here, but GitHub has a {kind.name} that"))
        return NotFound()

    def require_enabled(self, kind: Kind) -> None:
        if not self.repository.shows(kind):
            raise Gone(f"{kind.name.title()}s are disabled for this repo")


def is_named(kind: Kind, name: str | int) -> Condition:
    """A label by its name in any letter case, a milestone by its number, or a release by its tag."""
    if kind is LABEL:
        return same_text(labels.c.name, str(name))
    return milestones.c.number == name if kind is MILESTONE else PUBLISHED & (releases.c.tag_name == name)


def open_repository(mirror: Mirror, name: str | int, needed: Collection[Kind]) -> RepositoryView | None:
    """By full name or id, with the gaps in the `needed` kinds. None if the caller cannot read it. Raises `Withheld`."""
    connection = mirror.connection
    found = repository_sets.find(connection, mirror.access, name)
    if found is None or not mirror.admit(found):
        return None
    if found.mirror_state == State.DISABLED and found.last_swept_at is None:
        return None  # It was switched off before its backfill ended.
    if isinstance(name, int) and not found.active and repositories.by_name(connection, found.full_name) != found:
        return None  # Another repository has its name now, and every URL in the answer would lead there.
    return RepositoryView(mirror, found, needed)


def renamed_from(mirror: Mirror, name: str) -> Repository | None:
    """The repository that gave this name up, if the caller can read it and no other has the name. Raises `Withheld`."""
    if repositories.by_name(mirror.connection, name):
        return None
    repository_id = former_names.last_holder(mirror.connection, name)
    view = None if repository_id is None else open_repository(mirror, repository_id, ())
    return view.repository if view else None
