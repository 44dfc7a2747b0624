"""Taking a text out of everything that the history holds."""

import sqlite3
from collections.abc import Container, Iterable
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from recalld.features.history import ages, changes, files
from recalld.features.history.changes import Removal, StoredChange
from recalld.features.history.eraser import Eraser
from recalld.features.history.files import File
from recalld.text.outline import Outline, comparable


class Erased(NamedTuple):
    changes: int
    earlier_wordings: list[str]
    """Those that stay."""
    erasers: list[Eraser]
    """Of the text, and of the earlier wordings that went with it."""


def holds(db: sqlite3.Connection, own: list[File], former: list[File], eraser: Eraser) -> bool:
    """Whether `erase` would change anything."""
    db.execute("SAVEPOINT trying")
    before = db.total_changes
    _erase_text(db, own, former, eraser)
    is_held = db.total_changes > before
    db.execute("ROLLBACK TO trying")
    return is_held


def erase(
    db: sqlite3.Connection,
    own: list[File],
    former: list[File],
    eraser: Eraser,
    *,
    with_earlier: bool = True,
    in_conflict: Container[int] = (),
) -> Erased:
    """The newest text of a file of `own` stays as the file is.

    Earlier wordings of the fact go too, unless a file says one of them now. In the files
    `in_conflict`, what looks like an edit may be a sync tool taking a newer fact back for a while.
    """
    among, staying, erasers = [*own, *former], [], [eraser]
    current = [files.latest_text(db, file) for file in own if file.has_versions]
    wordings = _earlier_wordings(db, among, eraser, in_conflict)
    held = _erase_text(db, own, former, eraser)
    for wording, is_of_fact in wordings.items():
        earlier = Eraser(cleaned) if (cleaned := eraser.cleaned(wording)) else None
        if earlier is None or not comparable(earlier.text):
            continue
        if with_earlier and is_of_fact and not any(map(earlier.pattern.search, current)):
            held += _erase_text(db, own, former, earlier)
            erasers.append(earlier)
        else:
            staying.append(earlier.text)
    return Erased(held, staying, erasers)


def _earlier_wordings(
    db: sqlite3.Connection, among: list[File], eraser: Eraser, in_conflict: Container[int]
) -> dict[str, bool]:
    """With each, whether the text is the whole of the fact that it led to."""
    found: dict[str, bool] = {}
    later = set()
    for stored in changes.replacements(db, among):
        entry = stored.entry
        before, after = entry.before or "", entry.after or ""
        is_held = eraser.may_hold(after) and eraser.holds(after)
        is_sure = not (entry.is_folded or (entry.is_seen and stored.file in in_conflict))
        is_whole = (stored.file, after) in later or (is_held and eraser.cleaned(after) is None)
        if is_whole and is_sure:
            found[before] = True
            later.add((stored.file, before))
        elif is_held:
            found.setdefault(before, False)
    return found


def _erase_text(db: sqlite3.Connection, own: list[File], former: list[File], eraser: Eraser) -> int:
    """Returns how many changes held it."""
    held, among = 0, [*own, *former]
    db.create_function("may_hold", 1, eraser.may_hold)
    for stored in changes.matching(db, among, "may_hold(body)"):
        eraser.learn_lines(stored.entry.before)
        eraser.learn_lines(stored.entry.after)
        if stored.entry.removal and eraser.holds(stored.entry.before):
            eraser.digests |= changes.line_digests(stored.entry.removal.lines)
    for stored in changes.matching(db, among, "may_hold(body) OR body LIKE '%\"source\":%'"):
        entry = stored.entry
        cleaned = cleaned_entry(entry, eraser)
        held += eraser.holds(entry.before) or eraser.holds(entry.after)
        if cleaned.before is None and cleaned.after is None:
            changes.remove(db, stored)
        elif cleaned != entry:
            changes.rewrite(db, stored, cleaned)
    for file in among:
        query = "DELETE FROM changes WHERE file = ? AND NOT json_valid(body) AND may_hold(body)"
        db.execute(query, (file.id,))
        _erase_versions(db, file, eraser)
    for file in former:
        _erase_latest(db, file, eraser)
    return held


def _erase_latest(db: sqlite3.Connection, file: File, eraser: Eraser) -> None:
    """For a file that is out of sight. It keeps its number of lines, on which versions rely."""
    text = files.latest_text(db, file)
    cleaned = "\n".join(line or "" for line in eraser.cleaned_lines(list(text.split("\n"))))
    if cleaned == text:
        return
    db.execute("UPDATE texts SET text = ? WHERE file = ?", (cleaned, file.id))
    gone = (ages.digest_of(fact.text) for fact in Outline(text).facts if eraser.holds(fact.text))
    ages.drop(db, file, gone)


def cleaned_entry(entry: StoredChange, eraser: Eraser) -> StoredChange:
    before, after = eraser.cleaned(entry.before), eraser.cleaned(entry.after)
    removal = entry.removal and before is not None and _cleaned_site(entry.removal, eraser)
    is_erased = entry.is_erased or (before, after) != (entry.before, entry.after)
    twin = entry.twin and not is_erased and _cleaned_site(entry.twin, eraser)
    source = entry.source and eraser.marked_name(entry.source)
    cleaned = replace(entry, before=before, after=after, is_erased=is_erased)
    return replace(cleaned, removal=removal or None, twin=twin or None, source=source)


def _cleaned_site(removal: Removal, eraser: Eraser) -> Removal:
    def kept(lines: Iterable[str | None]) -> list[str]:
        return [line for line in eraser.cleaned_lines(list(lines)) if line is not None]

    above, section = (next(iter(kept([each])), None) for each in (removal.above, removal.section))
    cleaned = replace(removal, lines=kept(removal.lines or [None]), above=above, section=section)
    # A fingerprint has a digest of each line nearby, from which a short secret could be guessed.
    known = removal.file and replace(
        removal.file, lines=sorted(set(removal.file.lines) - eraser.digests)
    )
    return replace(cleaned, file=known)


def _erase_versions(db: sqlite3.Connection, file: File, eraser: Eraser) -> None:
    query = "SELECT id, back FROM versions WHERE file = ? AND may_hold(back)"
    for number, back in db.execute(query, (file.id,)).fetchall():
        hunks = files.WAY_BACK.decode(back)
        cleaned = [(a, b, lines and eraser.cleaned_lines(lines)) for a, b, lines in hunks]
        if cleaned != hunks:
            row = msgspec.json.encode(cleaned).decode(), number
            db.execute("UPDATE versions SET back = ? WHERE id = ?", row)
