"""Load, save and delete mirror rows in bulk, link tables included."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, Table, bindparam, select

from service.db import bulk
from service.db.engine import upsert
from service.db.tables.mirror import tombstones
from service.mirror.kinds import CHILDREN, LABEL, MILESTONE, REPOSITORY, THREADS, Kind
from service.mirror.merge import Row
from service.mirror.records import Ref

_KEYS_PER_QUERY = 5000
_BOOKKEEPING = ("mirror_version", "mirror_lagging", "mirror_heard_at", "mirror_fetched_at")


class Tombstone(NamedTuple):
    buried_at: float
    certain: bool


def load(connection: Connection, refs: Iterable[Ref]) -> dict[Ref, Row]:
    found: dict[Ref, Row] = {}
    for kind, repository_id, keys in _grouped(refs):
        result = connection.execute(_select_rows(kind), {"repository_id": repository_id, "keys": keys})
        names = list(result.keys())
        rows = {row[kind.key]: row for row in (dict(zip(names, values, strict=True)) for values in result)}
        for name, table in kind.links.items() if rows else ():
            for row in rows.values():
                row[name] = []
            links = connection.execute(_select_links(table), {"repository_id": repository_id, "keys": list(rows)})
            for number, target in links:
                rows[number][name].append(target)
        found.update({Ref(kind, key if kind is REPOSITORY else repository_id, key): row for key, row in rows.items()})
    return found


def save(connection: Connection, rows: Mapping[Ref, Row], before: Mapping[Ref, Row]) -> None:
    by_kind: dict[Kind, list[Ref]] = defaultdict(list)
    for ref in rows:
        by_kind[ref.kind].append(ref)
    for kind, refs in by_kind.items():
        values = [
            rows[ref] | {"repository_id": ref.repository_id, kind.key: ref.key, "mirror_recount": True} for ref in refs
        ]
        bulk.upsert(connection, kind.table, _saved_columns(kind), values)
        for name, table in kind.links.items():
            sets = {ref: (set(before[ref][name] if ref in before else ()), set(rows[ref][name])) for ref in refs}
            _save_links(connection, table, sets)


def delete(connection: Connection, ref: Ref) -> list[tuple[Ref, int]]:
    """Delete a row and all that hangs on it. Returns the children that went with it, and their thread."""
    kind, repository_id, key = ref
    connection.execute(kind.table.delete().where(kind.scope == repository_id, kind.table.c[kind.key] == key))
    for link in kind.links.values():
        connection.execute(link.delete().where(link.c[0] == repository_id, link.c[1] == key))
    for thread in THREADS:
        if kind is LABEL:
            link = thread.links["label_ids"]
            connection.execute(link.delete().where(link.c[0] == repository_id, link.c[2] == key))
        elif kind is MILESTONE and "milestone_id" in thread.columns:
            within = (thread.scope == repository_id) & (thread.table.c.milestone_id == key)
            connection.execute(thread.table.update().where(within).values(milestone_id=None))
    children = []
    for child in CHILDREN:
        if child.number and kind in child.parents:
            within = (child.scope == repository_id) & (child.table.c[child.number] == key)
            ids = connection.scalars(child.table.delete().where(within).returning(child.table.c.id))
            children += [(Ref(child, repository_id, child_id), key) for child_id in ids]
    return children


def load_tombstones(connection: Connection, refs: Iterable[Ref]) -> dict[Ref, Tombstone]:
    found = {}
    for kind, repository_id, keys in _grouped(ref for ref in refs if ref.kind is not REPOSITORY):
        rows = connection.execute(_TOMBSTONES, {"repository_id": repository_id, "kind": kind.name, "keys": keys})
        found.update({Ref(kind, repository_id, key): Tombstone(at, certain) for key, at, certain in rows})
    return found


def save_tombstone(connection: Connection, ref: Ref, tombstone: Tombstone | None) -> None:
    identity = {"repository_id": ref.repository_id, "kind": ref.kind.name, "key": ref.key}
    if tombstone:
        upsert(connection, tombstones, [identity | tombstone._asdict()])
    else:
        connection.execute(tombstones.delete().filter_by(**identity))


def _save_links(connection: Connection, table: Table, sets: dict[Ref, tuple[set[int], set[int]]]) -> None:
    names = tuple(map(str, table.c.keys()))

    def link(ref: Ref, target: int) -> dict[str, int]:
        return dict(zip(names, (ref.repository_id, ref.key, target), strict=True))

    if dropped := [link(ref, target) for ref, (old, new) in sets.items() for target in old - new]:
        connection.execute(table.delete().where(*(column == bindparam(column.name) for column in table.c)), dropped)
    if added := [link(ref, target) for ref, (old, new) in sets.items() for target in new - old]:
        bulk.upsert(connection, table, names, added)


def _grouped(refs: Iterable[Ref]) -> Iterator[tuple[Kind, int, list[int]]]:
    groups: dict[tuple[Kind, int], set[int]] = defaultdict(set)
    for kind, repository_id, key in refs:
        groups[kind, 0 if kind is REPOSITORY else repository_id].add(key)
    for (kind, repository_id), unique in groups.items():
        keys = list(unique)
        for start in range(0, len(keys), _KEYS_PER_QUERY):
            yield kind, repository_id, keys[start : start + _KEYS_PER_QUERY]


_KEYS = bindparam("keys", expanding=True)  # type: ignore[var-annotated]
_TOMBSTONES = select(tombstones.c.key, tombstones.c.buried_at, tombstones.c.certain).where(
    tombstones.c.repository_id == bindparam("repository_id"),
    tombstones.c.kind == bindparam("kind"),
    tombstones.c.key.in_(_KEYS),
)


@cache
def _saved_columns(kind: Kind) -> tuple[str, ...]:
    recount = ["mirror_recount"] if "mirror_recount" in kind.table.c else []
    return (*kind.table.primary_key.columns.keys(), *kind.columns, *_BOOKKEEPING, *recount)


@cache
def _select_rows(kind: Kind) -> Select[Any]:
    statement = select(kind.table).where(kind.table.c[kind.key].in_(_KEYS))
    return statement if kind is REPOSITORY else statement.where(kind.scope == bindparam("repository_id"))


@cache
def _select_links(table: Table) -> Select[Any, Any]:
    repository, number, target = table.c
    within = (repository == bindparam("repository_id")) & number.in_(_KEYS)
    return select(number, target).where(within).order_by(number, target)
