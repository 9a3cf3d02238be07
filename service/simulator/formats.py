"""How GitHub writes times, JSON, cursors and errors on the wire."""

import base64
import hashlib
import json
import time
from datetime import UTC, datetime
from typing import Any

Json = dict[str, Any]
When = datetime | float | str | None


class Refusal(Exception):
    """An error answer. `kind` is its GraphQL type; `fields` join the message in a REST body."""

    def __init__(
        self, status: int, message: str, *, kind: str = "", headers: dict[str, str] | None = None, **fields: Any
    ) -> None:
        super().__init__(message)
        self.status, self.message, self.kind = status, message, kind
        self.headers, self.fields = headers or {}, fields


def not_found() -> Refusal:
    return Refusal(404, "Not Found")


def iso(seconds: float | None) -> str | None:
    return None if seconds is None else time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def epoch(when: When) -> int:
    """Turn a time into whole seconds. None is now, and a time with no zone is UTC."""
    if isinstance(when, str):
        when = datetime.fromisoformat(when)
    if isinstance(when, datetime):
        when = when.replace(tzinfo=when.tzinfo or UTC).timestamp()
    return int(time.time() if when is None else when)


def to_json(value: Any) -> bytes:
    # A lone surrogate has no UTF-8 form; backslashreplace writes it as a JSON escape.
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


def sha(*parts: object) -> str:
    return hashlib.sha1(repr(parts).encode(), usedforsecurity=False).hexdigest()


def to_cursor(position: tuple[Any, int]) -> str:
    return base64.urlsafe_b64encode(b"cursor:v2:" + to_json(position)).decode()


def from_cursor(cursor: str, like: list[tuple[Any, int]]) -> tuple[Any, int]:
    """Read a cursor, which must be comparable with the positions in `like`."""
    try:
        value, row_id = json.loads(base64.urlsafe_b64decode(cursor).removeprefix(b"cursor:v2:"))
        if not like or type(value) is type(like[0][0]):
            return value, int(row_id)
    except (ValueError, TypeError):
        pass
    raise Refusal(422, f"`{cursor}` does not appear to be a valid cursor.", kind="INVALID_CURSOR_ARGUMENTS")
