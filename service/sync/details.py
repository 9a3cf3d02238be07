"""Fetch what only REST says of a pull request's fork and requested teams, which typed clients of /api/v3 require.

Webhooks carry it. Otherwise it costs a call for each hundred pull requests that have one such among them.
"""

from itertools import groupby
from typing import Any

import structlog
from sqlalchemy import Text, cast, func, select

from service.db.tables.mirror import pull_requests
from service.errors import describe
from service.github.client import PAGE_SIZE
from service.github.faults import Forbidden, Refused, TooHeavy
from service.github.shapes import Reader
from service.mirror import rows
from service.mirror.ingester import ingest
from service.mirror.kinds import PULL_REQUEST
from service.mirror.records import Batch, Channel, Item, Record
from service.sync.visit import Visit

log = structlog.get_logger()


def complete_pull_requests(visit: Visit) -> None:
    for page, lacking in groupby(_lacking(visit), key=lambda row: row.rank // PAGE_SIZE + 1):
        numbers = [row.number for row in lacking]
        listing = f"pulls?state=all&sort=created&direction=asc&per_page={PAGE_SIZE}&page={page}"
        try:
            found = _store(visit, listing) if len(numbers) > 1 else set()
            for number in set(numbers) - found:
                _store(visit, f"pulls/{number}")
        except (Forbidden, Refused, TooHeavy) as error:  # The rows are whole without it. The next sync asks again.
            log.warning("forks and teams could not be read", error=describe(error))
            return
        visit.checkpoint()


def _lacking(visit: Visit) -> list[Any]:
    """Oldest first, each with its place among all of the repository's pull requests."""
    c = pull_requests.c
    rank = func.row_number().over(order_by=(c.created_at, c.number)) - 1
    ranks = select(c.number, rank.label("rank")).where(c.repository_id == visit.repository.id).subquery()
    has_teams = cast(c.requested_teams, Text) != "[]"
    query = (
        select(ranks, c.head_repository_name, c.requested_teams, c.rest_details, c.mirror_lagging)
        .where(c.repository_id == visit.repository.id, c.number == ranks.c.number)
        .where(has_teams | (c.head_repository_name.is_not(None) & c.rest_details.is_(None)))
    )
    with visit.context.db.read() as connection:
        return [row for row in connection.execute(query.order_by(ranks.c.rank)) if _lacks(row)]


def _lacks(row: Any) -> bool:
    if "rest_details" not in (row.mirror_lagging or {}):
        return False  # REST has described this very version, so asking again would not help.
    details = row.rest_details or {"fork": None, "teams": []}
    new_teams = {team["id"] for team in row.requested_teams or ()} - {team["id"] for team in details["teams"]}
    return bool(new_teams or (row.head_repository_name and not details["fork"]))


def _store(visit: Visit, path: str) -> set[int]:
    reply, reader = visit.remote.get(path), Reader(visit.repository.id)
    raws = reply.body if isinstance(reply.body, list) else [reply.body]
    pulls = [pull for raw in raws if (pull := reader.read_or_reject(PULL_REQUEST, raw))]
    with visit.write() as connection:
        held = rows.load(connection, (pull.ref for pull in pulls))
        items: list[Item] = [
            Record(pull.ref, {"rest_details": pull.fields.get("rest_details")}, held[pull.ref]["mirror_version"])
            for pull in pulls
            if pull.ref in held
        ]
        ingest(connection, [Batch(reply.source(Channel.LOOKUP), items)], overlap=visit.overlap)
    return {pull.ref.key for pull in pulls}
