from datetime import datetime

import pytest

from service.db.types import iso
from service.errors import UsageError
from service.feeds import schedule


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("cron", "hours"),
    [
        ("* * * * *", 25),
        ("0 9 * * *", 25),
        ("0 9 * * 1-5", 73),
        ("*/5 9-16 * * mon-fri", 65 + 5 / 60),
        ("@weekly", 169),
        ("0 0 1 * *", 31 * 24 + 1),
        ("0 0 29 2 *", 1461 * 24 + 1),
    ],
)
def test_the_horizon_is_a_day_or_the_longest_gap_plus_an_hour(cron, hours):
    assert schedule.horizon(cron, "Europe/Berlin", at("2026-06-10T12:00Z")) == pytest.approx(hours * 3600)


def test_the_night_with_an_extra_hour_keeps_its_grace():
    assert schedule.horizon("0 9 * * *", "Europe/Berlin", at("2026-10-25T09:00:05+01:00")) == 26 * 3600


def test_a_schedule_keeps_local_time_when_the_clocks_change():
    assert iso(schedule.next_due("0 9 * * *", "Europe/Berlin", at("2026-03-28T08:00:01Z"))) == "2026-03-29T07:00:00Z"


@pytest.mark.parametrize(
    "cron", ["", "daily", "0 9 * *", "61 9 * * *", "0 0 9 * * *", "0 0 31 2 *", "R 9 * * *", "@reboot", "*/0 * * * *"]
)
def test_a_wrong_cron_line_is_refused_with_an_example(cron):
    with pytest.raises(UsageError, match=r"'0 9 \* \* 1-5'"):
        schedule.clean_cron(cron)


def test_spacing_and_letter_case_are_forgiven():
    assert schedule.clean_cron(" 0  9 * MAR Thu\n") == "0 9 * MAR Thu"
    assert schedule.clean_timezone("europe/berlin") == "Europe/Berlin"
