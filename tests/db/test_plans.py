"""On PostgreSQL, an ingest reads the rows that it concerns and no others, however the tables have grown."""

import pytest
from sqlalchemy import text

from service.db import plans
from service.kinds.records import Batch, Channel, Source
from service.store.ingester import ingest
from service.webhooks import events, inbox

ROWS_READ = text("select seq_tup_read + idx_tup_fetch from pg_stat_xact_user_tables where relname = :table")


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_a_webhook_reads_few_rows_of_a_table_that_was_empty_when_its_statements_were_planned(github, gapless):
    repo = github.create_repository("acme/widgets")
    issue = github.open_issue(repo)
    gapless.execute("alter table issues set (autovacuum_enabled = off)")

    def rows_read_for_an_edit(title):
        gapless.clock.shift(2)
        github.webhooks.take()
        github.edit(issue, title=title)
        items = events.parse("issues", github.webhooks.take()[0].payload).items
        with gapless.context.db.write() as connection:
            plans.prefer_indexes(connection)
            before = connection.scalar(ROWS_READ, {"table": "issues"})
            ingest(connection, [Batch(Source(Channel.WEBHOOK), items)], overlap=0)
            return connection.scalar(ROWS_READ, {"table": "issues"}) - before

    for number in range(10):  # psycopg prepares a statement once it has run five times.
        rows_read_for_an_edit(f"Edit {number}")
    gapless.execute(
        "insert into issues (repository_id, number, id) select :id, n, n from generate_series(2, 5000) n", id=repo.id
    )

    assert 0 < rows_read_for_an_edit("Last") < 20
    assert gapless.value("select title from issues where number = 1") == "Last"


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_an_update_reads_few_rows_of_an_inbox_that_was_analysed_when_it_was_small(github, gapless):
    gapless.configure(GAPLESS_ACCOUNTS="acme")
    github.open_issue(github.create_repository("acme/widgets"))
    gapless.deliver()
    gapless.execute("alter table deliveries set (autovacuum_enabled = off)")
    with gapless.context.db.read() as connection:
        connection.exec_driver_sql("vacuum full analyze deliveries")

    def rows_read_to_update(count):
        gapless.clock.shift(2)
        with gapless.context.db.write() as connection:
            plans.prefer_indexes(connection)
            before = connection.scalar(ROWS_READ, {"table": "deliveries"})
            inbox.update(connection, [{"id": 5000 - each, "note": "Seen"} for each in range(count)])
            return connection.scalar(ROWS_READ, {"table": "deliveries"}) - before

    for _ in range(10):
        rows_read_to_update(1)
    gapless.execute(
        "insert into deliveries (guid, event, source, received_at, status, due_at) "
        "select n, 'issues', 'live', 1, 'applied', 1 from generate_series(1, 5000) n"
    )

    assert rows_read_to_update(10) == 10
