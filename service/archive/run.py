"""One pass over an archive: which repositories to write, which folders to clear, and what to report."""

import fcntl
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import ColumnElement, Connection, func, select, true

from service.archive import changed, checkpoints, layout, status
from service.archive.checkpoints import Checkpoint, Checkpoints
from service.archive.folder import Folder, clear_pending, existing_folders
from service.archive.manifest import Damaged
from service.archive.repository import RepositoryArchive
from service.archive.status import MirrorStatus
from service.db.engine import Database
from service.errors import GaplessError, UsageError
from service.humanize import counted
from service.kinds.tables import repositories as table
from service.query import filing, repository_sets
from service.query.filing import Counted
from service.store import changes, repositories
from service.store.repositories import Repository, State
from service.store.repository_names import is_pattern

_OBSTACLES_NAMED = 5
_MOST_LOOKUPS = 1000  # Past this many names, it is as quick to load every repository.


@dataclass(frozen=True)
class Archive:
    root: Path
    checkpoints: Checkpoints
    patterns: tuple[str, ...] = ()  # None given: every repository.
    counted: Counted = field(default_factory=Counted)
    include_withheld: bool = False

    def covers(self, full_name: str) -> bool:
        return not self.patterns or repositories.matches(full_name, self.patterns)

    def withholds(self, repository: Repository) -> bool:
        """An archive is often shared with people who are not admins, so by default it holds only what they may read."""
        return bool(repository.mirror_withheld) and not self.include_withheld


@dataclass
class Outcome:
    """What happened to one repository's folder."""

    repository: str
    mirror_state: str | None = None  # None: the mirror has no repository of this name now.
    withheld: bool = False  # It was left out for that reason.
    items: int = 0
    read: int = 0  # How many of them had to be read from the database.
    rendered: int = 0
    written: int = 0
    removed: int = 0
    warnings: list[str] = field(default_factory=list)


def update(db: Database, archive: Archive, only: Collection[int] | None = None) -> list[Outcome]:
    """Write the archive's repositories, or `only` those of them, and clear the folders of those that are gone."""
    with db.read() as connection:
        _refuse_mistakes(connection, archive)
    try:
        with _locked(archive.root), db.snapshot() as connection:
            clear_pending(archive.root)
            outcomes = _Pass(connection, archive).run(only)
            archive.checkpoints.save()
            return outcomes
    except OSError as error:
        where = f" ({error.filename})" if error.filename and str(error.filename) != str(archive.root) else ""
        raise GaplessError(
            f"Cannot write the archive in {archive.root}: {error.strerror}{where}. "
            "Name a folder that you can write to and that has room."
        ) from None


def _refuse_mistakes(connection: Connection, archive: Archive) -> None:
    """The wrong database would empty an archive, and a mistyped pattern would unfile all of it."""
    chosen, tags = repositories.matching(connection, archive.patterns), archive.counted.tags
    if not chosen:
        raise UsageError("No repository is mirrored yet, so there is nothing to archive. Run `gapless sync` first.")
    if tags and not any(filing.counted_releases(connection, each.id, Counted(tags=tags)) for each in chosen):
        raise UsageError(
            f"No release matches --tag-pattern {' or '.join(map(repr, tags))}. "
            "A pattern covers the whole tag, and case matters: try one such as 'v2.*'."
        )


def _concerned(connection: Connection, archive: Archive, folders: list[str]) -> ColumnElement[bool]:
    """The repositories that were named or have a folder, and any others with a claim to the same names."""
    names = [name.lower() for name in (*archive.patterns, *folders)]
    if not archive.patterns or any(map(is_pattern, archive.patterns)) or len(names) > _MOST_LOOKUPS:
        return true()
    owners = []
    for folder in folders:
        with suppress(Damaged):  # The pass reports it.
            owners.append(Folder(archive.root, folder).owner())
    name = func.lower(table.c.full_name)
    return name.in_([*names, *connection.scalars(select(name).where(table.c.id.in_(owners)))])


class _Pass:
    def __init__(self, connection: Connection, archive: Archive) -> None:
        self.connection, self.archive = connection, archive
        self.folders = existing_folders(archive.root)
        self.statuses = status.load(connection, _concerned(connection, archive, self.folders))
        self.cursor = changes.newest(connection)
        holders = repository_sets.holders([each.repository for each in self.statuses.values() if not each.purged])
        self.folder_names = {each.id: layout.repository_folder(each.full_name) for each in holders}
        self.waiting: set[int] = set()  # Renamed, but not to be moved until the mirror is whole.

    def run(self, only: Collection[int] | None) -> list[Outcome]:
        outcomes = [self._clear(name) for name in self.folders]
        outcomes += [
            self._write(each)
            for key, each in self.statuses.items()
            if key in self.folder_names
            and self.archive.covers(each.repository.full_name)
            and (only is None or key in only)
        ]
        return [outcome for outcome in outcomes if outcome]

    def _clear(self, name: str) -> Outcome | None:
        """Remove our files from a folder whose repository was purged or renamed, or is not in this mirror."""
        folder = Folder(self.archive.root, name)
        try:
            if not self._is_abandoned(name, self.statuses.get(folder.owner())):
                return None
            self._erase(folder)
        except Damaged as damage:
            reported_later = name in self.folder_names.values() or not self.archive.covers(name)
            return None if reported_later else Outcome(name, warnings=[str(damage)])
        return Outcome(name, removed=folder.removed) if folder.removed else None

    def _erase(self, folder: Folder) -> None:
        folder.load()
        folder.erase()
        self.archive.checkpoints.by_folder.pop(folder.name, None)

    def _is_abandoned(self, name: str, owner: MirrorStatus | None) -> bool:
        if owner is None:
            return self.archive.covers(name)
        folder_name = self.folder_names.get(owner.repository.id)
        if folder_name == name:
            return False
        follows = folder_name is not None and self.archive.covers(owner.repository.full_name)
        unready = (owner.unfinished or not owner.knows_releases) and not self.archive.withholds(owner.repository)
        if follows and unready and name not in self.folder_names.values():
            self.waiting.add(owner.repository.id)
            return False
        return owner.purged or follows or self.archive.covers(name)

    def _write(self, each: MirrorStatus) -> Outcome:
        repository = each.repository
        withheld = self.archive.withholds(repository)
        outcome = Outcome(
            repository.full_name, repository.mirror_state, withheld, warnings=[] if withheld else each.warnings
        )
        if not withheld and (each.unfinished or repository.id in self.waiting):
            return outcome
        folder = Folder(self.archive.root, self.folder_names[repository.id])
        try:
            if withheld:
                if folder.name in self.folders:
                    self._erase(folder)
            elif folder.load():
                self._catch_up(each, folder, outcome)
        except Damaged as damage:
            outcome.warnings.append(str(damage))
        outcome.written, outcome.removed = folder.written, folder.removed
        if folder.obstacles:
            named = ", ".join(sorted(folder.obstacles)[:_OBSTACLES_NAMED])
            outcome.warnings.append(
                f"Skipped {counted(len(folder.obstacles), 'path')} taken by something that Gapless did not write, "
                f"such as {named}. Move what is there and run this again."
            )
        return outcome

    def _catch_up(self, each: MirrorStatus, folder: Folder, outcome: Outcome) -> None:
        """Read only what has changed since the folder's checkpoint, if it has one that still holds."""
        basis, found = checkpoints.basis(each, self.archive.counted), None
        partly_known: set[int] = set()
        last = self.archive.checkpoints.by_folder.pop(folder.name, None)
        if last and not each.awaits_history and last.basis == basis and last.stamp == folder.stamp():
            outcome.items = last.items
            folder.untouched = not each.unread  # Files of a kind that could not be listed were kept unchecked.
            # A purge disables first, and tells the feed only once it has removed every row.
            if each.repository.mirror_state != State.DISABLED:
                found = changed.since(self.connection, last.cursor, each.repository.id)
            if found is not None:
                found.numbers |= last.partly_known
        if found is None or found:
            files = RepositoryArchive(self.connection, each, self.archive.counted, folder)
            files.update(only=None if found is None else found.numbers)
            outcome.items, outcome.read, outcome.rendered = len(files.items), files.read, files.rendered
            partly_known = files.reader.partly_known
        if not folder.obstacles and not each.awaits_history:
            checkpoint = Checkpoint(self.cursor, basis, folder.stamp(), outcome.items, partly_known)
            self.archive.checkpoints.by_folder[folder.name] = checkpoint


@contextmanager
def _locked(root: Path) -> Iterator[None]:
    """Two runs on one archive take turns. The lock is on the folder itself, so it leaves no file."""
    if not root.exists():
        root.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
