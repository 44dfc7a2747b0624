"""The line with which a conversation starts when much has piled up since the last review."""

from contextlib import suppress
from datetime import date, timedelta

from recalld.base.days import from_day_number
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.features.history.records import Records
from recalld.features.places import daily
from recalld.features.places.place import Place
from recalld.features.review import progress
from recalld.features.review.statements import is_log_or_conversation

ENOUGH_DAYS = 10
"""With a log or a conversation. Counting findings would hold up the start."""
_LOOKS_BACK = timedelta(90)


def reminder(index: ScopedIndex, place: Place) -> str:
    """It looks once a day. The line starts with a line break; mostly there is none."""
    today = place.today()
    looked = Records(place.data_dir / "review-reminder.json", date, 1)
    if place.scope.audience.chat is not None or not (place.is_writable and place.is_initialised):
        return ""
    with suppress(OSError):  # A full disk must not cost the conversation its memory.
        if looked.read() != [today]:
            looked.update(lambda _: [today])
            since = max(progress.last_answered(place), today - _LOOKS_BACK)
            if (count := _busy_days(index, place.unasked(), since)) >= ENOUGH_DAYS:
                return (
                    f"\n- {count} days of logs and conversations wait to be reviewed. At a good "
                    "moment, offer the user to tidy memory (the `review` tool, or `recall review`)."
                )
    return ""


def _busy_days(index: ScopedIndex, place: Place, since: date) -> int:
    roots = index.with_scope(place.scope).roots_of([place.collection])
    days = {
        from_day_number(file.day)
        for scoped in roots
        if scoped.root == place.in_root
        for file in scoped.files(place.prefix.rstrip("/"))
        if is_log_or_conversation(place, file.path.removeprefix(place.prefix))
    }
    if place.layout.has_running_log:
        days.update(each.day for each in daily.logged_days(place, since, place.today()))
    return sum(since < day <= place.today() for day in days)
