"""Find out which repositories one caller can read: an installation's list, or the names given for a token."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from urllib.parse import quote

from sqlalchemy import ColumnElement, func, select

from service.context import Context
from service.db.engine import lock
from service.errors import describe
from service.github import installations, paging
from service.github.budget import APP, TOKEN, Priority
from service.github.client import PAGE_SIZE, Api, Reply
from service.github.faults import AccessLost, Refused, TooHeavy
from service.github.installations import InstallationState
from service.github.remote import Remote
from service.github.wire import Raw
from service.kinds import REPOSITORY
from service.kinds.reader import Reader
from service.kinds.records import Batch, Channel, Item
from service.kinds.tables import repositories as table
from service.logs import log
from service.store import accounts, repositories, withholding
from service.store.repositories import Repository, State
from service.store.repository_names import is_pattern
from service.store.sink import sink
from service.sync.fetch.page import source_of

_IS_FROZEN = table.c.mirror_state == State.FROZEN


def relist(api: Api, patterns: Sequence[str] = ()) -> None:
    """`patterns` says that only these repositories matter just now."""
    if api.caller == TOKEN:
        _relist_wanted(api)
    elif not _confirmed_one_by_one(api, patterns):
        _relist_installation(api)


def _confirmed_one_by_one(api: Api, names: Sequence[str]) -> bool:
    """Check a few named repositories, at two calls each, if that is cheaper than listing their installation."""
    if not names or any(map(is_pattern, names)):
        return False
    with api.context.db.read() as connection:
        named = repositories.among(connection, names, repositories.ACTIVE)
        size = connection.scalar(select(func.count()).where(repositories.ACTIVE, _belongs_to(api.caller))) or 0
    if len({each.full_name.lower() for each in named}) != len(names) or 2 * len(named) >= size / PAGE_SIZE:
        return False
    with suppress(AccessLost, Refused, TooHeavy):  # The list will settle it.
        return all(_is_unmoved(api, repository) for repository in named)
    return False


def _is_unmoved(api: Api, repository: Repository) -> bool:
    holder = _installation_of(api.context, repository)
    if holder is None or holder != repository.mirror_installation_id:
        return False
    if holder != api.caller:
        return True  # That installation's own sweep describes it.
    reply = Remote(api, repository.id, repository.full_name).describe()
    if reply.body["full_name"] != repository.full_name:  # Renamed: `holder` was found by the old name.
        return False
    store_repositories(api, reply, [reply.body])
    return True


def _relist_installation(api: Api) -> None:
    context, seen = api.context, set[int]()
    for reply in paging.replies(api, "installation/repositories"):
        seen |= store_repositories(api, reply, list(filter(None, reply.body["repositories"])))
    with context.db.read() as connection:
        account = installations.account_of(connection, api.caller)
        candidates = repositories.where(connection, withholding.MIRRORED_OR_SERVED, _belongs_to(api.caller))
    for repository in candidates:
        ours = repository.mirror_installation_id or repositories.matches(repository.full_name, [f"{account}/*"])
        if repository.id not in seen and ours:
            with _logging_failure(repository.full_name):
                _confirm_removal(context, repository)


def resolve(api: Api, pattern: str) -> set[int]:
    """Without an App: start mirroring the repositories that a name or an `OWNER/pattern` stands for."""
    if not is_pattern(pattern):
        reply = api.find(f"repos/{quote(pattern)}")
        return store_repositories(api, reply, [reply.body]) if reply else set()
    owner, found = quote(pattern.partition("/")[0]), set[int]()
    # Only the first and the last of these show private repositories.
    for path in (f"orgs/{owner}/repos", f"users/{owner}/repos", "user/repos?affiliation=owner"):
        try:
            for reply in paging.replies(api, path):
                chosen = [raw for raw in reply.body if repositories.matches(raw["full_name"], [pattern])]
                found |= store_repositories(api, reply, chosen)
        except Refused as refusal:
            if refusal.status not in (403, 404):
                raise
        else:
            if path.startswith("orgs/"):
                break
    return found


def refresh(api: Api, repository: Repository) -> None:
    """Without an App there is no list to relist, so ask about one repository: renamed, gone or back."""
    try:
        with _logging_failure(repository.full_name):
            reply = Remote(api, repository.id, repository.full_name).describe()
            store_repositories(api, reply, [reply.body])
    except AccessLost as loss:
        with api.context.db.write() as connection:
            withholding.withhold(connection, [repository.id], str(loss))


def store_repositories(api: Api, reply: Reply, raws: Collection[Raw]) -> set[int]:
    """Record that this caller can read these repositories."""
    ids = {raw["id"] for raw in raws}
    with api.context.db.write() as connection:
        lock(connection, ids)
        disabled = repositories.ids_where(connection, table.c.id.in_(ids), table.c.mirror_state == State.DISABLED)
        items: list[Item] = []
        for raw in raws:
            reader = Reader(raw["id"])
            name_only = {key: raw.get(key) for key in ("id", "name", "full_name")}
            reader.read_or_reject(REPOSITORY, name_only if raw["id"] in disabled else raw)
            items += reader.items
        source = source_of(reply, Channel.LISTING)
        sink(api.context, connection, [Batch(source, items)])
        repositories.assign(connection, ids, api.caller or None)
        repositories.thaw(connection, ids)
        withholding.release(connection, ids, settled_at=source.at - api.context.settings.gapless_overlap_seconds)
    return ids


def _belongs_to(installation_id: int) -> ColumnElement[bool]:
    return (table.c.mirror_installation_id == installation_id) | table.c.mirror_installation_id.is_(None)


def _confirm_removal(context: Context, repository: Repository) -> None:
    """A list read by offset can skip a row, so ask which installation has the repository now."""
    holder = _installation_of(context, repository)
    with context.db.write() as connection:
        # Asked by name, the answer may be about a new repository that has taken the name.
        name_reused = repositories.ids_where(
            connection, repositories.ACTIVE, repositories.named(repository.full_name), table.c.id != repository.id
        )
        state = holder and installations.states(connection).get(holder)
        moved_out_of_reach = state != InstallationState.ACTIVE and holder != repository.mirror_installation_id
        if holder is None or name_reused or moved_out_of_reach:
            withholding.withhold(connection, [repository.id], "It was deleted, moved or removed from the installation.")
        else:
            repositories.assign(connection, [repository.id], holder)


def _installation_of(context: Context, repository: Repository) -> int | None:
    with Api(context, APP, Priority.URGENT) as app:
        holder = app.find(f"repos/{quote(repository.full_name)}/installation")
    return holder.body["id"] if holder else None


def _relist_wanted(api: Api) -> None:
    with api.context.db.read() as connection:
        wanted = accounts.wanted(connection)
        # No pulse covers these, so only asking shows that one has gone or come back.
        idle = repositories.where(connection, ~repositories.ACTIVE, ~withholding.EMPTY | _IS_FROZEN)
    for pattern in wanted:
        try:
            found = resolve(api, pattern)
        except Refused as refusal:
            log.warning("repository could not be looked up", repository=pattern, error=describe(refusal))
            continue
        if not found:
            log.warning("no repository on GitHub matches", pattern=pattern)
        elif not is_pattern(pattern):  # From here on it is followed by id, through any rename.
            with api.context.db.write() as connection:
                accounts.change_wanted(connection, remove=[pattern])
    for repository in idle:
        refresh(api, repository)


@contextmanager
def _logging_failure(name: str) -> Iterator[None]:
    """One repository that cannot be asked about must not end the sweep. Its own sync will report the fault."""
    try:
        yield
    except (Refused, TooHeavy) as error:
        log.warning("repository could not be looked up", repository=name, error=describe(error))
