"""Who we are to GitHub. The environment wins over what the set-up page stored."""

from dataclasses import dataclass, field

import msgspec
from sqlalchemy import Connection

from service.context import Context
from service.db import deployment_state
from service.db.vault import WrongSecretKey

STORED_APP = "app_credentials"


@dataclass(frozen=True)
class Credentials:
    app_id: str | None = None
    private_key: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)  # Used only without an App.

    @property
    def is_app(self) -> bool:
        return self.app_id is not None

    @property
    def usable(self) -> bool:
        return self.is_app or self.token is not None


@dataclass(frozen=True)
class StoredApp:
    app_id: str
    private_key: str = field(repr=False)
    webhook_secret: str | None = field(default=None, repr=False)
    previous_webhook_secret: str | None = field(default=None, repr=False)
    # What GITHUB_WEBHOOK_SECRET was when this App was created. That value belongs to an earlier App.
    superseded_webhook_secret: str | None = field(default=None, repr=False)


def load(context: Context) -> Credentials:
    settings = context.settings
    if not settings.github_app_id and (stored := load_stored(context)):
        return Credentials(stored.app_id, stored.private_key)
    return Credentials(settings.github_app_id, settings.github_app_private_key, settings.github_token)


def webhook_secrets(context: Context) -> tuple[str, ...]:
    """The secrets that a delivery may be signed with. Needs no database when the environment has App and secret."""
    current, previous = (context.settings.github_webhook_secret, context.settings.github_webhook_secret_previous)
    if current:
        configured = tuple(filter(None, (current, previous)))
        newer = newer_than_secret(context)
        return (newer.webhook_secret, *configured) if newer and newer.webhook_secret else configured
    stored = load_stored(context)
    if stored is None or not stored.webhook_secret:
        return ()
    return tuple(filter(None, (stored.webhook_secret, stored.previous_webhook_secret, previous)))


def newer_than_secret(context: Context) -> StoredApp | None:
    """The stored App, if it was created after GITHUB_WEBHOOK_SECRET was set. GitHub then signs with the App's own."""
    settings = context.settings
    try:
        stored = None if settings.github_app_id else load_stored(context)
    except WrongSecretKey:
        return None
    superseded = stored and stored.superseded_webhook_secret
    in_force = (settings.github_webhook_secret, settings.github_webhook_secret_previous)
    return stored if superseded and superseded in in_force else None


def load_stored(context: Context) -> StoredApp | None:
    with context.db.read() as connection:
        sealed = deployment_state.get(connection, STORED_APP)
    return msgspec.json.decode(context.vault.open(sealed), type=StoredApp) if sealed else None


def store(context: Context, connection: Connection, app: StoredApp) -> None:
    deployment_state.put(connection, STORED_APP, context.vault.seal(msgspec.json.encode(app).decode()))
