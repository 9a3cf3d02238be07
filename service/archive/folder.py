"""One repository's folder on disk: write what changed, remove what went, and touch nothing else.

The manifest is saved once, at the end. Until then each file is named in a journal before it is
written, so that the run after a killed one knows that it is ours.
"""

import hashlib
import os
import stat
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from service.archive import manifest
from service.archive.manifest import STALE, Entry

MANIFEST = ".gapless-manifest"
_JOURNAL = ".gapless-journal"
_SCRATCH = ".gapless-scratch"
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW


class Page(NamedTuple):
    path: str
    fingerprint: str
    data: bytes


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]


def existing_folders(root: Path) -> list[str]:
    """Every OWNER/REPO under `root` that a run has begun to write."""
    found = {file.parent for name in (MANIFEST, _SCRATCH) for file in root.glob(f"*/*/{name}")}
    return sorted(
        folder.relative_to(root).as_posix()
        for folder in found
        if not (folder.is_symlink() or folder.parent.is_symlink())
    )


class Folder:
    def __init__(self, root: Path, name: str) -> None:
        self.root, self.name = str(root), name
        self.base = f"{root}/{name}/"
        self.written = self.removed = 0
        self.obstacles: set[str] = set()  # Other people's files and links where ours belong, from the root.
        self.entries: dict[str, Entry] = {}
        self.repository_id: int | None = None
        self._saved_at = 0
        self._unsaved = False
        self._usable: dict[str, bool] = {"": True}
        self._made: set[str] = set()

    def load(self) -> bool:
        """Read the manifest and take over from a killed run. False if the folder itself is not ours to use."""
        if not self._is_usable(self.name):
            return False
        if _status(self.base + _SCRATCH):
            os.unlink(self.base + _SCRATCH)
        if status := _status(self.base + MANIFEST):
            self.repository_id, self._saved_at = manifest.repository_of(self.base + MANIFEST), status.st_mtime_ns
            lines = self._read(MANIFEST).partition(b"\n")[2]
            self.entries = {entry.path: entry for entry in manifest.decode_entries(self.base + MANIFEST, lines)}
        if _status(self.base + _JOURNAL):
            self._recover()
        return True

    def claim(self, repository_id: int) -> None:
        if self.repository_id != repository_id:
            self.repository_id = repository_id
            os.makedirs(self.base, exist_ok=True)
            self._save()

    def is_current(self, path: str, fingerprint: str) -> bool:
        """Rendered from the same content, and not deleted or edited since."""
        entry = self.entries.get(path)
        if entry is None or entry.fingerprint != fingerprint:
            return False
        status = _status(self.base + path)
        return status is not None and status.st_size == entry.size and status.st_mtime_ns <= self._saved_at

    def write(self, pages: Iterable[Page]) -> None:
        due = [page for page in pages if self._needs_writing(page)]
        if due:
            intents = (Entry(page.path, digest(page.data), len(page.data)) for page in due)
            self._put(_JOURNAL, manifest.encode_entries(intents), os.O_APPEND)
        for page in due:
            if (parent := page.path.rpartition("/")[0]) not in self._made:
                os.makedirs(self.base + parent, exist_ok=True)
                self._made.add(parent)
            self._replace(page.path, page.data)
            self._record(page)
            self._unsaved = True
            self.written += 1

    def keep_only(self, paths: Collection[str]) -> None:
        """Remove every other file of ours, and the folders that this empties."""
        unwanted = [path for path in self.entries if path not in paths]
        for path in unwanted:
            if self._is_reachable(path) and (status := _status(self.base + path)) and stat.S_ISREG(status.st_mode):
                os.unlink(self.base + path)
                self.removed += 1
            del self.entries[path]
            self._unsaved = True
        self._prune(unwanted)

    def finish(self) -> None:
        if self._unsaved:
            self._save()

    def erase(self) -> None:
        self.keep_only(())
        for name in (_JOURNAL, MANIFEST):
            Path(self.base + name).unlink(missing_ok=True)
        self._prune([MANIFEST])

    def _needs_writing(self, page: Page) -> bool:
        if not self._is_reachable(page.path):
            return False
        status = _status(self.base + page.path)
        if status is None:
            return True
        is_file = stat.S_ISREG(status.st_mode)
        if is_file and status.st_size == len(page.data) and self._read(page.path) == page.data:
            self._record(page)
        elif is_file and page.path in self.entries:
            return True
        else:
            self.obstacles.add(f"{self.name}/{page.path}")
            self._unsaved |= self.entries.pop(page.path, None) is not None
        return False

    def _record(self, page: Page) -> None:
        entry = Entry(page.path, page.fingerprint, len(page.data))
        self._unsaved |= self.entries.get(page.path) != entry
        self.entries[page.path] = entry

    def _recover(self) -> None:
        whole_lines = self._read(_JOURNAL).rpartition(b"\n")[0]
        intents = manifest.decode_entries(self.base + _JOURNAL, whole_lines)
        for intent in intents:
            status = _status(self.base + intent.path)
            landed = status and stat.S_ISREG(status.st_mode) and digest(self._read(intent.path)) == intent.fingerprint
            if landed or intent.path in self.entries:
                self.entries[intent.path] = Entry(intent.path, STALE, 0)
        self._prune(intent.path for intent in intents)
        edited_after = self._saved_at
        self._save()
        # The new manifest must not vouch for files that were edited by hand since the old one.
        os.utime(self.base + MANIFEST, ns=(edited_after, edited_after))

    def _save(self) -> None:
        entries = (self.entries[path] for path in sorted(self.entries))
        self._replace(MANIFEST, manifest.encode(self.repository_id or 0, entries))
        Path(self.base + _JOURNAL).unlink(missing_ok=True)
        self._unsaved = False

    def _prune(self, paths: Iterable[str]) -> None:
        parents = {f"{self.name}/{path}".rpartition("/")[0] for path in paths}
        for folder in filter(self._is_usable, parents):
            with suppress(OSError):  # It is not empty, and so neither are those above it.
                while folder:
                    with suppress(FileNotFoundError):
                        os.rmdir(f"{self.root}/{folder}")
                    folder = folder.rpartition("/")[0]
        self._made.clear()

    def _is_reachable(self, path: str) -> bool:
        return self._is_usable(f"{self.name}/{path}".rpartition("/")[0])

    def _is_usable(self, folder: str) -> bool:
        """It and those above it are real folders or absent. A link could lead out of the archive."""
        if folder not in self._usable:
            usable = self._is_usable(folder.rpartition("/")[0])
            if usable and (status := _status(f"{self.root}/{folder}")) and not stat.S_ISDIR(status.st_mode):
                self.obstacles.add(folder)
                usable = False
            self._usable[folder] = usable
        return self._usable[folder]

    def _read(self, path: str) -> bytes:
        with open(self.base + path, "rb") as file:
            return file.read()

    def _replace(self, path: str, data: bytes) -> None:
        self._put(_SCRATCH, data, os.O_TRUNC)
        os.replace(self.base + _SCRATCH, self.base + path)

    def _put(self, path: str, data: bytes, mode: int) -> None:
        with open(os.open(self.base + path, _NEW_FILE | mode, 0o666), "wb") as file:
            file.write(data)


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
