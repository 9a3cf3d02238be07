"""The part of a pulse that shows whether a commit's checks have changed.

A check moves no `updated_at` of its repository or pull request, so the pulse asks for a summary of each watched
commit: two points for a hundred commits, and no request of its own.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import msgspec

from service import kinds
from service.github import installations
from service.github.budget import TOKEN
from service.github.client import Api
from service.github.wire import Raw
from service.kinds import COMMIT_CHECK, Kind
from service.store import heads, optional_kinds

#: The counts show a new check even if it changes no state, and the suites' times show a re-run.
SUMMARY = """on Commit {
    oid
    rollup: statusCheckRollup {
        state contexts(first: 1) { totalCount checkRunCountsByState { state count } }
    }
    status { contexts { id state createdAt } }
    suites: checkSuites(last: 50) { totalCount nodes { status conclusion updatedAt } }
}"""
_SUMMARY_KEYS = ("rollup", "status", "suites")
_NO_COMMIT = "absent"  # The digest of a commit that GitHub does not have.
_REFUSALS = ("FORBIDDEN", "INSUFFICIENT_SCOPES")


@dataclass
class Heads:
    """What a pulse is to find out about one repository's commits, and what it has."""

    waiting: list[str] = field(default_factory=list)  # Watched commits that have not been asked about yet.
    wants_default: bool = False  # Nor has the default branch.
    refused: dict[Kind, str] = field(default_factory=dict)  # The commit on which each was last refused.
    enabled: dict[Kind, bool] = field(default_factory=dict)  # A kind is left out if nothing has shown either.
    digests: dict[str, str | None] = field(default_factory=dict)  # By SHA. None: GitHub did not answer.
    default_sha: str | None = None

    @property
    def is_readable(self) -> bool:
        return self.enabled.get(COMMIT_CHECK, True)

    def assume(self, before: Mapping[Kind, bool]) -> None:
        """What this pulse has not shown stays as it was. If none has shown it, the listing of commits will."""
        self.enabled = {COMMIT_CHECK: True, **before, **self.enabled}


def digest(commit: Raw | None) -> str:
    """Of a commit on which `SUMMARY` was selected."""
    if commit is None:
        return _NO_COMMIT
    summary = msgspec.json.encode([commit.get(key) for key in _SUMMARY_KEYS], order="sorted")
    return hashlib.sha256(summary).hexdigest()[:16]


def commit_field(alias: str, sha: str, selection: str) -> str:
    return f"{alias}: object(oid: {msgspec.json.encode(sha).decode()}) {{ {selection} }}"


def prepare(api: Api, repository_ids: Sequence[int]) -> dict[int, Heads]:
    """An installation's permissions are known. A token's show only in what GitHub refuses it."""
    with api.context.db.read() as connection:
        granted = None if api.caller == TOKEN else installations.permissions_of(connection, api.caller)
        enabled = {} if granted is None else kinds.enabled_by(granted)
        if enabled.get(COMMIT_CHECK) is False:
            return {each: Heads(enabled=dict(enabled)) for each in repository_ids}
        before = optional_kinds.load(connection, repository_ids)
        likely = [each for each in repository_ids if (before[each] | enabled).get(COMMIT_CHECK, True)]
        watched = heads.watched(connection, likely)
        refused = optional_kinds.refused_shas(connection, [] if enabled else repository_ids)
    found = {}
    for each in repository_ids:
        # With no commit to ask about, it was an App that lacked the permission, and this token may have it.
        untried = (kind for kind, on in before[each].items() if not on and kind.on_commit and kind not in refused[each])
        known = enabled or dict.fromkeys(untried if each in likely else (), True)
        found[each] = Heads(watched[each], True, refused[each], dict(known), dict.fromkeys(watched[each]))
    return found


def share(wanted: Sequence[Heads], most: int) -> list[list[str]]:
    """The commits of each repository that the next request asks about: `most` in all."""
    shares = []
    for each in wanted:
        shares.append(each.waiting[:most])
        most -= len(shares[-1])
    return shares


def selection(wanted: Heads, shas: Sequence[str]) -> str:
    """What to add to the repository's part of the query."""
    fields = [commit_field(f"c{i}", sha, "...Summary") for i, sha in enumerate(shas)]
    if wanted.wants_default:
        fields.append("defaultBranchRef { target { ...Summary } }")
        fields += [commit_field(kind.name, sha, kind.graphql.probe) for kind, sha in wanted.refused.items()]
    return " ".join(fields)


def absorb(found: Heads, shas: Sequence[str], repository: Raw, failures: Mapping[str, str | None]) -> None:
    """`failures` has the type of GitHub's error under each of the repository's fields that has one."""
    commits = {f"c{i}": sha for i, sha in enumerate(shas)}
    answered = {sha: alias for alias, sha in commits.items() if alias in repository and alias not in failures}
    found.digests |= {sha: digest(repository[alias]) for sha, alias in answered.items()}
    passed = {kind for kind in found.refused if kind.name in repository and kind.name not in failures}
    found.enabled |= dict.fromkeys(passed, True)
    head = (repository.get("defaultBranchRef") or {}).get("target")
    asked = commits | {"defaultBranchRef": head and head["oid"]}
    if refused := [sha for name, sha in asked.items() if failures.get(name) in _REFUSALS]:
        # If an App was granted them, the listing reports the refusal.
        if not found.enabled.setdefault(COMMIT_CHECK, False) and refused[0]:
            found.refused.setdefault(COMMIT_CHECK, refused[0])
    elif "defaultBranchRef" in repository and "defaultBranchRef" not in failures:
        if COMMIT_CHECK not in found.refused:
            found.enabled.setdefault(COMMIT_CHECK, True)
        if head:
            found.default_sha = head["oid"]
            found.digests[head["oid"]] = digest(head)


def skip(found: Heads, shas: Sequence[str]) -> None:
    """These have been asked about, whatever came of it."""
    found.waiting, found.wants_default = found.waiting[len(shas) :], False
