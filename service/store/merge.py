"""The rules for merging one record into one row. Pure: no database, no clock.

Each field remembers the GitHub time that it is known as of, and the newest statement about a
field wins. That makes delivery order irrelevant even between shapes that carry different fields.
Only statements from the same second can disagree, and those are settled by asking GitHub again
once its replicas must have caught up.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from service.kinds import REPOSITORY, Kind
from service.kinds.records import Channel, Record, Source

#: A row's columns, plus a sorted list of ids for each link field.
Row = dict[str, Any]


@dataclass(slots=True)
class Merged:
    row: Row | None = None  # None: nothing to write.
    changed: list[str] = field(default_factory=list)
    filled: list[str] = field(default_factory=list)  # Fields that were unknown until now.
    disputed: bool = False  # Two statements from one second differ, so GitHub must be asked again.


@cache
def blank(kind: Kind) -> Row:
    """A row about which nothing is known. Like every `Row`, it is never changed in place."""
    return {
        **dict.fromkeys(kind.columns),
        **{name: [] for name in kind.links},
        "mirror_version": 0,
        "mirror_lagging": dict.fromkeys(kind.data),
        "mirror_heard_at": None,
        "mirror_fetched_at": None,
    }


def known_as_of(row: Mapping[Any, Any], name: str) -> int | None:
    """The GitHub time at which the field had this value. None if the field is unknown."""
    as_of: int | None = (row["mirror_lagging"] or {}).get(name, row["mirror_version"])
    return as_of


def is_known(row: Mapping[Any, Any], name: str) -> bool:
    """Tells a field that GitHub says is null from one that we have never read."""
    return (row["mirror_lagging"] or {}).get(name, 0) is not None


def holds(row: Mapping[Any, Any], name: str) -> bool:
    """It has a value, or GitHub's own null."""
    return row[name] not in (None, []) or is_known(row, name)


def fresh_until(row: Mapping[Any, Any], overlap: float, skew: float = 0) -> float:
    """Until when, on our clock, a lagging replica might still contradict this row."""
    changed_at = row["mirror_version"] - skew + (1 if overlap else 0)  # GitHub's times are rounded down.
    return float(max(changed_at, row["mirror_heard_at"] or 0) + overlap)


def has_recent_webhook(row: Mapping[Any, Any], source: Source, overlap: float) -> bool:
    return bool((row["mirror_heard_at"] or 0) + overlap > source.at)


def same(ours: Any, theirs: Any) -> bool:
    # Empty text is null in one of GitHub's APIs and "" in another.
    return bool(ours == theirs or (ours in (None, "") and theirs in (None, "")))


def merge(stored: Row, record: Record, source: Source, overlap: float) -> Merged:
    kind, result = record.ref.kind, Merged()
    fresh = fresh_until(stored, overlap, source.skew) > source.at
    if kind.order:
        version: int | None = _place_in_order(stored, kind.order(stored), kind.order(record.fields), source, overlap)
    else:
        version = _effective_version(stored, record, source, fresh)
    if stored is blank(kind) and record.fields:  # Nothing can disagree with it.
        row = _updated(stored, record, source, record.fields, dict.fromkeys(record.fields, version or 0))
        return Merged(row, filled=list(record.fields))

    recent_webhook = has_recent_webhook(stored, source, overlap)
    # A repair overrules timestamps, but not a webhook that GitHub's replicas may not have caught up with.
    forced = source.channel is Channel.REPAIR and not (recent_webhook and (version or 0) < stored["mirror_version"])
    wins_ties = not record.embedded and (not recent_webhook if source.is_fetch else source.channel is Channel.WEBHOOK)

    lagging, row_version = stored["mirror_lagging"] or {}, stored["mirror_version"]
    values: Row = {}
    times: dict[str, int | None] = {}
    for name, value in record.fields.items():
        known_at = lagging.get(name, row_version)
        as_of = (known_at or 0) if version is None else version
        if known_at is None:
            values[name], times[name] = value, as_of
            result.filled.append(name)
        elif stored[name] == value or same(stored[name], value):
            if as_of > known_at:
                times[name] = as_of
        elif as_of > known_at or forced:
            values[name], times[name] = value, as_of
            result.changed.append(name)
        elif as_of == known_at and not record.embedded:
            quiet = name in kind.quiet
            result.disputed |= not quiet and (fresh or not source.is_fetch)
            # No lookup follows a dispute about a quiet field, so a webhook may fill one but not replace it.
            wins_quietly = source.is_fetch or (wins_ties and stored[name] is None)
            if wins_quietly if quiet else wins_ties:
                values[name] = value
                result.changed.append(name)

    if values and kind.dependent and _invalidate_dependents(stored, record, version, values, times):
        result.filled = [name for name in result.filled if times.get(name) is not None]
        invalidated = [name for name in values if times.get(name, 0) is None and stored[name] is not None]
        result.changed = [name for name in result.changed if name in values] + invalidated
    for name in record.hidden:  # An empty value is now known to be wrong. Any other may still be right.
        known_at = lagging.get(name, row_version)
        if known_at is not None and known_at <= (version or 0) and not stored[name]:
            values[name] = times[name] = None
            result.changed.append(name)
    if values or times:
        result.row = _updated(stored, record, source, values, times)
    return result


def _updated(stored: Row, record: Record, source: Source, values: Row, times: Mapping[str, int | None]) -> Row:
    """A copy of the row with these values, and with the fields in `times` known as of those."""
    kind, row = record.ref.kind, stored | values
    as_of = {**dict.fromkeys(kind.data, stored["mirror_version"]), **(stored["mirror_lagging"] or {}), **times}
    newest = row["mirror_version"] = max(filter(None, set(as_of.values())), default=0)
    row["mirror_lagging"] = {name: time for name, time in as_of.items() if time != newest} or None
    if source.is_fetch:
        row["mirror_fetched_at"] = source.at
    elif not (record.embedded and kind is REPOSITORY):  # Every webhook embeds its repository.
        row["mirror_heard_at"] = max(source.at, stored["mirror_heard_at"] or 0)
    return row


def _invalidate_dependents(
    stored: Row, record: Record, version: int | None, values: Row, times: dict[str, int | None]
) -> bool:
    """Amends `values` and `times`, so that no field describes a state that the row has left. True if it did.

    An `issues.closed` webhook does not say who closed it, so the null from when it was open must not stand.
    Nor may a late snapshot of the open issue bring that null back.
    """
    amended = False
    for dependent in record.ref.kind.dependent:
        name, given = dependent.name, record.fields.keys() & dependent.depends_on
        if name in values:
            if any(record.fields[each] != values.get(each, stored[each]) for each in given):
                del values[name]
                times.pop(name, None)
                amended = True
        elif name not in record.fields and any(
            is_known(stored, each) and values[each] != stored[each] for each in given if each in values
        ):
            known_at = known_as_of(stored, name)
            if known_at is not None and known_at <= (version or 0):
                values[name] = times[name] = None
                amended = True
    return amended


def _effective_version(stored: Row, record: Record, source: Source, fresh: bool) -> int | None:
    """A pull request has two clocks, so a current read can be dated before the row's version.

    Once the row is no longer fresh, a read counts as current unless its own clock has gone back.
    """
    ours, theirs = stored.get(record.clock or ""), record.fields.get(record.clock or "")
    if source.is_fetch and not fresh and ours and theirs and theirs >= ours:
        return int(max(record.version or 0, stored["mirror_version"]))
    return record.version


def _place_in_order(stored: Row, ours: tuple[Any, ...], theirs: tuple[Any, ...], source: Source, overlap: float) -> int:
    """The version of a record whose kind has an order of states and no clock: one past the row's, equal, or one short.

    GitHub does let a row go back, as when an App reopens a check run. So a read is believed, once no replica can lag.
    """
    version: int = stored["mirror_version"]
    differing = [(old, new) for old, new in zip(ours, theirs, strict=True) if None not in (old, new) and old != new]
    if not version or (differing and differing[0][1] > differing[0][0]):
        return version + 1
    written_at = max(stored["mirror_heard_at"] or 0, stored["mirror_fetched_at"] or 0)
    return version - 1 if differing and not (source.is_fetch and written_at + overlap <= source.at) else version
