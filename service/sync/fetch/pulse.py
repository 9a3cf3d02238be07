"""One cheap query that tells, for many repositories at once, which kinds have moved."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

import msgspec

from service import kinds
from service.errors import Malformed
from service.github import paging
from service.github.answers import reading_graphql
from service.github.client import Api, Reply
from service.github.faults import Refused, TooHeavy
from service.github.graphql import nodes
from service.github.paging import Page, PageSize, Position, Route, RouteFailed
from service.github.wire import Raw, reading, to_time
from service.kinds import Kind
from service.store.repositories import Repository
from service.sync.fetch import commit_summaries, queries
from service.sync.fetch.commit_summaries import Heads

REPOSITORIES_PER_PULSE = 128  # Eight points.
COMMITS_PER_PULSE = 500  # Any more take further requests.
FORBIDDEN = "forbidden"  # The digest of a kind that we may not read.

_FEWEST_COMMITS = 25
_PULSED = tuple(kind for kind in kinds.LISTED if kind.graphql.pulse)


@dataclass(frozen=True)
class KindPulse:
    digest: str  # Differs whenever the kind's count or its newest change does.
    count: int | None
    settled: bool  # Its newest change is older than the overlap, so every replica has it.


@dataclass
class Pulse:
    name_and_time: tuple[str, datetime] | None = None  # The repository's. None if GitHub did not answer for it.
    kinds: dict[Kind, KindPulse] = field(default_factory=dict)  # A kind that failed has none.
    heads: Heads = field(default_factory=Heads)


def take(api: Api, repositories: Sequence[Repository], overlap: float) -> dict[int, Pulse]:
    """Raises only a `Wait`: any other failure leaves kinds or commits out, and those get listed."""
    heads = commit_summaries.prepare(api, [repository.id for repository in repositories])
    pulses = _take(api, repositories, overlap, _PULSED, heads)
    with suppress(TooHeavy):
        while left := [each for each in repositories if pulses[each.id].name_and_time and heads[each.id].waiting]:
            _take_at_once(api, left, overlap, (), heads)
    return {repository_id: replace(pulse, heads=heads[repository_id]) for repository_id, pulse in pulses.items()}


def _take(
    api: Api, repositories: Sequence[Repository], overlap: float, pulsed: Sequence[Kind], heads: Mapping[int, Heads]
) -> dict[int, Pulse]:
    pulses = {repository.id: Pulse() for repository in repositories}

    def past(position: Position, size: int) -> Page:
        offset = (position.offset or 0) + size
        return Page(Position(offset=offset) if offset < len(repositories) else None)

    def read(position: Position, size: int) -> Page:
        pulses.update(_take_at_once(api, repositories[position.offset :][:size], overlap, pulsed, heads))
        return past(position, size)

    sizes = PageSize(api.context, f"pulse {api.caller}", REPOSITORIES_PER_PULSE)
    route = Route("pulse", sizes, read, lambda position, _fault: past(position, 1), most=len(repositories))
    with suppress(RouteFailed):
        list(paging.pages([route]))
    return pulses


@reading_graphql()
def _take_at_once(
    api: Api, repositories: Sequence[Repository], overlap: float, pulsed: Sequence[Kind], heads: Mapping[int, Heads]
) -> dict[int, Pulse]:
    reply, shares = _fetch_with_commits(api, repositories, pulsed, [heads[each.id] for each in repositories])
    data, errors = reply.body["data"], reply.body.get("errors") or []
    failures = {tuple(error["path"][:2]): error.get("type") for error in errors if error.get("path")}
    pulses: dict[int, Pulse] = {}
    to_retry: dict[tuple[Kind, ...], list[Repository]] = {}
    for i, repository in enumerate(repositories):
        node, pulse = data.get(f"r{i}"), pulses.setdefault(repository.id, Pulse())
        failed = {kind: failures[path] for kind in pulsed if (path := (f"r{i}", kind.graphql.connection)) in failures}
        working = tuple(kind for kind in pulsed if kind not in failed)
        pulse.kinds = {kind: KindPulse(FORBIDDEN, None, True) for kind, why in failed.items() if why == "FORBIDDEN"}
        if node is None and failed:  # One failing connection nulls its repository.
            to_retry.setdefault(working, []).append(repository)
        elif node and node["databaseId"] == repository.id:
            pulse.name_and_time = node["nameWithOwner"], to_time(node["updatedAt"])
            horizon = reply.github_time - overlap
            own_failures = {path[1]: why for path, why in failures.items() if path[0] == f"r{i}" and path[1:]}
            commit_summaries.absorb(heads[repository.id], shares[i], node, own_failures)
            pulse.kinds |= {kind: each for kind in working if (each := _read(node, kind.graphql.connection, horizon))}
        if node or not failed:
            commit_summaries.skip(heads[repository.id], shares[i])
    for working, again in to_retry.items():
        for repository_id, pulse in _take(api, again, overlap, working, heads).items():
            pulses[repository_id] = Pulse(pulse.name_and_time, pulse.kinds | pulses[repository_id].kinds)
    return pulses


def _fetch_with_commits(
    api: Api, repositories: Sequence[Repository], pulsed: Sequence[Kind], heads: Sequence[Heads]
) -> tuple[Reply, list[list[str]]]:
    """Also gives the commits that it asked about. If they make the query fail, they must not cost the other kinds."""
    sizes = PageSize(api.context, f"pulse commits {api.caller}", COMMITS_PER_PULSE)
    shares = commit_summaries.share(heads, sizes.recall() if any(each.waiting for each in heads) else 0)
    extras = [commit_summaries.selection(each, shas) for each, shas in zip(heads, shares, strict=True)]
    try:
        return _fetch(api, repositories, pulsed, extras), shares
    except TooHeavy:
        if not any(extras) or len(repositories) > REPOSITORIES_PER_PULSE // 2:  # Fewer repositories are tried first.
            raise
    reply = _fetch(api, repositories, pulsed, [""] * len(extras))
    sizes.remember(max(sum(map(len, shares)) // 2, _FEWEST_COMMITS))
    return reply, shares


def _fetch(api: Api, repositories: Sequence[Repository], pulsed: Sequence[Kind], extras: Sequence[str]) -> Reply:
    variables = {}
    for i, repository in enumerate(repositories):
        variables[f"owner{i}"], _, variables[f"name{i}"] = repository.full_name.partition("/")
    try:
        reply = api.graphql(queries.pulse(extras, pulsed).without(()), variables)
    except Refused as refusal:
        raise TooHeavy(str(refusal)) from None
    errors = reply.body.get("errors") or []
    if reply.body.get("data") is None or any(error.get("type") == "RESOURCE_LIMITS_EXCEEDED" for error in errors):
        raise TooHeavy("GitHub could not answer the pulse.")
    return reply


def _read(node: Raw, name: str, horizon: float) -> KindPulse | None:
    with suppress(Malformed), reading("pulse"):
        times = [to_time(each["updatedAt"]).timestamp() for each in nodes(node, name) if each.get("updatedAt")]
        digest = hashlib.sha256(msgspec.json.encode(node[name])).hexdigest()[:16]
        return KindPulse(digest, node[name]["totalCount"], settled=max(times, default=0) + 1 <= horizon)
    return None
