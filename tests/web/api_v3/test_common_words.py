"""A search for common words takes short cuts. They may lower the total, and say so, but never change an item."""

import re
from urllib.parse import urlencode

import pytest

from benchmarks import bulk
from service.mirror import search_index

pytestmark = pytest.mark.both_databases

QUERIES = (
    "error",
    "error test",
    "error -test",
    "error build is:closed",
    'error "to the"',
    "backup error",
    "flaky -fix",
)


def search(gapless, text, **parameters):
    return gapless.get(f"/api/v3/search/issues?{urlencode({'q': text, **parameters})}")


def ranking(answer):
    return [(item["url"], item["score"]) for item in answer.json["items"]]


def call_common(monkeypatch, *, titles, rare):
    monkeypatch.setattr(search_index, "COMMON_TITLES", titles)
    monkeypatch.setattr(search_index, "RARE_TITLES", rare)


@pytest.fixture(autouse=True)
def filled(gapless):
    bulk.fill(gapless.context.db, repositories=2, issues=400, pulls=100, comments=800)


def test_short_cuts_change_no_item_and_a_short_total_says_so(gapless, monkeypatch):
    plain = {text: search(gapless, text, per_page=2) for text in QUERIES}
    assert all(ranking(answer) and not answer.json["incomplete_results"] for answer in plain.values())

    for rare, cut_short in ((0, {"error", "error test", "error -test"}), (8, {"error"})):
        call_common(monkeypatch, titles=8, rare=rare)
        for text, expected in plain.items():
            answer = search(gapless, text, per_page=2)
            assert ranking(answer) == ranking(expected), text
            assert answer.json["incomplete_results"] or text not in cut_short
            if answer.json["incomplete_results"]:
                assert 2 < answer.json["total_count"] <= expected.json["total_count"]
                assert "lower bound" in answer.headers["X-Gapless-Note"]
                assert 'rel="last"' not in answer.headers["Link"]
            else:
                assert answer.json["total_count"] == expected.json["total_count"], text


def test_every_match_and_the_exact_total_stay_within_reach(gapless, monkeypatch):
    text = "error test is:closed"
    whole = search(gapless, text, per_page=100)
    call_common(monkeypatch, titles=2, rare=0)

    pages = [search(gapless, text, per_page=2)]
    while following := re.search(r'<([^>]+)>; rel="next"', pages[-1].headers["Link"]):
        pages.append(gapless.get(following[1]))

    assert [page.json["incomplete_results"] for page in (pages[0], pages[-1])] == [True, False]
    assert [item for page in pages for item in ranking(page)] == ranking(whole)
    for asked in ({"per_page": 1}, {"per_page": 2, "exact_count": "true"}, {"per_page": 2, "sort": "created"}):
        answer = search(gapless, text, **asked).json
        assert (answer["total_count"], answer["incomplete_results"]) == (whole.json["total_count"], False)
