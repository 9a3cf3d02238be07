"""Which entry of the change feed, if any, a write to a row deserves. Pure."""

from service.kinds.fields import FIRST_SCHEMA
from service.kinds.records import Origin, Record, Ref, Source
from service.store.changes import Change
from service.store.merge import Merged, Row

_EMPTY: tuple[object, ...] = (None, [])


def for_merge(source: Source, record: Record, stored: Row | None, merged: Merged) -> Change | None:
    """Filling in a kind or a field that an upgrade has added is no change, and gets no entry."""
    kind, row = record.ref.kind, merged.row or {}
    changed = [name for name in merged.changed if name not in kind.quiet]
    unreported = kind.quiet | kind.added if kind.added else kind.quiet
    filled = [name for name in merged.filled if name not in unreported and row[name] not in _EMPTY] if stored else []
    if (stored and not changed and not filled) or (source.backfill and kind.since != FIRST_SCHEMA):
        return None
    # A fetch that only completes what a webhook has already announced has caught nothing.
    completes = stored and (record.version or 0) <= stored["mirror_version"] and set(changed) <= kind.not_in_webhooks
    is_change = not source.is_fetch or stored is None or (changed and not completes)
    return Change(
        repository_id=record.ref.repository_id,
        kind=kind.name,
        id=_id(record.ref, row),
        number=record.number,
        action="updated" if stored else "created",
        origin=source.origin if is_change else Origin.BACKFILL,
        fields=sorted(changed + filled) if stored else None,
        old_state=kind.state(stored) if stored else None,
        new_state=kind.state(row),
    )


def for_removal(source: Source, ref: Ref, number: int | None, row: Row | None) -> Change:
    return Change(
        repository_id=ref.repository_id,
        kind=ref.kind.name,
        id=_id(ref, row or {}),
        number=number,
        action="deleted",
        origin=source.origin,
        old_state=ref.kind.state(row) if row else None,
    )


def without_repeats(entries: list[Change]) -> list[Change]:
    """Rows with no numeric id, such as a pull request's files, have entries that cannot be told apart. One will do."""
    return list({id(each) if each.id else repr(each): each for each in entries}.values())


def _id(ref: Ref, row: Row) -> int | None:
    found: int | None = ref.parts[-1] if ref.kind.key == "id" else row.get("id")
    return found
