"""Steer PostgreSQL's planner for statements that are prepared once and look up many rows by key."""

import time

from sqlalchemy import Connection

from service.db.pipeline import NO_RESULT

_PREFER_INDEXES = """SELECT set_config('plan_cache_mode', 'force_generic_plan', true), set_config(name, 'off', true)
    FROM unnest(ARRAY['enable_seqscan', 'enable_hashjoin', 'enable_mergejoin', 'jit']) AS name"""
#: Each table counts once for every one of these sizes, in KB, that it has reached.
_GROWTH = """SELECT sum(width_bucket(pg_relation_size(oid) / 1024, ARRAY[256, 1024, 4096]::bigint[])) FROM pg_class
    WHERE relkind = 'r' AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'deliveries'::regclass)"""
_LOOK_EVERY_SECONDS = 0.2


def prefer_indexes(connection: Connection) -> None:
    """For the rest of a transaction that only looks rows up by their keys.

    PostgreSQL takes any JSON list to have 100 rows, and to find that many it would read the whole of a table with up to
    some 20,000. These plans suit any number of keys, so they are made once. The JIT compiler is off, because it would
    start on any plan that has to break these rules.
    """
    if connection.dialect.name == "postgresql":
        discard_outgrown(connection)
        connection.exec_driver_sql(_PREFER_INDEXES, execution_options=NO_RESULT)


def discard_outgrown(connection: Connection) -> None:
    """Have statements planned anew if a table was small when this connection last looked, and has grown.

    For a small table any index that begins with the repository seems as good as the key. PostgreSQL keeps such a plan
    until it next analyses the table, and meanwhile reads all of a repository's rows to find each one.
    """
    looked_at, last_growth = connection.info.get("growth", (0, None))
    if connection.dialect.name == "postgresql" and abs(time.time() - looked_at) > _LOOK_EVERY_SECONDS:
        growth = connection.exec_driver_sql(_GROWTH).scalar()
        connection.info["growth"] = time.time(), growth
        if growth != last_growth:
            connection.exec_driver_sql("DISCARD PLANS")
