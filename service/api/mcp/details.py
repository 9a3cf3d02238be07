"""What belongs to a thread beside its timeline: links, commits, changed files, review threads and checks."""

from service.api.mcp import answers
from service.api.mcp.answers import Json, present, untrusted
from service.api.mcp.call import Call
from service.api.mcp.timeline import short_sha
from service.kinds import CHECK_RUN, COMMIT_CHECK, COMMIT_STATUS, ISSUE, REVIEW_COMMENT, Kind
from service.kinds.commit_check import FAILURE, PENDING, SUCCESS, combined_state
from service.kinds.issue_event import ISSUE_EVENT
from service.kinds.issue_link import ISSUE_LINK
from service.kinds.pull_request_commit import PULL_REQUEST_COMMIT
from service.kinds.pull_request_file import PULL_REQUEST_FILE
from service.kinds.review_thread import REVIEW_THREAD
from service.query import cards, checks, completeness, history, links, review_threads
from service.query.completeness import Gaps
from service.query.errors import NotMirrored
from service.query.repository import RepositoryView
from service.query.thread import Thread
from service.query.urls import post_anchor
from service.store.merge import Row

_CHECK_STATES = (FAILURE, PENDING, SUCCESS)
_MOST_LISTED = 60  # More than fit, so that the rest need not be loaded.


def gaps(call: Call, thread: Thread) -> Gaps:
    """Those of its posts, and of all that this module and the timeline show."""
    sets = (ISSUE_EVENT, ISSUE_LINK, REVIEW_THREAD, PULL_REQUEST_COMMIT, PULL_REQUEST_FILE)
    own = history.gaps(call.mirror, thread.ref, *sets)
    flagged = sorted(f"{name.replace('_', ' ')}s" for _, name, _ in own.parked)
    reasons = [*thread.gaps.reasons, *own.reasons]
    if flagged:
        reasons.append(f"These have only just changed, or GitHub does not list them all: {', '.join(flagged)}.")
    if thread.kind is ISSUE:  # Other threads hold the links that lead to it.
        reasons += completeness.check(call.connection, [thread.repository], [ISSUE_LINK]).reasons
    return Gaps(list(dict.fromkeys(reasons)), thread.gaps.parked)


def linked(call: Call, thread: Thread) -> Json:
    found: Json = {}
    for name, refs in links.of_thread(call.mirror, thread.ref).items():
        shown = [call.summary(card) for card in cards.load(call.connection, refs[:_MOST_LISTED])]
        found |= answers.first(name, shown, 4_000, total=len(refs))
    return found


def commits(call: Call, pull: Thread) -> Json:
    rows, total = _rows(call, pull, PULL_REQUEST_COMMIT)
    shown = [
        {"sha": short_sha(row["sha"])} | untrusted(subject=(row["message"] or "").partition("\n")[0]) for row in rows
    ]
    return answers.first("commits", shown, total=total)


def files(call: Call, pull: Thread) -> Json:
    rows, total = _rows(call, pull, PULL_REQUEST_FILE)
    shown = [
        present(**{name: row[name] for name in ("status", "additions", "deletions")}) | untrusted(path=row["path"])
        for row in rows
    ]
    return answers.first("files", shown, 5_000, total=total)


def unresolved_threads(call: Call, pull: Thread) -> Json:
    url = call.thread_url(pull)
    shown = [
        present(url=f"{url}#{post_anchor(REVIEW_COMMENT, each.first_comment_id)}", comments=each.comments)
        | present(outdated=each.outdated)
        | untrusted(path=each.path)
        for each in review_threads.of_pull(call.connection, pull.repository.id, pull.row.number)
        if not each.resolved
    ]
    return answers.first("unresolved_review_threads", shown, 6_000)


def _rows(call: Call, pull: Thread, kind: Kind) -> tuple[list[Row], int]:
    refs = history.rows_of(call.mirror, pull.ref, kind)
    return [call.mirror.rows[ref] for ref in call.mirror.load(refs[:_MOST_LISTED])], len(refs)


def check_results(call: Call, pull: Thread) -> Json:
    """Of its head. Where the mirror cannot tell, the state says so, since no checks would pass for a success."""
    view, sha = RepositoryView(call.mirror, pull.repository, [COMMIT_CHECK]), pull.row.head_sha or ""
    try:
        checks.require_enabled(view, CHECK_RUN)
        reasons = [reason for kind in (CHECK_RUN, COMMIT_STATUS) for reason in checks.gaps(view, sha, kind).reasons]
    except NotMirrored as error:
        return {"checks": {"state": "unknown", "why": str(error)}}
    refs = call.mirror.load([*checks.check_runs(view, sha), *checks.statuses(view, sha)])
    results = [_check(ref.kind, call.mirror.rows[ref]) for ref in refs]
    by_state = {
        state: [each for each in results if combined_state([each["result"]]) == state] for state in _CHECK_STATES
    }
    state = "unknown" if reasons or pull.check_state is None else pull.check_state
    summary = present(state=state, why=" ".join(reasons), passed=len(by_state[SUCCESS]) or None)
    return {
        "checks": summary
        | answers.first("failed", by_state[FAILURE], 4_000)
        | answers.first("running", by_state[PENDING], 2_000)
    }


def _check(kind: Kind, row: Row) -> Json:
    if kind is COMMIT_STATUS:
        return {"result": row["state"]} | untrusted(
            name=row["context"], summary=row["description"], link=row["target_url"]
        )
    result = row["conclusion"] if row["status"] == "completed" else row["status"]
    return {"result": result} | present(url=row["html_url"]) | untrusted(name=row["name"], summary=row["output_title"])
