"""How long each fact has stood unchanged.

A file's own time says little, since every new fact moves it. So before that happens, the facts
that are already there are noted with it.
"""

import hashlib
from datetime import date

from msgspec import Struct

from recalld.base import _core
from recalld.base.days import from_day_number
from recalld.features.memory.records import Records
from recalld.features.memory.startup_files import StartupFile
from recalld.text.outline import Fact, comparable, without_stamp

_MOST_FACTS = 20_000
_EARLIEST_DAY = date(2002, 1, 1)
"""A clock that has lost its time starts in 1970, 2000 or 2001."""


class _Seen(Struct, array_like=True):
    file: str
    digest: str
    day: date


def note_before_writing(file: StartupFile) -> None:
    if file.facts and _modified(file) < date.today():
        last_touched(file)


def last_touched(file: StartupFile) -> list[tuple[Fact, date]]:
    """The latest day on which each fact can have been written."""
    modified = _modified(file)
    digests = [hashlib.sha256(comparable(f.text).encode()).hexdigest()[:12] for f in file.facts]
    days: dict[str, date] = {}

    def merge(seen: list[_Seen]) -> list[_Seen]:
        own = (each for each in seen if each.file == file.relative)
        known = {each.digest: each.day for each in own if each.day >= _EARLIEST_DAY}
        days.update({digest: min(known.get(digest, modified), modified) for digest in digests})
        others = [each for each in seen if each.file != file.relative]
        return [*others, *(_Seen(file.relative, *pair) for pair in days.items())]

    Records(file.place.data_dir / "ages.json", _Seen, _MOST_FACTS).update(merge)
    return [
        (fact, min(days[digest], _stamped(fact) or modified))
        for fact, digest in zip(file.facts, digests, strict=True)
    ]


def _modified(file: StartupFile) -> date:
    found = file.place.folder.stat(file.relative)
    return min(date.fromtimestamp(found.st_mtime), date.today()) if found else date.today()


def _stamped(fact: Fact) -> date | None:
    day = _core.find_date(fact.text.removesuffix(without_stamp(fact.text)))
    return None if day is None else from_day_number(day)
