"""Load, save and delete mirror rows in bulk, link tables included."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from operator import itemgetter
from typing import NamedTuple

from sqlalchemy import Connection, Table, bindparam

from service import kinds
from service.db import bulk
from service.db.engine import upsert
from service.db.tables.sync import thread_sets, tombstones
from service.kinds import Kind
from service.kinds.records import Ref
from service.store import former_names
from service.store.merge import Row

_BOOKKEEPING = ("mirror_version", "mirror_lagging", "mirror_heard_at", "mirror_fetched_at")
_RECOUNT = {"mirror_recount": True}


class Tombstone(NamedTuple):
    buried_at: float  # When we deleted the row. These are the names of the columns.
    certain: bool


def load(connection: Connection, refs: Iterable[Ref]) -> dict[Ref, Row]:
    wanted: dict[Kind, list[tuple[object, ...]]] = defaultdict(list)
    for ref in set(refs):
        if not ref.is_stand_in:
            wanted[ref.kind].append((ref.repository_id, *ref.parts))
    found: dict[Ref, Row] = {}
    for kind, keys in wanted.items():
        found |= _find(connection, kind, kind.identity, keys)
    return found


def children(connection: Connection, kind: Kind, threads: Iterable[tuple[int, int]]) -> dict[Ref, Row]:
    """The rows of this kind under these threads, each given as repository id and number."""
    return _find(connection, kind, (kind.number or "",), set(threads))


def save(connection: Connection, rows: Mapping[Ref, Row], before: Mapping[Ref, Row]) -> None:
    by_kind: dict[Kind, list[Ref]] = defaultdict(list)
    for ref in rows:
        by_kind[ref.kind].append(ref)
    for kind, refs in by_kind.items():
        created = [rows[ref] | (_identity(ref) | _RECOUNT) for ref in refs if ref not in before]
        bulk.upsert(connection, kind.table, (*_always_saved(kind), *kind.columns), created)
        _update(connection, kind, {ref: rows[ref] for ref in refs if ref in before}, before)
        for name, table in kind.links.items():
            lists = ((ref, before[ref][name] if ref in before else [], rows[ref][name]) for ref in refs)
            _save_links(connection, table, {ref: (set(old), set(new)) for ref, old, new in lists if old != new})
    former_names.record(connection, before, {ref: rows[ref] for ref in by_kind.get(kinds.REPOSITORY, ())})


def delete(connection: Connection, ref: Ref) -> list[Ref]:
    """Delete a row, its children and every reference to it. Returns those children."""
    kind, repository_id, key = ref
    connection.execute(kind.table.delete().filter_by(**_identity(ref)))
    for link in kind.links.values():
        connection.execute(link.delete().where(link.c[0] == repository_id, link.c[1] == key))
    for other, name in referrers(kind):
        if name in other.links:
            link = other.links[name]
            connection.execute(link.delete().where(link.c[0] == repository_id, link.c[2] == key))
        else:
            within = (other.scope == repository_id) & (other.table.c[name] == key)
            connection.execute(other.table.update().where(within).values({name: None}))
    taken = []
    for child in kinds.children(kind):
        deletion = child.table.delete().where(child.scope == repository_id, child.table.c[child.number or ""] == key)
        deleted = connection.execute(deletion.returning(*child.table.primary_key)).mappings()
        taken += [Ref.of(child, repository_id, row) for row in deleted]
    if kinds.children(kind, kinds.Fetch.AS_SET):
        connection.execute(thread_sets.delete().filter_by(repository_id=repository_id, number=key))
    return taken


@cache
def referrers(kind: Kind) -> list[tuple[Kind, str]]:
    """Each kind and field that holds ids of this kind's rows."""
    return [(other, name) for other in kinds.CONTENT for name, target in other.references.items() if target is kind]


def load_tombstones(connection: Connection, refs: Iterable[Ref]) -> dict[Ref, Tombstone]:
    found = find_about(connection, tombstones, refs)
    return {ref: Tombstone(row["buried_at"], row["certain"]) for ref, row in found.items()}


def find_about(connection: Connection, table: Table, refs: Iterable[Ref]) -> dict[Ref, Row]:
    """From a table of ours whose key names a row of any kind."""
    wanted = {(ref.repository_id, ref.kind.name, ref.stored_key): ref for ref in refs}
    found = bulk.find(connection, table, ("repository_id", "kind", "key"), wanted)
    return {wanted[row["repository_id"], row["kind"], row["key"]]: row for row in found}


def save_tombstone(connection: Connection, ref: Ref, tombstone: Tombstone | None) -> None:
    identity = {"repository_id": ref.repository_id, "kind": ref.kind.name, "key": ref.stored_key}
    if tombstone:
        upsert(connection, tombstones, [identity | tombstone._asdict()])
    else:
        connection.execute(tombstones.delete().filter_by(**identity))


def _identity(ref: Ref) -> Row:
    return dict(zip((ref.kind.scope_name, *ref.kind.identity), (ref.repository_id, *ref.parts), strict=True))


def _find(
    connection: Connection, kind: Kind, by: tuple[str, ...], keys: Collection[Sequence[object]]
) -> dict[Ref, Row]:
    found = bulk.find(connection, kind.table, (kind.scope_name, *by), keys, links=tuple(kind.links.items()))
    for name in kind.links:
        for row in found:
            row[name].sort()
    return {Ref.of(kind, row[kind.scope_name], row): row for row in found}


def _update(connection: Connection, kind: Kind, rows: Mapping[Ref, Row], before: Mapping[Ref, Row]) -> None:
    """Sets only the columns that differ in some row, which spares the indexes on the others."""
    old, new = [before[ref] for ref in rows], [row | (_identity(ref) | _RECOUNT) for ref, row in rows.items()]
    changed = [name for name in kind.columns if list(map(itemgetter(name), old)) != list(map(itemgetter(name), new))]
    bulk.update(connection, kind.table, (*_always_saved(kind), *changed), new)


def _save_links(connection: Connection, table: Table, sets: dict[Ref, tuple[set[int], set[int]]]) -> None:
    names = bulk.column_names(table)

    def link(ref: Ref, target: int) -> dict[str, int]:
        return dict(zip(names, (ref.repository_id, ref.key, target), strict=True))

    if dropped := [link(ref, target) for ref, (old, new) in sets.items() for target in old - new]:
        connection.execute(table.delete().where(*(column == bindparam(column.name) for column in table.c)), dropped)
    if added := [link(ref, target) for ref, (old, new) in sets.items() for target in new - old]:
        bulk.upsert(connection, table, names, added)


@cache
def _always_saved(kind: Kind) -> tuple[str, ...]:
    recount = ["mirror_recount"] if "mirror_recount" in kind.table.c else []
    return (*kind.table.primary_key.columns.keys(), *_BOOKKEEPING, *recount)
