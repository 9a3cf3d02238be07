"""How work flows through some repositories in a period: `summarise` gives the figures, and `behind` their threads."""

from dataclasses import dataclass

from sqlalchemy import Connection

from service.query.completeness import Gaps
from service.query.insights import figures
from service.query.insights.figures import Backlog, Count, Reviewer, Timing
from service.query.insights.period import Period
from service.query.insights.selections import AGES, Scope
from service.query.insights.threads import (
    BACKLOGS,
    COUNTS,
    FIGURES,
    NEEDED,
    TIMINGS,
    UNANSWERED,
    WAITING,
    Threads,
    behind,
)
from service.query.search.index import planned_afresh

__all__ = ["AGES", "FIGURES", "NEEDED", "Period", "Scope", "Summary", "behind", "summarise"]

LONGEST_SHOWN = 5


@dataclass(frozen=True)
class Summary:
    """The keys of each dictionary are among `FIGURES`."""

    intervals: list[Period]
    counts: dict[str, Count]
    timings: dict[str, Timing]
    backlogs: dict[str, Backlog]  # As of now, whatever the period.
    reviewers: list[Reviewer]
    waiting: dict[str, Threads]  # As of now: the first few, longest first.
    gaps: Gaps


def summarise(connection: Connection, scope: Scope, longest: int = LONGEST_SHOWN) -> Summary:
    """Use a snapshot, so that the figures agree with each other."""
    intervals = scope.period.intervals()
    with planned_afresh(connection):
        return Summary(
            intervals,
            {name: figures.count(connection, scope, name, intervals) for name in COUNTS},
            {name: figures.timing(connection, scope, name) for name in TIMINGS},
            {name: figures.backlog(connection, scope, name) for name in BACKLOGS},
            figures.reviewers(connection, scope),
            {name: behind(connection, scope, name, size=longest) for name in (WAITING, UNANSWERED)},
            scope.repositories.gaps(connection, NEEDED),
        )
