from datetime import date

import pytest

from recalld.text.periods import find_periods

TODAY = date(2026, 3, 11)  # A Wednesday.


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("on 3 March", "2026-03-03", "2026-03-03"),
        ("on the 20th of March", "2025-03-20", "2025-03-20"),
        ("MARCH 3RD, 2023", "2023-03-03", "2023-03-03"),
        ("in May 2023", "2023-05-01", "2023-05-31"),
        ("see 2024-02-29.", "2024-02-29", "2024-02-29"),
        ("25.12.2024", "2024-12-25", "2024-12-25"),
        ("2024年5月3日", "2024-05-03", "2024-05-03"),
        ("yesterday", "2026-03-10", "2026-03-10"),
        ("the day before yesterday", "2026-03-09", "2026-03-09"),
        ("last week", "2026-03-02", "2026-03-08"),
        ("last month", "2026-02-01", "2026-02-28"),
        ("the past 3 days", "2026-03-08", "2026-03-11"),
        ("two days ago", "2026-03-09", "2026-03-09"),
        ("on Monday", "2026-03-09", "2026-03-09"),
        ("last Wednesday", "2026-03-04", "2026-03-04"),
        ("am 14. März 2025", "2025-03-14", "2025-03-14"),
        ("on 29 February", "2024-02-29", "2024-02-29"),
        ("since January 2026", "2026-01-01", "2026-03-11"),
        ("since Monday", "2026-03-09", "2026-03-11"),
        ("after January", "2026-02-01", "2026-03-11"),
        ("before March 2026", "1970-01-01", "2026-02-28"),
        ("before last week", "1970-01-01", "2026-03-01"),
        ("up to the 3rd of March", "1970-01-01", "2026-03-03"),
        ("between February and April 2024", "2024-02-01", "2024-04-30"),
        ("between 11 December and 3 March", "2025-12-11", "2026-03-03"),
        ("from 2024-01-05 to 2024-02-01", "2024-01-05", "2024-02-01"),
        ("as of 2025", "1970-01-01", "2025-12-31"),
        ("two weeks before 20 May 2023", "2023-05-06", "2023-05-20"),
        ("the last week of May 2023", "2023-05-01", "2023-05-31"),
    ],
)
def test_a_named_time_is_read(text, first, last):
    (period,) = find_periods(text, TODAY)
    assert (str(period.first), str(period.last)) == (first, last)


@pytest.mark.parametrize(
    "text", ["we may march on", "port 2024", "version 1.2.3", "31 February", "up to 2000 rows"]
)
def test_other_words_name_no_time(text):
    assert find_periods(text, TODAY) == []


def test_only_a_date_without_a_year_recurs():
    def earlier(text):
        return [str(each.last) for each in find_periods(text, TODAY)[0].earlier_years()][:2]

    assert earlier("in February") == ["2025-02-28", "2024-02-28"]
    assert earlier("in February 2026") == earlier("last week") == earlier("last June") == []
    assert earlier("before June") == []
