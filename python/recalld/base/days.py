"""Calendar days as the index counts them: from 1970-01-01, in local time."""

import os
import threading
import time
from datetime import date
from functools import lru_cache

from recalld.base.stamps import stamp_of

_EPOCH = date(1970, 1, 1).toordinal()
_SYSTEM_ZONE = "/etc/localtime"
_zone_lock = threading.Lock()
_zone_stamps: dict[str, object] = {}


def day_number(day: date) -> int:
    return day.toordinal() - _EPOCH


def from_day_number(number: int) -> date:
    return date.fromordinal(min(max(number + _EPOCH, 1), date.max.toordinal()))


@lru_cache(maxsize=1024)
def iso_day(number: int) -> str:
    return from_day_number(number).isoformat()


def follow_time_zone() -> object:
    """Takes up a change of the system's time zone. Returns what differs after such a change."""
    setting = os.environ.get("TZ")
    file = _SYSTEM_ZONE if setting is None else setting.removeprefix(":")
    if not file.startswith("/"):
        return setting
    stamp = stamp_of(file)
    with _zone_lock:
        if _zone_stamps.get(file) != stamp:
            # The C library reads the file again only when TZ is spelled differently.
            os.environ["TZ"] = f":/{file}"
            time.tzset()
            if setting is None:
                del os.environ["TZ"]
            else:
                os.environ["TZ"] = setting
            time.tzset()
            _zone_stamps[file] = stamp
    return stamp
