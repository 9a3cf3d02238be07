"""How a kind of row is declared. Its tables, and all that the rest of the mirror needs to know, follow from that."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, Any, Final, NamedTuple

from sqlalchemy import BigInteger, Boolean, Column, ColumnElement, Index, PrimaryKeyConstraint, Table, text

from service.db.tables import metadata, partial_index
from service.db.types import Json, Seconds
from service.kinds.fields import FIRST_SCHEMA, Field

if TYPE_CHECKING:
    from service.kinds.reader import Reader

USER: Final = "user"


class Fetch(Enum):
    BY_TIME = auto()  # A REST list that takes `since`. If it has `Children`, a backfill may fetch it with the sets.
    WHOLE = auto()  # A REST list that has to be read whole.
    NEWEST_FIRST = auto()  # A GraphQL connection of the repository.
    WITH_PARENT = auto()  # Nested in the parent's GraphQL node. Each row has a life of its own.
    AS_SET = auto()  # A connection of a thread, fetched whenever the thread moves and replaced whole.
    BY_COMMIT = auto()  # Commits, each with all its rows, whenever the pulse shows that those have changed.


class RestChildren(NamedTuple):
    """A part of a set that only REST lists."""

    path: str  # With `{}` for the thread's number.
    on: "Kind"
    total: tuple[str, str]  # The thread's field, and the key in it, that counts these rows.
    values: Mapping[str, Any]  # Fields that all its rows share.


@dataclass(frozen=True)
class Rest:
    path: str = ""  # Its list, below the repository.
    query: str = ""
    in_thread: str = ""  # One thread's list, with `{}` for the number.
    thread_url: str = ""  # The key whose URL ends in the number of the row's thread.
    address: str = ""  # The GraphQL field whose value ends one row's path.
    by_key: bool = True  # False: a row cannot be asked for by its key, so it is looked up by reading the whole list.
    children: tuple[RestChildren, ...] = ()


@dataclass(frozen=True)
class Children:
    """A GraphQL connection of the parent that holds rows of this kind."""

    name: str
    first: int = 100
    _: KW_ONLY
    first_in_delta: int | None = None  # A smaller first page, for listings that also ask for costly fields.
    #: Given the parent's table: how many a thread is likely to have, where each one asked for costs points.
    expected: Callable[[Table], ColumnElement[int]] | None = None
    on: tuple["Kind", ...] = ()  # The parents that have it, if not all do.
    select: str = ""  # What to ask of each node, if not the kind's fields.
    values: Mapping[str, Any] = field(default_factory=dict)  # Fields that all its rows share.
    replies: tuple[str, str] | None = None  # Each node's own connection of this kind, and the field for that node's id.
    inner: tuple[str, str] | None = None  # A connection among each node's fields, and what to ask of its nodes.
    is_capped: bool = False  # GitHub may list fewer rows than it counts.
    total: str = ""  # The parent's field that counts them, where the connection's own count is capped too.
    #: Given a node, the repository's id and the thread's number: the object to read, or None if the node is no row.
    convert: Callable[[dict[str, Any], int, int], dict[str, Any] | None] | None = None


@dataclass(frozen=True)
class GraphQL:
    type: str = ""
    connection: str = ""  # Of the repository.
    by_number: str = ""  # The repository's field that finds one.
    pulse: str = ""  # The arguments and selection of that connection whose answer changes whenever the kind does.
    #: What to ask of a commit to learn whether a token may read the kind. GitHub refuses it only where there is
    #: something to hide, so an answer for a commit with no checks proves nothing.
    probe: str = ""
    select: str = ""  # What to ask for, if that is not simply where the fields are.
    children: tuple[Children, ...] = ()
    deleted: str = ""  # A field that is set on a placeholder for a deleted row.
    optional: tuple[str, ...] = ()  # Fields that some servers lack. They are then left out, and stay unknown.


class Webhook(NamedTuple):
    """An event whose payload holds rows of this kind, beside their parent."""

    event: str
    path: str = ""  # Where they are in the payload: one object, or a list.
    is_subject: bool = True  # The action is about this row, so `deleted` removes it.
    actions: tuple[str, ...] | None = None  # It is read only for these.
    missed_by_sweep: tuple[str, ...] = ()  # Actions that move no time that a sweep watches.
    read: "Callable[[Reader, dict[str, Any]], int | None] | None" = None  # In place of `path`. Gives the thread.
    keeps_payload: bool = True  # False: it quotes text whose deletion may send no webhook, so it is erased once read.
    is_optional: bool = False  # Older Apps and servers lack it. The audit then finds the changes that it would report.


class Mention(NamedTuple):
    """Rows of a set name a row of these kinds, and GitHub changes or hides them when that row is deleted."""

    kinds: tuple["Kind", ...]
    columns: Mapping[str, str]  # Ours, each with the column of the named row that it equals.


class Count(NamedTuple):
    """Rows of `holder` count rows of this kind: those of the same thread or, with `by`, those that name them there."""

    holder: "Kind"
    by: str | None = None


class OnCommit(NamedTuple):
    """Rows of this kind belong to the commit whose SHA begins their identity, and are complete commit by commit."""

    commits: "Kind"  # The kind that stands for those commits.
    state_fields: tuple[str, ...]  # What `Kind.state` reads.
    latest_of: tuple[str, ...] = ()  # Of a commit's rows that agree in these, the highest key replaces the others.
    is_combined: bool = True  # Its state counts towards the commit's.


class OtherShape(NamedTuple):
    """Another kind that REST lists as this one, marked by a key of its name."""

    kind: "Kind"
    convert: Callable[[dict[str, Any]], dict[str, Any]]  # Into that kind's own shape.
    clock: str


@dataclass(frozen=True, eq=False, repr=False)
class Kind:
    name: str
    table_name: str
    _: KW_ONLY
    fields: Sequence[Field]
    identity: tuple[str, ...] = ("id",)  # With the repository, these identify a row.
    number: str | None = None  # The field that holds its thread's number.
    parents: tuple["Kind", ...] = ()  # Kinds of thread. A row dies with its parent.
    on_commit: OnCommit | None = None
    #: In place of a clock: values that only rise from one state of a row to the next. A None ties with any value.
    order: Callable[[Mapping[str, Any]], tuple[Any, ...]] | None = None
    clock: str | None = "updated_at"  # None: it borrows its parent's, or has none.
    since: str = FIRST_SCHEMA  # The schema that added it.

    permission: str = "metadata"
    is_optional: bool = False  # Without the permission it is "not enabled", which is no problem.
    webhooks: tuple[Webhook, ...] = ()
    switch: str | None = None  # The repository's setting that hides it.
    fetch: Fetch | None = None
    rest: Rest = field(default_factory=Rest)
    graphql: GraphQL = field(default_factory=GraphQL)
    other_shape: OtherShape | None = None
    counted_by: tuple[Count, ...] = ()
    mentions: tuple[Mention, ...] = ()
    listed_in_parallel: bool = False  # A large backfill lists it on a second thread.
    trusts_empty_pulse: bool = False  # A first listing is skipped if the pulse counts none.
    is_transferable: bool = False  # It can move to another repository, and its children then send no webhooks.

    is_private: Callable[[Mapping[str, Any]], bool] | None = None  # Of GitHub's object: it must not be mirrored.
    may_be_hidden: Callable[[Mapping[str, Any]], bool] | None = None  # Of our row: its absence proves nothing.
    state: Callable[[Mapping[str, Any]], str | None] = lambda row: row.get("state")  # As the change feed words it.

    scope_name: str = "repository_id"
    extras: Sequence[Column[Any] | Index] = ()  # Indexes, and columns of our own.
    table: Table = field(init=False)
    links: Mapping[str, Table] = field(init=False)  # By field name.

    def __post_init__(self) -> None:
        links = {each.name: _link_table(self, *each.link) for each in self.fields if each.link}
        object.__setattr__(self, "table", _table(self))
        object.__setattr__(self, "links", links)

    def __repr__(self) -> str:
        return self.name

    @cached_property
    def key(self) -> str:
        """The field that identifies a row, or the last of several."""
        return self.identity[-1]

    @cached_property
    def scope(self) -> Column[Any]:
        """The column that holds the repository's id."""
        return self.table.c[self.scope_name]

    @cached_property
    def data(self) -> Mapping[str, Field]:
        """The fields that are not part of the identity, by name."""
        return {each.name: each for each in self.fields if each.name not in self.identity}

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """Those of `data` that are in the kind's own table."""
        return tuple(name for name in self.data if name not in self.links)

    @cached_property
    def quiet(self) -> frozenset[str]:
        """A difference in these makes no change entry, and no dispute between a webhook and a fetch."""
        return self.names(lambda f: not f.is_reported or f.drifts_until or f.drifting_keys or f.moves_with)

    @cached_property
    def not_in_webhooks(self) -> frozenset[str]:
        return self.names(lambda each: not each.in_webhooks)

    @cached_property
    def prose(self) -> frozenset[str]:
        return self.names(lambda each: each.is_prose)

    @cached_property
    def added(self) -> frozenset[str]:
        """Fields that came in a later schema than the kind."""
        return self.names(lambda each: each.since > self.since)

    @cached_property
    def dependent(self) -> tuple[Field, ...]:
        return tuple(each for each in self.fields if each.depends_on)

    @cached_property
    def references(self) -> Mapping[str, "Kind"]:
        """The fields that hold ids of another kind's rows, each with that kind."""
        return {each.name: each.refers_to for each in self.fields if isinstance(each.refers_to, Kind)}

    @cached_property
    def moves_with(self) -> frozenset[str]:
        """The parent's fields whose change alters rows of this kind with no event."""
        return frozenset(name for each in self.fields for name in each.moves_with)

    @cached_property
    def count_field(self) -> str | None:
        return next(iter(self.names(lambda each: each.counts_children)), None)

    @cached_property
    def is_thread(self) -> bool:
        return self.identity == (self.number,)

    @cached_property
    def is_set(self) -> bool:
        return self.fetch is Fetch.AS_SET

    @property
    def listed_with(self) -> "Kind":
        """The kind whose listing brings these rows."""
        if self.on_commit:
            return self.on_commit.commits
        return self.parents[0] if self.fetch is Fetch.WITH_PARENT else self

    @cached_property
    def is_by_commit(self) -> bool:
        """It stands for commits, or belongs to them."""
        return self.listed_with.fetch is Fetch.BY_COMMIT

    def shown_by(self, raw: Mapping[str, Any]) -> "Kind":
        """The kind of an object that has this kind's shape."""
        return self.other_shape.kind if self.other_shape and raw.get(self.other_shape.kind.name) else self

    def names(self, condition: Callable[[Field], object]) -> frozenset[str]:
        return frozenset(name for name, each in self.data.items() if condition(each))

    def qualified(self, field_name: str) -> str:
        return f"{self.name}.{field_name}"


def _table(kind: Kind) -> Table:
    name, stored = kind.table_name, [each for each in kind.fields if not each.link]
    order = ("id", kind.scope_name) if kind.identity == ("id",) else (kind.scope_name, *kind.identity)
    columns = {each.name: each.type for each in stored}
    # With an index on each column of users, `repos purge` can tell whom nothing mentions.
    users = [each.name for each in stored if each.refers_to == USER]
    return Table(
        name,
        metadata,
        *(
            Column(column, type_, autoincrement=False)
            for column, type_ in ({kind.scope_name: BigInteger} | columns).items()
        ),
        # The newest GitHub time, in epoch seconds, that any field is known as of.
        Column("mirror_version", BigInteger, nullable=False, server_default="0"),
        # The exceptions: fields known as of an earlier time, or (null) never yet known.
        Column("mirror_lagging", Json),
        Column("mirror_heard_at", Seconds),  # When a webhook last changed the row.
        Column("mirror_fetched_at", Seconds),  # When an API read last changed it.
        *(_recount_flag(name) if kind.count_field else ()),
        *kind.extras,
        *(partial_index(None, column, where=f"{column} IS NOT NULL") for column in users),
        PrimaryKeyConstraint(*dict.fromkeys(order)),
    )


def _recount_flag(table: str) -> list[Column[Any] | Index]:
    """Set on a row that has changed: its count of children is to be checked against the children held."""
    sqlite, postgresql = text("mirror_recount = 1"), text("mirror_recount")
    index = Index(f"ix_{table}_recount", "repository_id", sqlite_where=sqlite, postgresql_where=postgresql)
    return [Column("mirror_recount", Boolean), index]


def _link_table(kind: Kind, name: str, target: str) -> Table:
    owner = {"pull_request": "pull"}.get(kind.name, kind.name) + f"_{kind.key}"
    types = {"repository_id": BigInteger, owner: next(x.type for x in kind.fields if x.name == kind.key)}
    columns = (Column(each, type_, primary_key=True) for each, type_ in (types | {target: BigInteger}).items())
    return Table(name, metadata, *columns, Index(None, target))
