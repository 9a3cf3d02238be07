"""Users, which only ever arrive embedded in something else and have no clock of their own."""

from collections.abc import Iterable

from sqlalchemy import Connection

from service.changes import Change
from service.db import bulk
from service.db.engine import upsert
from service.db.tables.mirror import users
from service.mirror.records import Source, User

_BLANK = dict.fromkeys(users.c.keys())


def store(connection: Connection, seen: Iterable[tuple[Source, User]]) -> list[Change]:
    """Create the unknown ones. Only a fetch overwrites: a late webhook may carry a name given up since."""
    latest = {user.id: (source, user) for source, user in seen}
    ids = sorted(latest)  # One order for everyone, so that two writers cannot deadlock.
    stored = {row["id"]: row for row in bulk.find(connection, users, ("id",), [(user_id,) for user_id in ids])}

    writes, renames = [], []
    for user_id in ids:
        source, user = latest[user_id]
        old = stored.get(user_id)
        if old is None:
            writes.append(_BLANK | user.fields | {"id": user_id})
            continue
        new = old | {name: value for name, value in user.fields.items() if source.is_fetch or old[name] is None}
        if new != old:
            writes.append(new)
        if new["login"] != old["login"]:
            renames.append(
                Change(
                    repository_id=None,
                    kind="user",
                    id=user_id,
                    action="updated",
                    origin=source.origin,
                    fields=["login"],
                )
            )
    upsert(connection, users, writes)
    return renames
