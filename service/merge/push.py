"""The one write to the remote, and what its answer means."""

import re

from service.merge.faults import PushRefused, RemoteUnreachable
from service.merge.git import Git

# The remote's one-line reasons. It gives the first kind when another push took the ref during ours.
_LOST_RACE = re.compile(r"cannot lock ref|failed to (lock|update ref)|incorrect old value|reference already exists")
_SERVER_FAULT = re.compile(
    r"\((failure|failed|timeout)\)|internal server error|unpacker error|unable to migrate objects", re.I
)
_FORBIDDEN = "The requested URL returned error: 403"


def push(git: Git, commit: str, ref: str) -> bool:
    """Fast-forward `ref` to `commit`. False means that the tip had moved and nothing was written."""
    output = git.contact("push", ["--porcelain"], [f"{commit}:{ref}"])
    if output.status == 0:
        return True
    verdict = next((line.split("\t")[-1] for line in output.stdout.split("\n") if line.startswith("!\t")), "")
    rejected = verdict.startswith("[remote rejected]")
    if verdict.startswith("[rejected]") or (rejected and _LOST_RACE.search(verdict)):
        return False
    words = re.findall(r"^remote: *(\S.*?)\s*$", output.stderr, re.M)
    explanation = " ".join([*words, verdict.removeprefix("[remote rejected] ")]).strip()
    if rejected and _SERVER_FAULT.search(verdict):
        raise RemoteUnreachable(f"{git.remote.repository} could not store the push: {explanation}")
    if rejected or _FORBIDDEN in output.stderr:
        raise PushRefused(
            f"{git.remote.repository} refused the push to {ref}. Check the branch's rules and that the "
            f"App has Contents write. The remote said: {explanation or 'HTTP 403'}"
        )
    raise git.unreachable(output)
