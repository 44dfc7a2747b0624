"""Taking a text out of everything that the history holds."""

import re
import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from recalld.base import _core
from recalld.features.history import ages, changes, files
from recalld.features.history.changes import RemovedLines, StoredChange
from recalld.features.history.files import File
from recalld.text.fact_dates import has_other_dates
from recalld.text.outline import Outline, comparable, without_marker, without_stamp

MARK = "[erased]"
CODE_WORD = re.compile(r"(?=\S*\d)(?=\S*[A-Za-z])\S{8,}")
_LEAST_OWN_LINE = 12
"""A shorter line of a longer text, such as "and so on", may well be another fact's too."""


class Erased(NamedTuple):
    changes: int
    versions: int
    earlier_wordings: list[str]


class Eraser:
    """Finds a text in any letter case, spacing and wrapping, and inside longer lines."""

    def __init__(self, text: str) -> None:
        self._text, self._key = text, comparable(text)
        bare = " ".join(without_stamp(without_marker(line)) for line in text.split("\n"))
        spellings = {bare.strip().rstrip(".。") or text, self._key or text}
        self.pattern = re.compile("|".join(map(_pattern, spellings)), re.IGNORECASE)
        self.longest_word = _longest_word(self._key or text)
        self._signs = {self.longest_word}
        self._lines = {self._key}
        self.digests: set[str] = set()
        self.own_words: set[str] = set()
        """Those of its words that no file holds any more. A summary may have kept one alone."""
        self.learn_lines(text)

    def learn_lines(self, text: str | None) -> None:
        """Versions hold single lines, so each way in which the text was wrapped must be known."""
        for found in self.pattern.finditer(text or ""):
            self._lines.update(filter(None, map(comparable, found[0].split("\n"))))
        self._signs.update(_longest_word(k) for k in self._lines if len(k) >= _LEAST_OWN_LINE)

    def may_hold(self, stored: str) -> bool:
        """A quick look at a row's JSON, to pass over nearly all of a long history."""
        plain = (stored if stored.isascii() else _core.nfkc(stored)).casefold()
        return any(sign in plain for sign in (*self._signs, *self.digests))

    def holds(self, text: str | None) -> bool:
        return text is not None and self.cleaned(text) != text

    def cleaned(self, text: str | None) -> str | None:
        """None if it said nothing else."""
        if text is not None and has_other_dates(text, self._text):
            return text
        if text is None or comparable(text) == self._key:
            return None
        return self.pattern.sub(MARK, text)

    def cleaned_lines(self, lines: files.Lines) -> files.Lines:
        """As many lines. None for each that said nothing else."""
        joined = "\n".join(line or "" for line in lines)
        marked = self.pattern.sub(lambda found: MARK + "\n" * found[0].count("\n"), joined)
        return [
            self._cleaned_line(line, new)
            for line, new in zip(lines, marked.split("\n"), strict=True)
        ]

    def _cleaned_line(self, line: str | None, marked: str) -> str | None:
        if line and has_other_dates(line, self._text):
            return line
        key = comparable(line or "")
        is_own = key == self._key or (key in self._lines and len(key) >= _LEAST_OWN_LINE)
        if line is None or is_own or (marked != line and comparable(marked) in ("", MARK)):
            return None
        for part in self._lines - {self._key}:
            if len(part) >= _LEAST_OWN_LINE and part in key:
                marked = re.sub(_pattern(part), MARK, marked, flags=re.IGNORECASE)
        return marked


def erase(db: sqlite3.Connection, among: list[File], eraser: Eraser) -> Erased:
    """The newest text of a file stays as the file is."""
    held, wordings = 0, []
    db.create_function("may_hold", 1, eraser.may_hold)
    for stored in changes.matching(db, among, "may_hold(body)"):
        eraser.learn_lines(stored.entry.before)
        eraser.learn_lines(stored.entry.after)
        if stored.entry.site and eraser.holds(stored.entry.before):
            eraser.digests |= changes.line_digests(stored.entry.site.lines)
    for stored in changes.matching(db, among, "may_hold(body)"):
        entry = stored.entry
        cleaned = _cleaned_entry(entry, eraser)
        held += eraser.holds(entry.before) or eraser.holds(entry.after)
        if eraser.holds(entry.after) and cleaned.before:
            wordings.append(cleaned.before)
        if cleaned.before is None and cleaned.after is None:
            changes.remove(db, stored)
        elif cleaned != entry:
            changes.rewrite(db, stored, cleaned)
    versions = sum(_erase_versions(db, file, eraser) for file in among)
    return Erased(held, versions, list(dict.fromkeys(wordings)))


def erase_latest(db: sqlite3.Connection, file: File, eraser: Eraser) -> bool:
    """For a file that is out of sight. It keeps its number of lines, on which versions rely."""
    text = files.latest_text(db, file)
    cleaned = "\n".join(line or "" for line in eraser.cleaned_lines(list(text.split("\n"))))
    db.execute("UPDATE texts SET text = ? WHERE file = ?", (cleaned, file.id))
    gone = (ages.digest_of(fact.text) for fact in Outline(text).facts if eraser.holds(fact.text))
    ages.drop(db, file, gone)
    return cleaned != text


def _cleaned_entry(entry: StoredChange, eraser: Eraser) -> StoredChange:
    before, after = eraser.cleaned(entry.before), eraser.cleaned(entry.after)
    site = entry.site and before is not None and _cleaned_site(entry.site, eraser)
    is_erased = entry.is_erased or (before, after) != (entry.before, entry.after)
    twin = entry.twin and not is_erased and _cleaned_site(entry.twin, eraser)
    cleaned = replace(entry, before=before, after=after, is_erased=is_erased)
    return replace(cleaned, site=site or None, twin=twin or None)


def _cleaned_site(site: RemovedLines, eraser: Eraser) -> RemovedLines:
    def kept(lines: Iterable[str | None]) -> list[str]:
        return [line for line in eraser.cleaned_lines(list(lines)) if line is not None]

    above, section = (next(iter(kept([each])), None) for each in (site.above, site.section))
    cleaned = replace(site, lines=kept(site.lines or [None]), above=above, section=section)
    # A fingerprint has a digest of each line nearby, from which a short secret could be guessed.
    known = site.file and replace(site.file, lines=sorted(set(site.file.lines) - eraser.digests))
    return replace(cleaned, file=known)


def _erase_versions(db: sqlite3.Connection, file: File, eraser: Eraser) -> int:
    count = 0
    query = "SELECT id, back FROM versions WHERE file = ? AND may_hold(back)"
    for number, back in db.execute(query, (file.id,)).fetchall():
        hunks = files.WAY_BACK.decode(back)
        cleaned = [(a, b, lines and eraser.cleaned_lines(lines)) for a, b, lines in hunks]
        if cleaned != hunks:
            row = msgspec.json.encode(cleaned).decode(), number
            db.execute("UPDATE versions SET back = ? WHERE id = ?", row)
            count += 1
    return count


def _longest_word(text: str) -> str:
    """Empty if it has none, and so found in any text."""
    return str(max(re.findall(r"[^\W_]+", text), key=len, default=""))


def _pattern(text: str) -> str:
    """Not within a longer word or number, unless it is as unlike any as a password is."""
    words = (re.sub("['’]", "(?:'|’)", re.escape(word)) for word in text.split())
    is_code = CODE_WORD.fullmatch(text) is not None
    first, last = (end.isascii() and end.isalnum() and not is_code for end in (text[0], text[-1]))
    return "(?<![a-z0-9])" * first + r"\s+".join(words) + "(?![a-z0-9])" * last
