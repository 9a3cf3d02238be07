"""Turn the objects of REST answers and webhooks into records. A key that is absent stays absent."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from service.mirror import kinds
from service.mirror.kinds import Kind
from service.mirror.records import Item, Malformed, Poison, Record, Ref, User, checked, to_id

Raw = dict[str, Any]

_USER_FIELDS = {"login": str, "type": str, "avatar_url": str, "node_id": str, "site_admin": bool}
_ASSET_FIELDS = (
    *("id", "node_id", "name", "label", "content_type", "state", "size", "digest", "download_count"),
    *("created_at", "updated_at"),
)
_FORK_FIELDS = (*kinds.REPOSITORY.columns, "forks", "watchers", "open_issues")
_TEAM_FIELDS = (
    *("id", "node_id", "name", "slug", "description", "privacy", "permission", "type", "parent"),
    *("url", "html_url", "members_url", "repositories_url"),
)
_PARENT_URL = re.compile(r"/(\d+)$")
#: These cannot be asked for by id, so one is looked up by reading the whole list.
NO_ADDRESS = (kinds.LABEL, kinds.MILESTONE)
_CLOSED_REASONS = ("resolved", "outdated", "duplicate")


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Report any surprise in the structure of `what` as `Malformed`."""
    try:
        yield
    except KeyError as error:
        raise Malformed(f"The {what} has no `{error.args[0]}`.") from None
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError):
        raise Malformed(f"The {what} does not have the structure that GitHub documents.") from None


class Reader:
    """Collects the items that objects of one repository describe, embedded users and labels included."""

    def __init__(self, repository_id: int) -> None:
        self.repository_id = repository_id
        self.items: list[Item] = []

    def read(self, kind: Kind, raw: Raw, **context: Any) -> Record:
        with reading(kind.name):
            method: Callable[..., Record] = getattr(self, f"_{kind.name}")
            return method(raw, **context)

    def read_or_reject(self, kind: Kind, raw: Any, **context: Any) -> Record | None:
        """As `read`, but a row that cannot be read becomes a `Poison` item, so that its neighbours land."""
        try:
            return self.read(kind, raw, **context)
        except Malformed as error:
            key, number = 0, context.get("number")
            with suppress(Malformed), reading(kind.name):
                key = self._key(kind, raw)
                number = key if kind.key == "number" else number
            counted = not (isinstance(raw, dict) and kind is kinds.ISSUE and raw.get("pull_request"))
            self.items.append(Poison(Ref(kind, self.repository_id, key), number, str(error), counted))
            return None

    def _key(self, kind: Kind, raw: Raw) -> int:
        with suppress(KeyError, ValueError):
            return to_id(raw[kind.key])
        # Without a key it could never be asked for again, and its own address may end in one.
        return 0 if kind in NO_ADDRESS else to_id(_PARENT_URL.findall(raw["url"])[0])

    def _add(self, kind: Kind, key: Any, values: Raw, *, clock: str = "updated_at", **options: Any) -> Record:
        if values.get(clock) is None:
            if clock in values and kind in (*kinds.THREADS, *kinds.CHILDREN):
                raise Malformed(f"The {kind.name}'s `updated_at` is null.")
            values.pop(clock, None)  # Optional on releases and milestones.
        if isinstance(values.get("reactions"), dict):
            values["reactions"] = {name: count for name, count in values["reactions"].items() if name != "url"}
        fields = checked(kind, values)
        if "version" not in options and clock in fields:
            options["version"] = int(fields[clock].timestamp())
        record = Record(Ref(kind, self.repository_id, to_id(key)), fields, **options)
        self.items.append(record)
        return record

    def _user(self, raw: Raw | None) -> int | None:
        if not raw or raw.get("id") is None:
            return None
        fields = {name: raw[name] for name, type_ in _USER_FIELDS.items() if type(raw.get(name)) is type_}
        user = User(to_id(raw["id"]), fields)
        self.items.append(user)
        return user.id

    def _users(self, raws: list[Raw | None] | None) -> list[int]:
        return [user_id for user_id in map(self._user, raws or ()) if user_id is not None]

    def _with_users(self, raw: Raw, **columns: str) -> Raw:
        """A copy of `raw`, with each named column set to the id of the user under the given key."""
        return raw | {column: self._user(raw[key]) for column, key in columns.items() if key in raw}

    def _with_links(self, raw: Raw, **columns: str) -> Raw:
        values = self._with_users(raw, user_id="user", **columns)
        if "labels" in raw:
            values["label_ids"] = [self._label(each, embedded=True).ref.key for each in raw["labels"] or () if each]
        if "assignees" in raw:
            values["assignee_ids"] = self._users(raw["assignees"])
        if "milestone" in raw:
            values["milestone_id"] = raw["milestone"] and self._milestone(raw["milestone"], embedded=True).ref.key
        return values

    def _repository(self, raw: Raw, *, embedded: bool = False) -> Record:
        if not raw["full_name"]:
            raise KeyError("full_name")
        values = self._with_users(raw, owner_id="owner")
        return self._add(kinds.REPOSITORY, raw["id"], values, embedded=embedded)

    def _label(self, raw: Raw, *, embedded: bool = False) -> Record:
        return self._add(kinds.LABEL, raw["id"], dict(raw), embedded=embedded)

    def _milestone(self, raw: Raw, *, embedded: bool = False) -> Record:
        return self._add(kinds.MILESTONE, raw["id"], self._with_users(raw, user_id="creator"), embedded=embedded)

    def _release(self, raw: Raw) -> Record:
        values = self._with_users(raw, user_id="author")
        if "assets" in raw:
            values["assets"] = [
                _only(asset, _ASSET_FIELDS) | {"uploader_id": self._user(asset.get("uploader"))}
                for asset in raw["assets"] or ()
                if asset
            ]
        return self._add(kinds.RELEASE, raw["id"], values)

    def _issue(self, raw: Raw) -> Record:
        values = self._with_links(raw, closed_by_id="closed_by")
        if not raw.get("pull_request"):
            return self._add(kinds.ISSUE, raw["number"], values, commented=bool(raw.get("comments")))
        for name in ("id", "node_id", "updated_at"):
            if name in values:
                values[f"issue_{name}"] = values.pop(name)
        if "merged_at" in raw["pull_request"]:
            values["merged_at"] = raw["pull_request"]["merged_at"]
            values["merged"] = values["merged_at"] is not None
        return self._add(kinds.PULL_REQUEST, raw["number"], values, clock="issue_updated_at", stub=True)

    def _pull_request(self, raw: Raw) -> Record:
        values = self._with_links(raw, merged_by_id="merged_by")
        if "merged_at" in raw and raw.get("merged") is None:
            values["merged"] = raw["merged_at"] is not None
        if "requested_reviewers" in raw:
            values["reviewer_ids"] = self._users([r for r in raw["requested_reviewers"] or () if r and "login" in r])
        if "requested_teams" in raw:
            teams = [
                {name: team.get(name) for name in ("id", "slug", "name")}
                for team in raw["requested_teams"] or ()
                if team
            ]
            values["requested_teams"] = sorted(teams, key=lambda team: str(team["slug"]))
        if auto_merge := raw.get("auto_merge"):
            values["auto_merge"] = {
                "enabled_by_id": self._user(auto_merge.get("enabled_by")),
                **{name: auto_merge.get(name) for name in ("merge_method", "commit_title", "commit_message")},
            }
        head, base = raw.get("head") or {}, raw.get("base") or {}
        values |= {f"head_{name}": head[name] for name in ("ref", "sha") if name in head}
        values |= {f"base_{name}": base[name] for name in ("ref", "sha") if name in base}
        if "user" in head:
            values["head_user_id"] = self._user(head["user"])
        if "repo" in head:
            fork = head["repo"] or {}
            values["head_repository_id"] = fork.get("id")
            # Null for this very repository, whose name can change without touching the pull request.
            values["head_repository_name"] = fork.get("full_name") if fork.get("id") != self.repository_id else None
        if "url" in raw:  # REST's own shape, not one made from a GraphQL node.
            fork = head["repo"] if values.get("head_repository_name") else {}
            teams = [_only(team, _TEAM_FIELDS) for team in raw.get("requested_teams") or () if team]
            values["rest_details"] = {"fork": _only(fork, _FORK_FIELDS), "teams": teams} if fork or teams else None
        return self._add(kinds.PULL_REQUEST, raw["number"], values)

    def _child(self, kind: Kind, raw: Raw, number: int | None, parent_url: str, **options: Any) -> Record:
        values = self._with_users(raw, user_id="user")
        values[kind.number or ""] = _PARENT_URL.findall(raw[parent_url])[0] if number is None else number
        return self._add(kind, raw["id"], values, **options)

    def _issue_comment(self, raw: Raw, *, number: int | None = None) -> Record:
        return self._child(kinds.ISSUE_COMMENT, raw, number, "issue_url")

    def _review_comment(self, raw: Raw, *, number: int | None = None) -> Record:
        # GitHub leaves this key out when the comment is not a reply.
        return self._child(kinds.REVIEW_COMMENT, {"in_reply_to_id": None} | raw, number, "pull_request_url")

    def _review(self, raw: Raw, *, number: int, version: int | None) -> Record:
        """A review has no dependable clock, so it borrows its pull request's."""
        values = raw | {"state": raw["state"].lower()}
        values.pop("updated_at", None)
        return self._child(kinds.REVIEW, values, number, "pull_request_url", version=version)

    def _discussion_comment(self, raw: Raw, *, number: int) -> Record:
        return self._child(kinds.DISCUSSION_COMMENT, raw, number, "")

    def _discussion(self, raw: Raw) -> Record:
        values = self._with_links(raw, answer_chosen_by_id="answer_chosen_by")
        if category := raw.get("category"):
            values |= {f"category_{name}": value for name, value in category.items()}
        if "answer_html_url" in raw:
            values["answer_id"] = (raw["answer_html_url"] or "").rpartition("-")[2] or None
        if raw.get("state", "open") not in ("open", "closed"):  # A webhook may say "locked" or "converting".
            values["state"] = "closed" if raw.get("state_reason") in _CLOSED_REASONS else "open"
        return self._add(kinds.DISCUSSION, raw["number"], values, commented=bool(raw.get("comments")))


def _only(raw: Raw, names: tuple[str, ...]) -> Raw:
    return {name: raw[name] for name in names if name in raw}
