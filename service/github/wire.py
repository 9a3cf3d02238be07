"""JSON as GitHub sends it."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import Any

import msgspec

from service.errors import Malformed

#: One of GitHub's JSON objects.
Raw = dict[str, Any]

WEBHOOK_PATH = "/webhooks/github"

_decoder = cache(msgspec.json.Decoder)
_NUL = rb"\u0000"
# An escaped backslash or a whole surrogate pair is skipped over; only the captured escapes are replaced.
_UNSTORABLE = re.compile(r"\\(?:\\|u[dD][89abAB]..\\u[dD][c-fC-F]..|(u0000|u[dD][89a-fA-F]..))")


def decode(body: bytes, into: Any = Any) -> Any:
    """Parse JSON. NUL and lone surrogates, which databases refuse, become U+FFFD."""
    if not _has_escaped_nul(body):  # Of all that needs repair, only this would get past the parser.
        with suppress(ValueError, RecursionError):
            return _decoder(into).decode(body)
    text = _UNSTORABLE.sub(lambda match: "\ufffd" if match[1] else match[0], body.decode("utf-8-sig", "replace"))
    try:
        return _decoder(into).decode(text)
    except msgspec.ValidationError:
        raise Malformed("The body is JSON, but not an object.") from None
    except (msgspec.DecodeError, RecursionError):
        raise Malformed("The body is not JSON, or is nested too deeply.") from None


def _has_escaped_nul(body: bytes) -> bool:
    """One byte is found far faster than several, so only the stretch that has backslashes is searched."""
    first = body.find(b"\\")
    return first >= 0 and body.find(_NUL, first, body.rfind(b"\\") + len(_NUL)) >= 0


class reading:
    """Report any surprise in the structure of `what` as `Malformed`. A class, since a generator costs far more."""

    def __init__(self, what: str) -> None:
        self._what = what

    def __enter__(self) -> None:
        pass

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, KeyError):
            raise Malformed(f"The {self._what} has no `{error.args[0]}`.") from None
        if isinstance(error, (TypeError, ValueError, AttributeError, IndexError, OverflowError)):
            raise Malformed(f"The {self._what} does not have the structure that GitHub documents.") from None


def to_id(value: Any) -> int:
    """A 64-bit integer. GraphQL sends the big ones as strings."""
    number = int(value) if isinstance(value, str) else value
    if type(number) is not int or not -(2**63) <= number < 2**63:
        raise ValueError
    return number


def to_time(value: Any) -> datetime:
    """An ISO time or, as in some payloads, epoch seconds."""
    parsed = datetime.fromtimestamp(value, UTC) if type(value) is int else datetime.fromisoformat(value)
    if parsed.tzinfo is UTC and not parsed.microsecond:
        return parsed
    return parsed.replace(tzinfo=parsed.tzinfo or UTC, microsecond=0).astimezone(UTC)


def objects_at(raw: Raw, path: str) -> list[Raw]:
    """The object, or each in the list, under these keys joined by dots. Anything else there is passed over."""
    value: Any = raw
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    if isinstance(value, list):
        return [each for each in value if each and isinstance(each, dict)]
    return [value] if value and isinstance(value, dict) else []


def only(raw: Mapping[str, Any], keys: Iterable[str]) -> Raw:
    return {key: raw[key] for key in keys if key in raw}


def pick(raw: Mapping[str, Any], **keys: str) -> Raw:
    """Those of these keys that it has, under new names."""
    return {name: raw[key] for name, key in keys.items() if key in raw}
