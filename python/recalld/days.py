"""Calendar days as the index counts them: from 1970-01-01, in local time."""

from datetime import date
from functools import lru_cache

_EPOCH = date(1970, 1, 1).toordinal()


def day_number(day: date) -> int:
    return day.toordinal() - _EPOCH


def from_day_number(number: int) -> date:
    return date.fromordinal(min(max(number + _EPOCH, 1), date.max.toordinal()))


@lru_cache(maxsize=1024)
def iso_day(number: int) -> str:
    return from_day_number(number).isoformat()
