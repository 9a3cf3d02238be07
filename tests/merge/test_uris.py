import subprocess
from urllib.parse import quote

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from service.merge.faults import InvalidRequest
from service.merge.uris import Change, parse_uri

SHA = "0123456789abcdef0123456789abcdef01234567"
PULL = f"github://github.com/acme/widgets/pull/7/{SHA}"
BRANCH = f"git://github.com/acme/widgets/refs/heads/fix/crash/{SHA}"
AWKWARD = st.lists(
    st.sampled_from([*"ab/./-@{}~^:?*[\\ \n\x7f%#é", "..", ".lock", "@{", "%00", "%ff", "%2F"]), max_size=5
).map("".join)


def git_accepts(ref):
    return subprocess.run(["git", "check-ref-format", ref], timeout=30).returncode == 0


def test_a_pull_request_maps_to_its_head_ref():
    uri = f"github://GHE.test:8443/Acme/Widgets/pull/7/{SHA.upper()}"
    assert parse_uri(uri) == Change("github", "ghe.test:8443", "acme/widgets", SHA, "refs/pull/7/head", "#7")


@pytest.mark.parametrize("uri", [BRANCH, BRANCH.replace("refs/heads/fix/", "refs%2Fheads%2Ffix%2F")])
def test_a_ref_may_be_plain_or_percent_encoded(uri):
    assert parse_uri(uri) == Change("git", "github.com", "acme/widgets", SHA, "refs/heads/fix/crash", "fix/crash")


@pytest.mark.parametrize(
    "uri",
    [
        "",
        PULL.replace("github:", "https:"),
        PULL[:-1],
        PULL + "\n",
        PULL + "?x=1",
        PULL.replace("/7/", "/0/"),
        PULL.replace("/7/", "/\N{ARABIC-INDIC DIGIT SEVEN}/"),
        PULL.replace("//", "//user@"),
        BRANCH.replace("refs/heads/", "--"),
        BRANCH.replace("fix", "x" * 1024),
    ],
    ids=lambda uri: uri[:60],
)
def test_malformed_uris_are_invalid(uri):
    with pytest.raises(InvalidRequest):
        parse_uri(uri)


@seed(1)
@settings(max_examples=150, deadline=None, database=None)
@given(AWKWARD)
def test_a_branch_name_is_accepted_exactly_when_git_accepts_it(name):
    ref = f"refs/heads/{name}"
    try:
        parsed = parse_uri(f"git://github.com/acme/widgets/{quote(ref)}/{SHA}").ref
    except InvalidRequest:
        parsed = None
    assert parsed == (ref if git_accepts(ref) else None)


@seed(2)
@settings(max_examples=300, deadline=None, database=None)
@given(st.sampled_from([PULL, BRANCH]), st.integers(0, 90), st.integers(0, 4), AWKWARD | st.text(max_size=4))
def test_a_mangled_uri_is_invalid_or_still_safe_to_hand_to_git(uri, start, length, junk):
    try:
        change = parse_uri(uri[:start] + junk + uri[start + length :])
    except InvalidRequest:
        return
    assert len(bytes.fromhex(change.commit)) == 20
    assert change.ref.startswith("refs/") and git_accepts(change.ref)
