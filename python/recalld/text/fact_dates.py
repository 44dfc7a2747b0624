"""The dates and times in front of facts, which `comparable` leaves out."""

import re

from recalld.text.outline import without_marker, without_stamp

_DATE_OR_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d")


def has_dates_of(stored: str, given: str) -> bool:
    """A date or time may be left out of `given`, but one that is there must be the stored one."""
    remaining = iter(_dates(stored))
    return all(each in remaining for each in _dates(given))


def has_other_dates(stored: str, given: str) -> bool:
    """Both are dated, and differently: the same event on another day."""
    return bool(_dates(stored)) and not (has_dates_of(stored, given) or has_dates_of(given, stored))


def _dates(text: str) -> list[str]:
    lines = map(without_marker, text.split("\n"))
    stamps = (line.removesuffix(without_stamp(line)) for line in lines)
    return [each for stamp in stamps for each in _DATE_OR_TIME.findall(stamp)]
