import re

import pytest

from service.simulator import Activity, Counts, seed_repository

SMALL = Counts(
    issues=30, pulls=20, comments=260, reviews=150, review_comments=150, releases=5,
    discussions=6, discussion_comments=130, replies=120, long_threads=1,
)  # fmt: skip


@pytest.mark.both_databases
def test_a_cold_start_mirrors_every_kind(github, gapless):
    seed_repository(github, "acme/widgets", SMALL)

    gapless.sweep()

    assert gapless.differences() == []
    assert gapless.column("select mirror_state from repositories") == ["live"]
    assert gapless.dead_letters() == []


@pytest.mark.both_databases
def test_webhooks_alone_keep_a_backfilled_mirror_current(github, gapless):
    seed_repository(github, "acme/widgets", Counts(issues=10, pulls=5, comments=20, discussions=2))
    gapless.sweep()
    activity = Activity(github, seed=3)

    for _ in range(80):
        activity.step()
        gapless.clock.shift(2)
        gapless.deliver()

    # A comment's webhook shows a pull request only as an issue, whose clock is another.
    assert [each for each in gapless.differences() if not re.match(r"pull_requests \d+: updated_at", each)] == []
    assert gapless.dead_letters() == []
