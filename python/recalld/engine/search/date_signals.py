"""What a question says about time, and how well a passage's date fits it."""

import math
import re
from datetime import date
from itertools import compress
from typing import NamedTuple

from recalld.base.days import day_number
from recalld.text.periods import BEGINNING, find_periods

DAYS_AFTER = 7
"""People write about a day for a while after it, and less so just before."""
DAYS_BEFORE = 2
EARLIER_YEAR_FIT = 0.9
UNDATED_FIT = 0.4
"""Such a file was only saved then."""
RECENT_DAYS = 14
FRESH_DAYS = 7

_RECENT = re.compile(r"(?i)\b(?:recent(?:ly)?|lately|working on|in progress|up to(?=\W*$))\b")


class Span(NamedTuple):
    first: int
    last: int
    fit: float

    def fit_of(self, day: float) -> float:
        """It falls to 0 around the span."""
        if day < self.first:
            return self.fit * math.exp((day - self.first) / DAYS_BEFORE) / 2
        if day > self.last:
            # "Before March" ends there. Else today's note is good for yesterday, but clearly less.
            has_start = self.first > day_number(BEGINNING)
            return self.fit * math.exp((self.last - day) / DAYS_AFTER) * 0.8 * has_start
        return self.fit


class DateSignals(NamedTuple):
    today: int
    spans: list[Span]
    wants_recent: bool

    @classmethod
    def of(cls, text: str, today: date) -> "DateSignals":
        spans = [
            Span(day_number(each.first), day_number(each.last), fit)
            for named in find_periods(text, today)
            for each, fit in ((named, 1.0), *((p, EARLIER_YEAR_FIT) for p in named.earlier_years()))
        ]
        return cls(day_number(today), spans, not spans and _RECENT.search(text) is not None)

    def days_to_search(self) -> list[tuple[int, int]]:
        """These get candidates of their own, so that a boost has something to lift."""
        if self.wants_recent:
            return [(self.today - RECENT_DAYS, self.today)]
        return [(span.first, span.last + DAYS_AFTER) for span in self.spans]

    def fit(self, days: list[float], dated: list[float]) -> list[float]:
        fits = {day: max(span.fit_of(day) for span in self.spans) for day in set(days)}
        return [fits[day] * (has or UNDATED_FIT) for day, has in zip(days, dated, strict=True)]

    def freshness(self, days: list[float], dated: list[float]) -> list[float]:
        """1 for the newest, 0 after three weeks, and towards -1 from there; 0 without a date."""
        # A memory that has lain idle still has its most recent days.
        newest = min(max(compress(days, dated), default=0), self.today)
        falls = (2 / math.sqrt(1 + max(newest - day, 0) / FRESH_DAYS) - 1 for day in days)
        return [fall * has for fall, has in zip(falls, dated, strict=True)]
