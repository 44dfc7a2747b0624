"""The day that a line looks ahead to."""

import re
from collections.abc import Iterator
from datetime import date, timedelta

from recalld.features.memory.daily import date_in

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t(?:ember)?)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"\d{1,2}(?:st|nd|rd|th)?\b"
_DATE = (
    r"\b(?:\d{1,4}[-/.年]\d{1,2}[-/.月]\d{1,4}日?"
    rf"|(?P<spelled>{_DAY}\.? (?:of )?{_MONTH}|{_MONTH} {_DAY})(?P<year>,? \d{{4}})?)"
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_LEADS_AHEAD = r"\b(?:due|by|until|before|next|deadline:?(?: is)?)(?: on)?"
_AHEAD = rf"\btomorrow\b|{_LEADS_AHEAD} ({'|'.join(_WEEKDAYS)})"
_DUE = r"\b(?:due|deadline|by|until|before|expires?)\b"
_SOON_DAYS = 240


def named_days(text: str, written: date, is_dated: bool) -> Iterator[date]:
    """`written` completes a date without a year. Only if it is exact can "tomorrow" be read."""
    lowered = text.lower()
    for found in re.finditer(_DATE, lowered):
        if not found["spelled"] or found["year"]:
            days = [date_in(found[0].replace(" of ", " "))]
        else:
            spelled = found["spelled"].replace(" of ", " ")
            days = [date_in(f"{spelled} {written.year + ahead}") for ahead in (-1, 0, 1)]
            days = [d for d in days if d and _SOON_DAYS - 365 < (d - written).days <= _SOON_DAYS]
        yield from filter(None, days)
    for found in re.finditer(_AHEAD, lowered) if is_dated else ():
        ahead = (_WEEKDAYS.index(found[1]) - written.weekday() - 1) % 7 + 1 if found[1] else 1
        yield written + timedelta(ahead)


def sounds_due(text: str) -> bool:
    return re.search(_DUE, text.lower()) is not None
