import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from service.db.tables import whole_schema


@pytest.mark.both_databases
@pytest.mark.filterwarnings("ignore:.*expression-based index")
def test_the_migrations_produce_the_tables_that_the_code_expects(gapless):
    def is_described(_object, name, *_):
        return not (name or "").startswith("search_")

    with gapless.context.db.read() as connection:
        context = MigrationContext.configure(connection, opts={"include_object": is_described})
        assert compare_metadata(context, whole_schema()) == []


def test_migrate_creates_the_default_database_and_may_be_repeated(gapless, tmp_path):
    gapless.environment |= {"DATABASE_URL": None, "GAPLESS_HOME": str(tmp_path / "new home")}
    assert "gapless migrate" in gapless.cli("repos", "list").stderr

    first, second = gapless.cli_json("migrate"), gapless.cli_json("migrate")

    assert (first["before"], second["before"]) == (None, first["after"])
    assert (tmp_path / "new home" / "gapless.db").stat().st_mode & 0o777 == 0o600
    assert gapless.cli("repos", "list").exit_code == 0


def test_a_schema_from_a_newer_version_is_refused_with_the_remedy(gapless):
    gapless.execute("update alembic_version set version_num = '9999'")

    for command in (["migrate"], ["repos", "list"]):
        result = gapless.cli(*command)
        assert result.exit_code == 2
        assert "Upgrade Gapless" in result.stderr


def test_an_unreachable_database_is_one_line(gapless):
    gapless.environment["DATABASE_URL"] = "postgres://user:hunter2@127.0.0.1:9/gapless"

    result = gapless.cli("migrate")

    [line] = result.stderr.splitlines()
    assert (result.exit_code, "DATABASE_URL" in line, "hunter2" in line) == (1, True, False)
