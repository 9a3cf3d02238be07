"""Store the App that GitHub has created. Every process reads the result from SQL, so none restarts.

GitHub hands over an App's key once, in exchange for a code. So whatever can refuse does so before the exchange,
while the code still works, and the same code may be brought here any number of times.
"""

import dataclasses
import time
from functools import partial

from sqlalchemy import Connection

from service import tasks
from service.admin import tokens
from service.context import Context
from service.db import deployment_state
from service.db.engine import UNAVAILABLE
from service.db.vault import WrongSecretKey
from service.errors import GaplessError, UsageError
from service.github import budget, credentials, manifest
from service.store import accounts
from service.sync import app_status
from service.tasks.names import DISCOVER

APP_PAGE = "app_page"  # {"app_id", "name", "html_url", "organisation"}

_OTHER_REQUEST_SECONDS = 3
_STORE_SECONDS = 10
_RETRY_SECONDS = 0.2


class AppExists(UsageError):
    def __init__(self) -> None:
        super().__init__("An App is set up already. To use another, choose “Replace the App” on the set-up page.")


def is_needed(context: Context) -> bool:
    """Whether there are no credentials, or none that the secret key can decrypt."""
    try:
        return not credentials.load(context).usable
    except WrongSecretKey:
        return True


def require_no_other_app(context: Context, *, replace: bool) -> None:
    """Refuse to make an App that would go unused, or that would displace one unasked."""
    if context.settings.github_app_id:
        raise UsageError(
            "GITHUB_APP_ID names an App already. To use another, unset it and GITHUB_APP_PRIVATE_KEY, "
            "restart, and reload this page."
        )
    with context.db.read() as connection:  # A stored App counts even if the secret key cannot decrypt it.
        if not replace and deployment_state.get(connection, credentials.STORED_APP) is not None:
            raise AppExists


def finish(context: Context, code: str, *, replace: bool = False) -> manifest.Registered | None:
    """Collect the new App's secrets, store them encrypted and start a sweep. None if this code has done so already."""
    receipt = f"setup_code:{tokens.digest(code)}"  # Stored as false once tried, and as true once its App is saved.
    if _is_stored(context, receipt):
        return None
    require_no_other_app(context, replace=replace)
    with context.db.write() as connection:  # If the database takes no writes, fail while the code still works.
        if not (tried := deployment_state.get(connection, receipt) is not None):
            deployment_state.put(connection, receipt, False)
    try:
        app = manifest.exchange(context.settings, code)
    except manifest.UnknownCode:
        # A reload can overtake the first request, which has spent the code and is about to store the App.
        if tried and _is_stored(context, receipt, within_seconds=_OTHER_REQUEST_SECONDS):
            return None
        raise
    _store_patiently(context, app, receipt)
    return app


def look_for_installations(context: Context) -> None:
    """An App with no webhook gets no event when it is installed, so do not wait for the next sweep."""
    with context.db.write() as connection:
        budget.try_again_now(connection)
        tasks.schedule(connection, DISCOVER, hurry=True)


def _is_stored(context: Context, receipt: str, within_seconds: float = 0) -> bool:
    give_up_at = time.time() + within_seconds
    while True:
        with context.db.read() as connection:
            stored = bool(deployment_state.get(connection, receipt))
        if stored or time.time() >= give_up_at:
            return stored
        time.sleep(_RETRY_SECONDS)


def _store_patiently(context: Context, app: manifest.Registered, receipt: str) -> None:
    """Only this request holds the App's key, so it waits for a database that is restarting."""
    give_up_at = time.time() + _STORE_SECONDS
    try:
        context.db.write_patiently(partial(_store, context, app, receipt), may_wait=lambda: time.time() < give_up_at)
    except UNAVAILABLE:
        raise GaplessError(
            f"GitHub created {app.name}, but the database failed while its key was being stored. "
            "If the set-up page does not name that App, delete it in GitHub's settings and start again."
        ) from None


def _store(context: Context, app: manifest.Registered, receipt: str, connection: Connection) -> None:
    app_id = app.credentials.app_id
    secrets = dataclasses.replace(app.credentials, superseded_webhook_secret=context.settings.github_webhook_secret)
    page = {"app_id": app_id, "name": app.name, "html_url": app.html_url, "organisation": app.organisation}
    credentials.store(context, connection, secrets)
    owner = {"app_id": app_id, "login": app.owner_login, "id": app.owner_id}
    deployment_state.put(connection, accounts.APP_OWNER, owner)
    deployment_state.put(connection, receipt, True)
    deployment_state.put(connection, APP_PAGE, page)
    app_status.record(connection, app_id)
    tasks.schedule(connection, DISCOVER, hurry=True)
