"""Turn GitHub's objects into records, as their kinds declare. A key that is absent stays absent."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from types import NoneType
from typing import Any, NamedTuple, NoReturn, cast

from sqlalchemy import BigInteger, Boolean, Text

from service.db.types import Timestamp
from service.errors import Malformed
from service.github.wire import Raw, reading, to_id, to_time
from service.kinds import user
from service.kinds.declaration import USER, Kind
from service.kinds.fields import At, Field, NoValue
from service.kinds.records import UNREADABLE_KEY, Item, Poison, Record, Ref, User

#: Gives the numeric ids of these nodes of a kind, or None if it cannot.
FindIds = Callable[[Kind, list[Raw]], list[int] | None]
#: The state in which an embedded object was last read, and the items read from it. An account's key is its id, and any
#: other object's is its kind, repository and id.
Memo = dict[int | tuple[Kind, int, object], tuple[object, list[Item]]]

_LAST_NUMBER = re.compile(r"/(\d+)$")
_NOT_READ: tuple[object, list[Item]] = (None, [])
_UNKNOWN, _HIDDEN = NoValue.UNKNOWN, NoValue.HIDDEN


class Reader:
    """Collects the items that objects of one repository describe, from REST's answers and from webhooks."""

    api = "rest"

    def __init__(self, repository_id: int, memo: Memo | None = None) -> None:
        """Readers whose items go into one ingest may share a `memo`."""
        self.repository_id = repository_id
        self.items: list[Item] = []
        self._memo = {} if memo is None else memo
        self._place = ""  # The `Kind.qualified` field that is being read.

    def read(
        self,
        kind: Kind,
        raw: Raw,
        *,
        number: int | None = None,
        version: int | None = None,
        given: Mapping[str, Any] | None = None,
        embedded: bool = False,
    ) -> Record:
        """`number` and `version` are those of its thread, and `given` holds fields that the answer implies."""
        with reading(kind.name):
            clock, listed_as = kind.clock, None
            if (other := kind.other_shape) and kind.shown_by(raw) is other.kind:
                kind, raw, clock, listed_as = other.kind, other.convert(raw), other.clock, kind
            values, hidden = self._values(kind, raw)
            values |= given or {}
            if kind.number and kind.parents:
                number = values[kind.number] = number or int(_LAST_NUMBER.findall(raw[kind.rest.thread_url])[0])
            ref = _take_identity(kind, self.repository_id, values)
            if clock and clock in values:
                if values[clock] is None:
                    raise Malformed(f"The {kind.name}'s `updated_at` is null.")
                version = int(values[clock].timestamp())
            elif clock:
                version = None
            record = Record(ref, values, ref.key if kind.is_thread else number, version, clock, embedded)
            record.listed_as, record.hidden = listed_as, hidden
            record.commented = kind.is_transferable and bool(raw.get("comments"))
            self.items.append(record)
            return record

    def read_embedded(self, kind: Kind, raw: Raw, *, state: object = None) -> Any:
        """Returns its key. The same few objects are embedded again and again, so each state of one is read once."""
        state, memo_key = state or raw, (kind, self.repository_id, raw["id"])
        known_state, items = self._memo.get(memo_key, _NOT_READ)
        if known_state == state:
            self.items += items
        else:
            start = len(self.items)
            self.read(kind, raw, embedded=True)
            self._memo[memo_key] = (state, self.items[start:])
        return cast(Record, self.items[-1]).ref.key

    def read_or_reject(self, kind: Kind, raw: Any, **context: Any) -> Record | None:
        """As `read`, but a row that cannot be read becomes a `Poison` item, so that its neighbours land."""
        try:
            with reading(kind.name):
                if kind.is_private and isinstance(raw, dict) and kind.is_private(raw):
                    return None
            return self.read(kind, raw, **context)
        except Malformed as error:
            number = context.get("number")
            if kind.is_set and number:
                ref = Ref.children(kind, self.repository_id, number)
            else:
                ref = Ref(kind, self.repository_id, self.key(kind, raw))
            counted = not isinstance(raw, dict) or kind.shown_by(raw) is kind
            self.items.append(Poison(ref, ref.key or None if kind.is_thread else number, str(error), counted))
            return None

    def read_set(self, kind: Kind, raws: Iterable[Raw], number: int, given: Mapping[str, Any]) -> None:
        """One thread's rows of a kind, in GitHub's order."""
        for position, raw in enumerate(raws):
            placed = {"position": position} if "position" in kind.data else {}
            self.read_or_reject(kind, raw, number=number, given={**given, **placed})

    def key(self, kind: Kind, raw: Any) -> Any:
        """The key of an object of which nothing else need be readable."""
        with suppress(Malformed, KeyError), reading(kind.name):
            values, _ = self._values(kind, raw, only=kind.identity)
            return _take_identity(kind, self.repository_id, values).key
        # Without a key it could never be asked for again, and its own address may end in one.
        with suppress(Malformed), reading(kind.name):
            if kind.rest.by_key:
                return to_id(_LAST_NUMBER.findall(raw["url"])[0])
        return UNREADABLE_KEY

    def user(self, raw: Raw | None) -> int | NoValue | None:
        """Collect an embedded account, and give its id."""
        if not raw:
            return None
        if lacks_id(raw):
            return _UNKNOWN
        user_id = to_id(raw["id"])
        known_raw, items = self._memo.get(user_id, _NOT_READ)
        if known_raw != raw:
            items = [User(user_id, user.fields(raw))]
            self._memo[user_id] = raw, items
        account = cast(User, items[0])
        if account.is_bot and self._shows_aliases():
            account = User(user_id, account.fields, self._place)
        self.items.append(account)
        return account.id

    def users(self, raws: Iterable[Raw | None]) -> list[int] | NoValue:
        return _id_set([self.user(raw) for raw in raws if raw])

    def with_user(self, raw: Raw, name: str, key: str) -> Raw:
        """For JSON that we store: a copy of `raw` in which `name` is the id of the account under `key`."""
        user_id = self.user(raw[key]) if key in raw else _UNKNOWN
        return raw if user_id is _UNKNOWN else raw | {name: user_id}

    def _shows_aliases(self) -> bool:
        """Whether a bot's login in this field is the one that REST shows there."""
        return True

    def _embedded(self, kind: Kind, raw: Raw) -> int | NoValue:
        return _UNKNOWN if lacks_id(raw) else self.read_embedded(kind, raw)

    def _values(self, kind: Kind, raw: Raw, only: tuple[str, ...] = ()) -> tuple[Raw, tuple[str, ...]]:
        """The fields that `raw` gives, each as its column's type, and the names of those that it hides."""
        values, hidden = {}, tuple[str, ...]()
        for name, key, step, as_is, to_type in _steps(kind, self.api, only):
            value = self._value(step, raw) if step else raw.get(key, _UNKNOWN)
            if type(value) in as_is:
                values[name] = value
            elif value is _HIDDEN:
                hidden += (name,)
            elif value is not _UNKNOWN:
                try:
                    values[name] = to_type(value)
                except (ValueError, TypeError, OverflowError, OSError):
                    raise Malformed(f"The {kind.name}'s `{name}` is not of the type that GitHub documents.") from None
        return values, hidden

    def _value(self, step: "_Path", raw: Raw) -> Any:
        field, at, keys, qualified = step
        value: Any = raw
        for key in keys:
            value = _UNKNOWN if value is None or value is _UNKNOWN else value.get(key, _UNKNOWN)
        if field.required and self.api == "rest" and (not value or value is _UNKNOWN):
            raise KeyError(at.path)
        if value is _UNKNOWN or (value is None and at.null_is_unknown):
            return _UNKNOWN
        if value is None:
            return [] if field.link or at.null_is_empty else None
        self._place = qualified
        if at.convert:
            return at.convert(value, self)
        if field.refers_to == USER:
            return self.users(value) if field.link else self.user(value)
        if isinstance(target := field.refers_to, Kind) and field.link:
            return _id_set([self._embedded(target, each) for each in value if each])
        return self._embedded(target, value) if isinstance(target, Kind) else value


class NodeReader(Reader):
    """The same, from GraphQL's nodes."""

    api = "graphql"

    def __init__(self, repository_id: int, find_ids: FindIds) -> None:
        """Some nodes, such as labels, have no numeric id. `find_ids` finds theirs."""
        super().__init__(repository_id)
        self.find_ids = find_ids

    def user(self, raw: Raw | None) -> int | NoValue | None:
        """An account is null if it was deleted, and has only its type if we may not read it."""
        return _UNKNOWN if raw and "login" not in raw else super().user(raw and user.from_node(raw))

    def _shows_aliases(self) -> bool:
        return self._place.partition(".")[0] not in user.ALIASED_ONLY_IN_REST


def lacks_id(*embedded: Any) -> bool:
    """Older payloads embed objects with no id. The field that refers to one then stays unknown."""
    for each in embedded:  # noqa: SIM110 - A generator would cost more than all the rest of the call.
        if each and (isinstance(each, str) or each.get("id") is None):
            return True
    return False


def place(field: Field, api: str) -> At | None:
    """Where this API has the field, if it does."""
    at: At | str | None = getattr(field, api)
    return At(at or field.name) if isinstance(at, str) else at


class _Path(NamedTuple):
    field: Field
    at: At
    keys: tuple[str, ...]
    qualified: str


#: A field's name; its key or, if that is not enough, its path; the types stored as they are; what converts others.
_Step = tuple[str, str, _Path | None, set[type], Callable[[Any], Any]]


@cache
def _steps(kind: Kind, api: str, only: tuple[str, ...]) -> list[_Step]:
    steps: list[_Step] = []
    for field in kind.fields:
        if (at := place(field, api)) and (not only or field.name in only):
            keys = tuple(filter(None, re.sub(r"\(.*?\)", "", at.path).split(".")))
            is_plain = len(keys) == 1 and not (at.convert or at.null_is_unknown or field.refers_to or field.required)
            as_is, to_type = _AS_IDS if field.link else _BY_TYPE.get(field.type, _AS_JSON)
            path = None if is_plain else _Path(field, at, keys, kind.qualified(field.user_key or field.name))
            steps.append((field.name, "".join(keys), path, as_is, to_type))
    return steps


def _take_identity(kind: Kind, repository_id: int, values: Raw) -> Ref:
    """Removes the identity from `values`."""
    ref = Ref.of(kind, repository_id, values)
    for name in kind.identity:
        if values.pop(name) is None:
            raise ValueError
    return ref


def _id_set(ids: list[Any]) -> list[int] | NoValue:
    return _UNKNOWN if _UNKNOWN in ids else sorted(set(ids))


def _refuse(_value: Any) -> NoReturn:
    raise TypeError


_Conversion = tuple[set[type], Callable[[Any], Any]]
_AS_JSON: _Conversion = ({NoneType, dict, list}, _refuse)
_AS_IDS: _Conversion = ({list}, _refuse)
_BY_TYPE: dict[object, _Conversion] = {
    BigInteger: ({NoneType}, to_id),
    Timestamp: ({NoneType}, to_time),
    Text: ({NoneType, str}, _refuse),
    Boolean: ({NoneType, bool}, _refuse),
}
