"""How a run can end, and the pure policy that picks what follows a failure."""

import random
from dataclasses import dataclass

from service.db.faults import is_outage
from service.errors import GaplessError, Wait, describe

MAX_ATTEMPTS = 8
FIRST_DELAY_SECONDS = 2
LONGEST_DELAY_SECONDS = 600


class Yield(Exception):
    """The work has had its turn. It goes to the back of the queue and resumes from what it committed."""


class Terminal(GaplessError):
    """A failure that another attempt would only repeat."""


class LeaseLost(Exception):
    """Another run has taken this task over, so this one may write nothing more."""


@dataclass(frozen=True)
class Done:
    pass


@dataclass(frozen=True)
class Later:
    """Run again at `at`, without spending an attempt. `cause` is None after a yield."""

    at: float
    cause: Wait | None = None


@dataclass(frozen=True)
class Retry:
    at: float
    error: str


@dataclass(frozen=True)
class Dead:
    error: str


Outcome = Done | Later | Retry | Dead


def retry_delay(attempts: int) -> float:
    """2, 6, 18 s and so on up to ten minutes, less up to a quarter: eight attempts span about 20 minutes."""
    delay: int = min(FIRST_DELAY_SECONDS * 3 ** min(attempts - 1, 10), LONGEST_DELAY_SECONDS)
    return delay * random.uniform(0.75, 1)


def after_failure(error: Exception, *, attempts: int, now: float, retry_forever: bool = False) -> Later | Retry | Dead:
    """Choose what follows a run that raised; `attempts` includes that run."""
    if isinstance(error, Yield):
        return Later(now)
    if is_outage(error):
        error = Wait("The database could not be reached.", until=now + FIRST_DELAY_SECONDS)
    if isinstance(error, Wait):
        return Later(error.until, error)
    if not retry_forever and (isinstance(error, Terminal) or attempts >= MAX_ATTEMPTS):
        return Dead(describe(error))
    return Retry(now + retry_delay(attempts), describe(error))
