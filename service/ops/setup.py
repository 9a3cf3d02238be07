"""From no credentials to an installed App. Every process reads the result from SQL, so none restarts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Row, select

from service.context import Context
from service.db import facts
from service.db.tables.github import installations
from service.errors import UsageError
from service.github import credentials, manifest
from service.github.installations import Standing
from service.sync import DISCOVER, accounts
from service.work import tasks

APP_PAGE = "app_page"  # {"app_id", "name", "html_url"}


@dataclass(frozen=True)
class Stage:
    """How far set-up has come."""

    has_app: bool
    has_token: bool
    from_environment: bool
    has_webhook: bool
    app_name: str | None  # Known only for an App that the set-up page made, as is its address.
    install_url: str | None
    installations: Sequence[Row[Any, Any, Any]]

    @property
    def installed(self) -> bool:
        return self.has_app and any(each.state == Standing.ACTIVE for each in self.installations)


def stage(context: Context) -> Stage:
    found = credentials.load(context)
    columns = installations.c
    with context.db.read() as connection:
        page = facts.get(connection, APP_PAGE)
        listed = connection.execute(
            select(columns.id, columns.account, columns.state)
            .where(columns.state != Standing.DELETED)
            .order_by(columns.account)
        ).all()
    ours = page and page["app_id"] == found.app_id
    return Stage(
        has_app=found.is_app,
        has_token=found.token is not None,
        from_environment=context.settings.github_app_id is not None,
        has_webhook=bool(credentials.webhook_secrets(context)),
        app_name=page["name"] if ours else None,
        install_url=f"{page['html_url']}/installations/new" if ours else None,
        installations=listed,
    )


def require_vacancy(context: Context, *, replace: bool) -> None:
    """Refuse to make an App that would go unused, or that would displace one unasked."""
    if context.settings.github_app_id:
        raise UsageError("GITHUB_APP_ID names an App already. Unset it and GITHUB_APP_PRIVATE_KEY to create another.")
    if not replace and credentials.load_stored(context):
        raise UsageError("An App is set up already. To use another, choose “Replace the App” on the set-up page.")


def finish(context: Context, code: str, *, replace: bool = False) -> manifest.Registered:
    """Collect the new App's secrets from GitHub, store them encrypted and start a sweep."""
    require_vacancy(context, replace=replace)
    app = manifest.exchange(context.settings, code)
    app_id = app.credentials.app_id
    with context.db.write() as connection:
        credentials.store(context, connection, app.credentials)
        facts.put(connection, accounts.APP_OWNER, {"app_id": app_id, "login": app.owner_login, "id": app.owner_id})
        facts.put(connection, APP_PAGE, {"app_id": app_id, "name": app.name, "html_url": app.html_url})
        tasks.ask(connection, DISCOVER, hurry=True)
    return app


def look_for_installations(context: Context) -> None:
    """An App with no webhook hears nothing of being installed, so do not wait for the next sweep."""
    with context.db.write() as connection:
        tasks.ask(connection, DISCOVER, hurry=True)
