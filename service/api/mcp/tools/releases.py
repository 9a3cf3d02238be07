"""What a release shipped."""

from typing import Annotated

from msgspec import Meta

from service.api.mcp import answers, arguments
from service.api.mcp.answers import Json, present, untrusted
from service.api.mcp.arguments import Arguments, Cursor, Limit, RepositoryName
from service.api.mcp.call import Call, absent, freshness
from service.kinds import RELEASE
from service.query import lists, releases
from service.query.errors import NotFound
from service.query.repository import RepositoryView
from service.query.urls import html_url


class GetRelease(Arguments):
    repository: RepositoryName
    tag: Annotated[str, Meta(max_length=300, description="Such as v1.2.0. By default, the latest full release.")] = ""
    limit: Limit = 50
    cursor: Cursor = ""


def get_release(call: Call, asked: GetRelease) -> Json:
    """What did a release ship? Gives its notes, and the pull requests merged and issues completed for it.

    A thread belongs to the release that its milestone names, or else to the first one published after it closed.
    That goes by dates, not by git history, so a backport can be filed under another release.
    To list releases, search for `is:release repo:owner/name`. get_thread tells which release shipped one thread.
    """
    view, skip = call.open(asked.repository, [RELEASE, *releases.SHIPPED_KINDS]), arguments.offset(asked.cursor)
    release = releases.load(view, find_tag(view, asked.tag), size=asked.limit, skip=skip)
    row, name = release.row, view.repository.full_name
    answer = freshness(view.repository, view.gaps) | present(
        repository=name,
        url=html_url(call.web_url, name, RELEASE, row["tag_name"]),
        author=release.author,
        published=row["published_at"],
        prerelease=row["prerelease"],
        latest=release.is_latest,
    )
    neighbours = {"previous_tag": release.earlier_tag, "next_tag": release.later_tag}
    answer |= untrusted(tag=row["tag_name"], title=row["name"], **neighbours, body=None if skip else row["body"])
    if release.shipped is None:
        return answer | {"note": "What it shipped is not known until all of the repository's releases are mirrored."}
    totals = release.shipped.totals
    answer |= {"total": totals.total()} | present(by_type={kind.name: count for kind, count in totals.items()})
    return answers.page(answer, "shipped", map(call.summary, release.shipped.cards), skip)


def find_tag(view: RepositoryView, typed: str) -> str:
    """That of a release which exists. An empty one means the latest."""
    try:
        return str(view.mirror.rows[view.named(RELEASE, typed) if typed else lists.latest_release(view)]["tag_name"])
    except NotFound:
        name = view.repository.full_name
        advice = f"Search for `is:release repo:{name}` to list them."
        raise absent(view.gaps, f"{name} has no {'such' if typed else 'full'} release here. {advice}") from None
