"""An audit run by hand, in this process."""

import secrets
import time
from contextlib import suppress

from service.admin.foreground import Reporter, worth_waiting
from service.audit.run import Mode, abandon, audit
from service.audit.seen_rows import Finding
from service.context import Context
from service.db.engine import UNAVAILABLE
from service.db.tables.sync import audits
from service.errors import GaplessError, Wait
from service.github.budget import Priority
from service.github.faults import TooHeavy
from service.store.repositories import Repository
from service.sync.repository_run import Inactive, RepositoryRun, open_remote
from service.tasks.outcomes import retry_delay

_ATTEMPTS = 3


def verify(
    context: Context, repository: Repository, *, repair: bool, patient: bool, reporter: Reporter
) -> list[Finding]:
    """Every difference from GitHub. Raises a `GaplessError` if it cannot finish."""
    owner, failures = f"by hand {secrets.token_hex(8)}", 0
    try:
        while True:
            try:
                with open_remote(context, repository, Priority.BACKGROUND) as remote:
                    run = RepositoryRun(context, repository, remote, context.db.write, reporter.step)
                    return audit(run, owner, Mode.REPAIR if repair else Mode.CHECK)
            except Inactive:
                note = f" {repository.mirror_note}" if repository.mirror_note else ""
                raise GaplessError(f"It is frozen or disabled, so it cannot be compared.{note}") from None
            except Wait as wait:
                if not worth_waiting(wait, patient=patient):
                    raise
                reason, seconds = str(wait), max(wait.until - time.time(), 0)
            except TooHeavy as fault:
                if (failures := failures + 1) >= _ATTEMPTS:
                    raise
                reason, seconds = str(fault), retry_delay(failures)
            reporter.waiting(reason, seconds)
            time.sleep(seconds)
    finally:
        with suppress(*UNAVAILABLE), context.db.write() as connection:
            abandon(connection, audits.c.owner == owner)
