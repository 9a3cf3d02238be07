"""Bring one repository's folder in line with the mirror.

What changed is found by comparing each page's content with its fingerprint in the manifest. The change
feed and timestamps play no part, so renames, a pruned feed and a restored database need no special care.
"""

import inspect
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, NamedTuple, TypeVar

import msgspec
from sqlalchemy import Connection

from service.archive import layout, pages
from service.archive.content import Link, Release, Thread
from service.archive.folder import Folder, Page, digest
from service.archive.reading import Reader
from service.archive.standing import Standing
from service.mirror import filing
from service.mirror.filing import Counted
from service.mirror.kinds import THREADS, Kind

Content = TypeVar("Content", Thread, Release)

_pack = msgspec.msgpack.Encoder().encode
_json = msgspec.json.Encoder().encode


class Place(NamedTuple):
    path: str
    release_name: str | None
    completed: bool


class RepositoryArchive:
    def __init__(self, connection: Connection, standing: Standing, counted: Counted, folder: Folder) -> None:
        self.connection, self.standing, self.counted, self.folder = connection, standing, counted, folder
        self.repository = standing.repository
        self.reader = Reader(connection, self.repository)
        releases = self.reader.releases(filing.counted_releases(connection, self.repository.id, counted))
        self.names = layout.release_names((key, release.facts["tag"]) for key, release in releases.items())
        self.releases = {self.names[key]: release for key, release in releases.items()}
        self.listed: list[bytes] = []  # The index's line for each item.
        self.rendered = 0

    def update(self) -> None:
        if self.folder.repository_id != self.repository.id:  # The name has passed to another repository.
            self.folder.keep_only(())
        self.folder.claim(self.repository.id)
        places = {kind: self._places(kind) for kind in THREADS}
        notes = self.releases if self.standing.knows_releases else {}
        wanted = {place.path for of_kind in places.values() for place in of_kind.values()}
        # Removal comes first: where names ignore case, an old path may be the same file as a new one.
        self.folder.keep_only(wanted | {layout.INDEX, *map(layout.release_path, notes), *self._in_doubt(places)})
        for kind in THREADS:
            for batch in self.reader.threads(kind, list(places[kind])):
                self._write(pages.thread_page, (self._file(each, places[kind][each.facts["number"]]) for each in batch))
        self._write(pages.release_page, ((layout.release_path(name), release) for name, release in notes.items()))
        index = self._index()
        if not self.folder.is_current(layout.INDEX, fingerprint := digest(index)):
            self.folder.write([Page(layout.INDEX, fingerprint, index)])
        self.folder.finish()

    def _places(self, kind: Kind) -> dict[int, Place]:
        held = None if self.standing.knows_releases else self._present_places(kind)
        places = {}
        for number, filed in filing.filings(self.connection, kind, self.repository.id, self.counted):
            name = self.names.get(filed.release_id or 0) if held is None else held.get(number)
            places[number] = Place(layout.item_path(kind, number, name), name, filed.completed)
        return places

    def _present_places(self, kind: Kind) -> dict[int, str | None]:
        items = filter(None, map(layout.parse_item_path, self.folder.entries))
        return {number: release_name for its_kind, number, release_name in items if its_kind is kind}

    def _in_doubt(self, places: dict[Kind, dict[int, Place]]) -> Iterable[str]:
        """Files that stay as they are: absence from an incomplete list does not show that a thing was deleted."""
        if not self.standing.knows_releases:
            yield from filter(layout.is_release_path, self.folder.entries)
        for kind in THREADS:
            if kind.name in self.standing.unread:
                absent = (each for each in self._present_places(kind).items() if each[0] not in places[kind])
                yield from (layout.item_path(kind, number, release_name) for number, release_name in absent)

    def _file(self, thread: Thread, place: Place) -> tuple[str, Thread]:
        """Enter a thread in the index and in its release's list."""
        facts, release = thread.facts, self.releases.get(place.release_name or "")
        # An item that is being held in place may sit under a release that the mirror lacks just now.
        tag = release.facts["tag"] if release else layout.tag_in(place.release_name)
        facts["next_release"] = tag if facts["state"] == "closed" else None
        if release and place.completed:
            release.completed.append(Link(facts["kind"], facts["number"], facts["title"], place.path))
        entry = {name: facts[name] for name in ("kind", "number", "title", "state", "labels", "next_release")}
        self.listed.append(_json(entry | {"completed": place.completed, "path": place.path}))
        return place.path, thread

    def _write(self, render: Callable[[Content], bytes], contents: Iterable[tuple[str, Content]]) -> None:
        renderer = _renderer_version()
        changed = [
            Page(path, fingerprint, render(content))
            for path, content in contents
            if not self.folder.is_current(path, fingerprint := digest(renderer + _pack(content)))
        ]
        self.rendered += len(changed)
        self.folder.write(changed)

    def _index(self) -> bytes:
        """One line for each release and item, to suit grep and diff."""
        about: dict[str, Any] = {
            "repository": self.repository.full_name,
            "mirror_state": self.repository.mirror_state,
            "complete": not self.standing.warnings,
            "warnings": self.standing.warnings,
        }
        releases = [
            _json({key: release.facts[key] for key in ("tag", "name", "published_at", "prerelease")} | {"path": path})
            for name, release in self.releases.items()
            if (path := layout.release_path(name)) in self.folder.entries
        ]
        lists = (b",\n".join(lines) for lines in (releases, self.listed))
        return b'%s,\n"releases":[\n%s\n],\n"items":[\n%s\n]}\n' % (_json(about)[:-1], *lists)


@cache
def _renderer_version() -> bytes:
    """Part of every fingerprint, so that an upgrade which changes the format renders everything again."""
    return digest(inspect.getsource(pages).encode()).encode()
