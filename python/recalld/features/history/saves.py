"""Putting one save of a file into the history: its text, its changes, and its facts' ages."""

import sqlite3
import time
from collections import Counter
from datetime import UTC, datetime

from recalld.features.history import ages, changes, files, splicing
from recalld.features.history.changes import Stored, StoredChange
from recalld.features.history.differences import FactLines, compare
from recalld.features.history.files import File
from recalld.features.places import lesson_entries
from recalld.features.places.startup_files import StartupFile
from recalld.protocol.history import Author

MOST_LISTED = 5000
"""Of the changes in one save. Its version holds them all."""
EARLIEST = int(datetime(2002, 1, 1, tzinfo=UTC).timestamp()) * 1_000_000
"""A clock that has lost its time starts in 1970, 2000 or 2001."""


def now() -> int:
    return time.time_ns() // 1000


def items_of(file: StartupFile) -> list[FactLines]:
    waiting = (FactLines(e.start, e.end, e.lesson.text, True) for e in lesson_entries.entries(file))
    return sorted([*(FactLines(*fact) for fact in file.facts), *waiting])


def differences(old: StartupFile, new: StartupFile) -> list[StoredChange]:
    staying = items_of(new)
    pairs, copies = compare(items_of(old), staying), Counter(item.text for item in staying)
    entries = []
    for before, after in pairs[:MOST_LISTED]:
        item = after or before
        assert item is not None
        entry = StoredChange(before and before.text, after and after.text, item.start + 1)
        entry.is_lesson = item.is_lesson
        if before:
            entry.removal = splicing.removal_of(old.outline, before.start, before.end)
            entry.removal.copies = copies[before.text]
        entries.append(entry)
    return entries


def add_entries(
    db: sqlite3.Connection,
    file: File,
    entries: list[StoredChange],
    author: Author,
    moment: int,
    is_forget: bool = False,
    first_id: str | None = None,
) -> list[Stored]:
    """Before `update_ages`, which drops the ages that these take with them."""
    for entry in entries:
        entry.author = author
        if entry.before is not None and not entry.is_lesson:
            entry.learnt = ages.earliest(db, file, ages.digest_of(entry.before))
    return [
        changes.add(db, file, entry, moment, is_forget=is_forget, given_id=first_id)
        for entry in entries
    ]


def update_ages(
    db: sqlite3.Connection, file: File, old: StartupFile, new: StartupFile, learnt: int
) -> None:
    before, after = ({fact.text for fact in each.facts} for each in (old, new))
    added = map(ages.digest_of, after - before)
    ages.note(db, file, {digest: ages.earliest(db, file, digest) or learnt for digest in added})
    if gone := set(map(ages.digest_of, before - after)):
        ages.drop(db, file, gone.difference(map(ages.digest_of, after)))


def add_version(
    db: sqlite3.Connection, file: File, old: StartupFile, new: StartupFile, moment: int, learnt: int
) -> File:
    update_ages(db, file, old, new, learnt)
    return files.add_version(db, file, old.outline.text, new.outline.text, moment)
