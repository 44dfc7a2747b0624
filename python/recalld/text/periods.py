"""The times that a question names: "on 3 March", "in May 2023", "last week", ISO dates."""

import calendar
import re
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from typing import NamedTuple

from recalld.base import _core
from recalld.base.days import from_day_number
from recalld.base.errors import InvalidRequest

MOST_PERIODS = 4
EARLIER_YEARS = 10

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_COUNTS = "one two three four five six seven eight nine ten"
_UNIT_DAYS = {"d": 1, "w": 7, "m": 30, "y": 365}
_PARTS = {
    "MONTH": "(?:{}|{}|sept)".format(
        _MONTHS.replace(" ", "|"), "|".join(name[:3] for name in _MONTHS.split())
    ),
    "WEEKDAY": "(?:{})".format(_WEEKDAYS.replace(" ", "|")),
    "COUNT": r"(?:\d{{1,3}}|an?|{})".format(_COUNTS.replace(" ", "|")),
    "DAY": r"\d\d?(?:st|nd|rd|th)?",
    "YEAR": r"(?:19[7-9]\d|20\d\d)",
    "UNIT": "(?:day|week|month|year)",
}
_CUES = frozenset(
    f"{_MONTHS} {_WEEKDAYS} today tonight yesterday ago last past this previous".split()
)
_RECENT = re.compile(
    r"\b(?:recent(?:ly)?|lately|latest|currently|right now|these days|at the moment|up to"
    r"|working on|in progress|nowadays)\b"
)
_NAMES_MONTH = re.compile(_PARTS["MONTH"])
_FIXES_YEAR = re.compile(r"\d{4}|last|since")
_WORD = re.compile(r"[a-z]+|\d")


class Period(NamedTuple):
    first: date
    last: date
    said: str
    """The words that named it, in lower case."""

    def earlier_years(self) -> Iterator["Period"]:
        """A day or a month that was named without its year can also be an earlier year's."""
        if _NAMES_MONTH.search(self.said) and not _FIXES_YEAR.search(self.said):
            for years in range(1, EARLIER_YEARS + 1):
                yield Period(_years_before(self.first, years), _years_before(self.last, years), "")


_Rule = Callable[[re.Match[str], date], tuple[date, date]]
_RULES: list[tuple[re.Pattern[str], _Rule]] = []


def find_periods(text: str, today: date) -> list[Period]:
    """A date without a year is the latest such date up to today."""
    rest = text.lower()
    if not any(word in _CUES or word.isdigit() for word in _WORD.findall(rest)):
        return []
    found = []
    for pattern, rule in _RULES:
        for match in pattern.finditer(rest):
            try:
                found.append(Period(*rule(match, today), match[0]))
            except (ValueError, OverflowError):
                continue
            rest = rest.replace(match[0], " ")
            if len(found) == MOST_PERIODS:
                return found
    return found


def asks_for_recent(text: str) -> bool:
    return _RECENT.search(text.lower()) is not None


def parse_period(text: str, today: date) -> Period:
    """The value of an option: one period and nothing else."""
    said = text.strip().lower()
    if short := re.fullmatch(r"(\d{1,3})([dwmy])", said):
        day = today - timedelta(int(short[1]) * _UNIT_DAYS[short[2]])
        return Period(day, day, said)
    if (number := _core.find_date(said)) is not None:
        return Period(from_day_number(number), from_day_number(number), said)
    for period in _readings(said, today):
        if period.said.removeprefix("in ") == said:
            return period
    raise InvalidRequest(f"Not a date: {text!r}; write 2026-03-14, 2026-03, yesterday or 7d")


def _readings(said: str, today: date) -> Iterator[Period]:
    yield from find_periods(said, today)
    yield from find_periods(f"in {said}", today)


def _rule(pattern: str) -> Callable[[_Rule], _Rule]:
    """Earlier rules take their words away from later ones."""
    expanded = re.sub("|".join(_PARTS), lambda part: _PARTS[part[0]], pattern)

    def register(rule: _Rule) -> _Rule:
        _RULES.append((re.compile(rf"(?<![a-z0-9])(?:{expanded})(?![a-z0-9])"), rule))
        return rule

    return register


def _years_before(day: date, years: int) -> date:
    year = day.year - years
    return date(year, day.month, min(day.day, calendar.monthrange(year, day.month)[1]))


def _month_number(name: str) -> int:
    return [month[:3] for month in _MONTHS.split()].index(name[:3]) + 1


def _whole_month(year: int, month: int) -> tuple[date, date]:
    return date(year, month, 1), date(year, month, calendar.monthrange(year, month)[1])


def _count(word: str) -> int:
    return int(word) if word.isdigit() else 1 if word[0] == "a" else _COUNTS.split().index(word) + 1


@_rule(r"YEAR[-/.年]\d\d?[-/.月]\d\d?|\d\d?[./]\d\d?[./]YEAR")
@_rule(r"DAY (?:of )?MONTH\.?,? ?YEAR|MONTH\.? DAY(?:, ?| )YEAR")
def _full_date(match: re.Match[str], today: date) -> tuple[date, date]:
    number = _core.find_date(match[0])
    if number is None:
        raise ValueError
    return from_day_number(number), from_day_number(number)


@_rule(r"(?P<month>MONTH)\.?,? (?:of )?(?P<year>YEAR)")
def _month_of_year(match: re.Match[str], today: date) -> tuple[date, date]:
    return _whole_month(int(match["year"]), _month_number(match["month"]))


@_rule(r"(?P<year>YEAR)[-年](?P<month>\d\d?)(?!-\d)")
def _numeric_month(match: re.Match[str], today: date) -> tuple[date, date]:
    return _whole_month(int(match["year"]), int(match["month"]))


@_rule(r"(?P<month>MONTH)\.? (?P<day>DAY)")
@_rule(r"(?P<day>DAY) (?:of )?(?P<month>MONTH)")
def _day_of_month(match: re.Match[str], today: date) -> tuple[date, date]:
    month, day = _month_number(match["month"]), int(match["day"].rstrip("stndrh"))
    named = date(today.year - ((month, day) > (today.month, today.day)), month, day)
    return named, named


@_rule(r"(?:in|during|since|last|early|late|of) (?P<month>MONTH)")
def _month(match: re.Match[str], today: date) -> tuple[date, date]:
    month = _month_number(match["month"])
    first, last = _whole_month(today.year - (month > today.month), month)
    return first, today if match[0].startswith("since") else last


@_rule(r"(?:in|during|of) (?P<year>YEAR)")
def _year(match: re.Match[str], today: date) -> tuple[date, date]:
    return date(int(match["year"]), 1, 1), date(int(match["year"]), 12, 31)


@_rule(r"today|tonight|this (?:morning|afternoon|evening)|yesterday|last night")
@_rule(r"day before yesterday")
def _near_day(match: re.Match[str], today: date) -> tuple[date, date]:
    day = today - timedelta(
        {"yesterday": 1, "last night": 1, "day before yesterday": 2}.get(match[0], 0)
    )
    return day, day


@_rule(r"(?P<count>COUNT) (?P<unit>UNIT)s? ago")
def _ago(match: re.Match[str], today: date) -> tuple[date, date]:
    unit = _UNIT_DAYS[match["unit"][0]]
    middle = today - timedelta(_count(match["count"]) * unit)
    return middle - timedelta(unit // 2), middle + timedelta(unit // 2)


@_rule(r"(?:last|past) (?P<count>COUNT) (?P<unit>UNIT)s?")
def _trailing(match: re.Match[str], today: date) -> tuple[date, date]:
    return today - timedelta(_count(match["count"]) * _UNIT_DAYS[match["unit"][0]]), today


@_rule(r"(?P<which>this|last|previous|past) (?P<unit>weekend|week|month|year)")
def _calendar_unit(match: re.Match[str], today: date) -> tuple[date, date]:
    unit, back = match["unit"], int(match["which"] != "this")
    monday = today - timedelta(today.weekday() + 7 * back)
    if unit == "weekend":
        return monday + timedelta(5), monday + timedelta(6)
    if match["which"] == "past":
        return today - timedelta(_UNIT_DAYS[unit[0]]), today
    if unit == "week":
        return monday, monday + timedelta(6)
    if unit == "year":
        return date(today.year - back, 1, 1), date(today.year - back, 12, 31)
    within = today.replace(day=1) - timedelta(back)
    return _whole_month(within.year, within.month)


@_rule(r"(?:on|last|this) (?P<weekday>WEEKDAY)")
def _weekday(match: re.Match[str], today: date) -> tuple[date, date]:
    back = (today.weekday() - _WEEKDAYS.split().index(match["weekday"])) % 7
    day = today - timedelta(back or 7 * match[0].startswith("last"))
    return day, day
