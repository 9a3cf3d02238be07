"""Find out which installations and repositories we have. This, not any webhook, decides about access."""

import re
from collections.abc import Collection
from urllib.parse import quote

import structlog
from sqlalchemy import ColumnElement, Connection

from service.context import Context
from service.db import facts
from service.db.engine import lock
from service.db.tables.mirror import repositories as table
from service.errors import describe
from service.github import credentials, installations
from service.github.budget import APP, TOKEN, Priority
from service.github.client import Api, Reply
from service.github.events import Account
from service.github.faults import AccessLost, Refused, TooHeavy
from service.github.installations import Standing
from service.github.remote import Remote
from service.github.shapes import Raw, Reader
from service.mirror import repositories
from service.mirror.kinds import REPOSITORY
from service.mirror.records import Batch, Channel, Item
from service.mirror.repositories import Repository, State
from service.sync import RECOVER, SWEEP, accounts
from service.sync.sink import sink
from service.work import tasks
from service.work.runner import Run

_FROZEN_BECAUSE: dict[str | None, str] = {
    Standing.SUSPENDED: "The App is suspended on this account. Unsuspend it in the account's settings.",
    Standing.NOT_ALLOWED: "The account is not in GAPLESS_ACCOUNTS.",
    Standing.DELETED: "The App was uninstalled. Install it again to resume.",
    None: "No installation of the App covers it. Add it to one to resume.",
}

log = structlog.get_logger()


def discover(run: Run) -> None:
    """Ask for a sweep of each usable installation. A payload narrows the sweeps to those name patterns."""
    found = credentials.load(run.context)
    callers = _relist_installations(run.context) if found.is_app else [TOKEN] if found.token else []
    with run.write() as connection:
        if found.is_app:
            tasks.ask(connection, RECOVER)
        for caller in callers:
            tasks.ask(connection, SWEEP, f"{caller} {run.task.subject}".strip(), payload=run.task.payload)


def relist_repositories(api: Api) -> None:
    if api.caller == TOKEN:
        _relist_wanted(api)
        return
    context, seen = api.context, set[int]()
    for reply in api.pages("installation/repositories"):
        seen |= store_repositories(api, reply, reply.body["repositories"])
    with context.db.read() as connection:
        account = installations.account_of(connection, api.caller)
        candidates = repositories.where(connection, repositories.ACTIVE, _belongs_to(api.caller))
    for repository in candidates:
        ours = repository.mirror_installation_id or repositories.matches(repository.full_name, [f"{account}/*"])
        if repository.id not in seen and ours:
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
            for reply in api.pages(path):
                chosen = [raw for raw in reply.body if repositories.matches(raw["full_name"], [pattern])]
                found |= store_repositories(api, reply, chosen)
        except Refused as refusal:
            if refusal.status not in (403, 404):
                raise
        else:
            if path.startswith("orgs/"):
                break
    return found


def is_pattern(name: str) -> bool:
    return bool(re.search(r"[*?\[]", name))


def refresh(api: Api, repository: Repository) -> None:
    """Without an App there is no list to relist, so ask about one repository: renamed, gone or back."""
    try:
        reply = Remote(api, repository.id, repository.full_name).describe()
    except AccessLost as loss:
        with api.context.db.write() as connection:
            repositories.freeze(connection, [repository.id], str(loss))
    except (Refused, TooHeavy) as error:  # Its own sync will report that. The other repositories go on.
        log.warning("repository could not be refreshed", repository=repository.id, error=describe(error))
    else:
        store_repositories(api, reply, [reply.body])


def store_repositories(api: Api, reply: Reply, raws: Collection[Raw]) -> set[int]:
    """Record that this caller can read these repositories."""
    ids = {raw["id"] for raw in raws}
    with api.context.db.write() as connection:
        lock(connection, ids)
        disabled = {
            r.id for r in repositories.where(connection, table.c.id.in_(ids), table.c.mirror_state == State.DISABLED)
        }
        items: list[Item] = []
        for raw in raws:
            reader = Reader(raw["id"])
            name_only = {key: raw.get(key) for key in ("id", "name", "full_name")}
            reader.read_or_reject(REPOSITORY, name_only if raw["id"] in disabled else raw)
            items += reader.items
        sink(api.context, connection, [Batch(reply.source(Channel.LISTING), items)])
        repositories.assign(connection, ids, api.caller or None)
        repositories.thaw(connection, ids)
    return ids


def _relist_installations(context: Context) -> list[int]:
    with Api(context, APP, Priority.URGENT) as app:
        if (policy := accounts.policy(context)) is None:
            owner = app.get("app").body["owner"]
            fact = {"app_id": app.credentials.app_id, "login": owner.get("login", ""), "id": owner["id"]}
            with context.db.write() as connection:
                facts.put(connection, accounts.APP_OWNER, fact)
            policy = accounts.Policy(frozenset({fact["login"].lower()}), fact["id"])
        listed = {raw["id"]: raw for reply in app.pages("app/installations") for raw in reply.body}
        with context.db.read() as connection:
            known = installations.standings(connection)
        for unlisted in (
            each for each, standing in known.items() if each not in listed and standing != Standing.DELETED
        ):
            if found := app.find(f"app/installations/{unlisted}"):
                listed[unlisted] = found.body
    standings = {installation_id: _standing(raw, policy) for installation_id, raw in listed.items()}
    with context.db.write() as connection:
        _freeze_uncovered(connection, listed, standings)
        for installation_id in sorted({*known, *listed}):
            if installation_id in listed:
                installations.record(connection, listed[installation_id], standings[installation_id])
            elif known[installation_id] != Standing.DELETED:
                installations.mark_deleted(connection, installation_id)
    return [installation_id for installation_id, standing in standings.items() if standing == Standing.ACTIVE]


def _standing(raw: Raw, policy: accounts.Policy) -> Standing:
    account = raw.get("account") or {}
    if not policy.allows(Account(account.get("login", ""), account.get("id"))):
        return Standing.NOT_ALLOWED
    return Standing.SUSPENDED if raw.get("suspended_at") else Standing.ACTIVE


def _freeze_uncovered(connection: Connection, listed: dict[int, Raw], standings: dict[int, Standing]) -> None:
    by_account = {(raw.get("account") or {}).get("login", "").lower(): standings[each] for each, raw in listed.items()}
    uncovered: dict[str, list[int]] = {}
    for repository in repositories.where(connection, repositories.ACTIVE):
        if repository.mirror_installation_id:
            standing: Standing | None = standings.get(repository.mirror_installation_id, Standing.DELETED)
        else:
            standing = by_account.get(repository.full_name.partition("/")[0].lower())
        if standing != Standing.ACTIVE:
            uncovered.setdefault(_FROZEN_BECAUSE[standing], []).append(repository.id)
    lock(connection, (each for ids in uncovered.values() for each in ids))
    for reason, ids in uncovered.items():
        repositories.freeze(connection, ids, reason)


def _belongs_to(installation_id: int) -> ColumnElement[bool]:
    return (table.c.mirror_installation_id == installation_id) | table.c.mirror_installation_id.is_(None)


def _confirm_removal(context: Context, repository: Repository) -> None:
    """A list read by offset can skip a row, so ask which installation has the repository now."""
    with Api(context, APP, Priority.URGENT) as app:
        holder = app.find(f"repos/{quote(repository.full_name)}/installation")
    with context.db.write() as connection:
        # Asked by name, the answer may be about a new repository that has taken the name.
        name_reused = (
            len(repositories.where(connection, repositories.ACTIVE, repositories.named(repository.full_name))) > 1
        )
        standing = holder and installations.standings(connection).get(holder.body["id"])
        if holder is None or name_reused or standing != Standing.ACTIVE:
            repositories.freeze(connection, [repository.id], "It was deleted, moved or removed from the installation.")
        else:
            repositories.assign(connection, [repository.id], holder.body["id"])


def _relist_wanted(api: Api) -> None:
    with api.context.db.read() as connection:
        wanted = accounts.wanted(connection)
        frozen = repositories.where(connection, table.c.mirror_state == State.FROZEN)
    for pattern in wanted:
        if not resolve(api, pattern):
            log.warning("no repository on GitHub matches", pattern=pattern)
        elif not is_pattern(pattern):  # From here on it is followed by id, through any rename.
            with api.context.db.write() as connection:
                accounts.change_wanted(connection, remove=[pattern])
    for repository in frozen:
        refresh(api, repository)
