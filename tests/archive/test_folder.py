"""Other people's files, and runs that die."""

import itertools
import os
import shutil

import pytest

from service.archive.checkpoints import Checkpoints
from service.archive.run import Archive, update
from service.db.engine import Database
from service.settings import Settings


class Killed(BaseException):
    pass


def die_at(monkeypatch, step):
    """Stop the run just before its nth change to the disk. No handler of ours tidies up on the way out."""
    steps = itertools.count()

    def guarded(real):
        def call(*arguments, **options):
            if next(steps) == step:
                raise Killed
            return real(*arguments, **options)

        return call

    for name in ("open", "replace", "unlink", "mkdir", "rmdir"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))


@pytest.mark.parametrize("work", ["first run", "changes", "rename"])
def test_a_run_killed_at_any_step_is_completed_by_the_next(gapless, github, repo, files, shipped, tmp_path, work):
    with gapless.context.db.read() as connection:
        connection.exec_driver_sql(f"vacuum into '{tmp_path}/earlier.db'")
    earlier = Database(Settings(_env_file=None, database_url=f"sqlite:///{tmp_path}/earlier.db"))
    expected, start = files.tree(), shutil.move(files.root, tmp_path / "start")
    github.reopen(shipped)
    github.open_pull(repo)
    if work == "rename":
        github.rename_repository(repo, "gadgets")
    gapless.deliver()

    for step in itertools.count():
        archive = Archive(files.root, Checkpoints(tmp_path, files.root))
        if work != "first run":
            shutil.copytree(start, files.root)
        try:
            with pytest.MonkeyPatch.context() as patch:
                die_at(patch, step)
                update(gapless.context.db, archive)
            break
        except Killed:
            # Going back to the earlier mirror makes a stray of everything that the killed run wrote.
            update(earlier, Archive(files.root, Checkpoints(tmp_path, files.root)))
            assert files.tree() == expected, step
            shutil.rmtree(files.root)
    earlier.close()
    assert step > 15


def test_files_that_are_not_ours_are_never_touched(gapless, github, repo, files, shipped):
    mine = [files.path(shipped).with_name("issue-99.md"), files.home / "issues/00000-00999/issue-2.md"]
    for path in mine:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    github.open_issue(repo)
    github.reopen(shipped)
    gapless.deliver()

    assert "acme/widgets/issues/00000-00999/issue-2.md" in files.run(status=1).stderr
    assert files.place(shipped) == "issues"
    gapless.cli("repos", "purge", "acme/widgets", "--yes")
    files.run()

    assert {path: path.read_text() for path in files.root.rglob("*") if path.is_file()} == dict.fromkeys(mine, "mine")


def test_a_link_never_leads_out_of_the_archive(gapless, github, files, shipped, tmp_path):
    outside = tmp_path / "outside"
    shutil.move(files.home / "archive", outside)
    (files.home / "archive").symlink_to(outside)
    (files.home / "issues").symlink_to(outside)
    before = files.tree(outside)
    github.reopen(shipped)
    gapless.deliver()

    assert "acme/widgets/issues" in files.run(status=1).stderr
    assert files.tree(outside) == before


def test_a_damaged_manifest_is_reported_and_not_obeyed(files, shipped, tmp_path):
    (tmp_path / "victim.md").write_text("mine")
    (files.home / "README.md").write_text("mine")
    manifest = files.home / ".gapless-manifest"
    sound = manifest.read_text()

    for line in ('["../../../victim.md","",""]', '["README.md","",""]', "<<<<<<< HEAD"):
        manifest.write_text(f"{sound}{line}\n")
        before = files.tree()
        assert ".gapless-manifest is damaged" in files.run(status=1).stderr
        assert files.tree() == before and (tmp_path / "victim.md").exists()


def test_our_files_come_back_if_deleted_edited_or_checked_out_with_crlf(files, shipped):
    whole, page = files.tree(), files.path(shipped)
    (files.home / "index.json").unlink()
    files.run()
    assert files.tree() == whole

    before = page.stat()
    page.write_text(files.text(shipped).replace("Crash", "Crush"))
    os.utime(page, ns=(before.st_atime_ns, before.st_mtime_ns))
    files.run()
    assert files.tree() == whole

    for path, data in whole.items():
        if data:
            (files.root / path).write_bytes(data.replace(b"\n", b"\r\n"))
    files.run()
    assert files.tree() == whole
