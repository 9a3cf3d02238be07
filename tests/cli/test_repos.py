import subprocess
from pathlib import Path

import pytest

from service.db import write_ahead_log
from service.kinds import tables as t
from service.kinds.tables import USER_COLUMNS
from service.simulator import Counts, seed_repository
from service.store.upgrade import whole_schema

WORLD = Counts(issues=4, pulls=2, comments=6, reviews=2, review_comments=2, releases=1, discussions=1)


@pytest.fixture
def repos(github, gapless):
    repos = [seed_repository(github, f"acme/{name}", WORLD) for name in ("secret-lab", "widgets")]
    gapless.sweep()
    return repos


def states(gapless, *patterns):
    return {each["full_name"]: each["mirror_state"] for each in gapless.cli_json("repos", "list", *patterns)}


def test_a_disabled_repository_is_left_alone_and_catches_up_when_enabled(github, gapless, repos):
    gapless.cli("repos", "disable", "ACME/secret-*")
    github.open_issue(repos[0], "While off")
    github.delete_comment(github.all(repos[0], "issue_comments")[0])
    gapless.deliver()
    gapless.settle()
    assert states(gapless) == {"acme/secret-lab": "disabled", "acme/widgets": "live"}
    assert gapless.value("select count(*) from issues") == 8

    gapless.cli("repos", "enable", "acme/*")
    gapless.work()
    gapless.settle()

    assert states(gapless, "*/secret-lab") == {"acme/secret-lab": "live"}
    assert gapless.differences() == []


def test_a_pattern_that_matches_nothing_is_an_error_and_changes_nothing(gapless, repos):
    result = gapless.cli("repos", "disable", "acme/widgets", "acme/typo")

    assert (result.exit_code, "acme/typo" in result.stderr) == (2, True)
    assert set(states(gapless).values()) == {"live"}


@pytest.mark.parametrize("answer", ["n\n", ""], ids=["declined", "no terminal"])
def test_purge_previews_and_removes_nothing_unless_confirmed(gapless, repos, answer):
    result = gapless.cli("repos", "purge", "acme/secret-lab", input=answer)

    assert (result.exit_code, "4 issues" in result.stdout, "1 release," in result.stdout) == (1, True, True)
    assert gapless.differences() == []


@pytest.mark.both_databases
def test_purge_removes_every_trace_and_stays_in_force(github, gapless, repos):
    secret, kept = repos
    github.edit_repository(secret, description="zebracode")
    github.open_issue(secret, "zebracode", user="zebracoder")
    gapless.deliver()
    github.open_issue(secret, "zebracode, still in the inbox")
    gapless.receive(github.webhooks.take()[0])

    assert gapless.cli("repos", "purge", "acme/secret-lab", input="y\n").exit_code == 0

    assert gapless.value("select count(*) from deliveries where payload is not null") == 0
    gapless.settle()
    owned = [table.name for table in whole_schema().sorted_tables if "repository_id" in table.c]
    left = {name: gapless.value(f"select count(*) from {name} where repository_id = {secret.id}") for name in owned}
    assert {name: count for name, count in left.items() if count} == {"changes": 1}
    assert "zebracode" not in str(gapless.rows("select * from users") + gapless.rows("select * from repositories"))
    if gapless.context.db.is_sqlite:
        gapless.context.db.close()
        assert [path for path in Path().glob("gapless.db*") if b"zebracode" in path.read_bytes()] == []
    assert states(gapless) == {"acme/secret-lab": "disabled", "acme/widgets": "live"}
    assert gapless.cli("verify").exit_code == 0

    gapless.cli("repos", "enable", "acme/secret-lab")
    gapless.work()
    assert gapless.differences(secret, kept) == []


def test_purge_says_when_a_long_query_keeps_the_text_in_the_files(github, gapless, repos, monkeypatch):
    def in_files():  # By another process, since closing a file here would drop SQLite's locks on it.
        return subprocess.run(["grep", "-q", "zebracode", *Path().glob("gapless.db*")], check=False).returncode == 0

    monkeypatch.setattr(write_ahead_log, "_EMPTY_PATIENCE_SECONDS", 0.01)
    github.open_issue(repos[0], "zebracode")
    gapless.deliver()
    with gapless.context.db.snapshot() as long_query:
        long_query.execute(t.issues.select()).all()
        held = gapless.cli("repos", "purge", "acme/secret-lab", "--yes")
    assert (held.exit_code, "Purge again" in held.stderr, in_files()) == (1, True, True)

    assert gapless.cli("repos", "purge", "acme/secret-lab", "--yes").exit_code == 0
    assert not in_files()


@pytest.mark.both_databases
def test_purge_drops_only_the_users_whom_no_other_row_names(gapless, repos):
    secret, kept = repos
    places = [column for column in USER_COLUMNS if not column.primary_key]
    ids = range(1, len(places) + 5)
    in_assets, in_auto_merge, assignee, unnamed = ids[-4:]
    with gapless.context.db.write() as connection:
        connection.execute(t.users.insert(), [{"id": each} for each in ids])
        for user_id, column in enumerate(places, 1):
            row = {each.name: 9000 + user_id for each in column.table.primary_key}
            row |= {"repository_id": kept.id} if "repository_id" in row else {"full_name": "acme/third"}
            connection.execute(column.table.insert().values(row | {column.name: user_id}))
        connection.execute(t.releases.update().values(assets=[{"uploader_id": in_assets}]))
        connection.execute(t.pull_requests.update().values(auto_merge={"enabled_by_id": in_auto_merge}))
        assigned = [(kept.id, 1, assignee), (secret.id, 1, unnamed)]
        connection.execute(t.issue_assignees.insert().values(assigned))

    gapless.cli("repos", "purge", "acme/secret-lab", "--yes")

    assert gapless.column("select id from users where id < 100 order by id") == list(ids[:-1])
