"""A task that loses its database waits for it. Only the task's own failures spend its attempts."""

import time

import pytest
from sqlalchemy import create_engine

from service.tasks.outcomes import MAX_ATTEMPTS
from service.tasks.runner import Handler, run_task
from tests.support.servers import free_port

pytestmark = pytest.mark.parametrize("database", ["postgresql"], indirect=True)


def lose_connection(run):
    with run.write() as connection:
        connection.exec_driver_sql("select pg_terminate_backend(pg_backend_pid())")


def fail_to_connect(_run):
    create_engine(f"postgresql+psycopg://127.0.0.1:{free_port()}/none").connect()


def time_out(run):
    with run.write() as connection:
        connection.exec_driver_sql("set local statement_timeout = 1")
        connection.exec_driver_sql("select pg_sleep(1)")


def run_every_ten_minutes(gapless, work, times):
    gapless.schedule("work")
    task_id = gapless.value("select id from tasks where kind = 'work'")
    for _ in range(times):
        gapless.clock.shift(600)
        run_task(gapless.context, {"work": Handler(work)}, task_id)


@pytest.mark.parametrize("work", [lose_connection, fail_to_connect])
def test_an_outage_of_the_database_spends_no_attempt(gapless, work):
    run_every_ten_minutes(gapless, work, MAX_ATTEMPTS + 1)

    [task] = gapless.rows("select attempts, due_at, waiting_for from tasks where kind = 'work'")
    assert (task["attempts"], task["waiting_for"]) == (0, "The database could not be reached.")
    assert task["due_at"] < time.time() + 5
    assert gapless.dead_letters() == []


def test_a_statement_that_always_fails_still_ends_in_a_dead_letter(gapless):
    run_every_ten_minutes(gapless, time_out, MAX_ATTEMPTS)

    assert [letter["kind"] for letter in gapless.dead_letters()] == ["work"]
