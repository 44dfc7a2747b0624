"""Which files hold a text that is being erased, or its rare words.

The files themselves are read, since the index cannot find a password inside a longer word.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from recalld.base import _core
from recalld.base.decoding import decode
from recalld.engine.access.scope import Collection, Root
from recalld.features.history.eraser import Eraser, is_code_word, words_of
from recalld.features.places.daily import date_in
from recalld.features.places.finder import Places
from recalld.features.places.lesson_entries import entries
from recalld.features.places.place import Place
from recalld.features.places.startup_files import StartupFile
from recalld.protocol.memory import Line
from recalld.text.outline import Outline, without_marker

MOST_LINES = 20
MOST_WORDS = 100
RARE_CODE, RARE_WORD = 10, 2
"""A word is rare in at most this many files: one that looks like a password, and any other."""
MOST_RARE = 3
SHORTEST_WORD = 4


class Note(NamedTuple):
    place: Place
    relative: str

    @property
    def is_conversation(self) -> bool:
        return self.relative.startswith(f"{self.place.layout.conversations}/")

    def own_lines(self, text: str) -> list[str]:
        """With blanks for what recalld wrote there, and so erases itself."""
        if self.is_conversation:
            return []
        file = StartupFile(*self, Outline(text))
        lessons = {n for entry in entries(file) for n in entry.lines} if file.is_long_term else ()
        return ["" if n in lessons else line for n, line in enumerate(file.outline.lines)]

    @property
    def is_log(self) -> bool:
        return self.relative == self.place.layout.log or date_in(self.relative) is not None


class Words(NamedTuple):
    """Of a text, by how many files hold them."""

    passwords: list[str]
    """They look like one, are rare, and no note but a log or a conversation has a use for them."""
    rare: dict[str, list[Note]]
    unused: set[str]
    """None of the user's own lines holds these."""


def notes_holding(places: Places, eraser: Eraser) -> list[Note]:
    return [
        Note(*places.holding(*found))
        for found, text in _texts(places)
        if (eraser.may_hold(text) and eraser.cleaned_text(text) != text)
        or (eraser.may_hold(found[2]) and eraser.marked(found[2]) != found[2])
    ]


def lines_holding(notes: Iterable[Note], eraser: Eraser) -> list[Line]:
    """Those on which it starts."""
    found = []
    for place, relative in notes:
        with suppress(OSError):
            lines = (text := place.read(relative)).split("\n")
            cleaned = eraser.cleaned_lines(lines)
            starts = {text.count("\n", 0, each.start()) for each in eraser.pattern.finditer(text)}
            found += [
                place.quote(relative, number + 1, without_marker(lines[number]))
                for number in sorted(starts)[:MOST_LINES]
                if cleaned[number] != lines[number]
            ]
    return found[:MOST_LINES]


def words_in(places: Places, text: str) -> Words:
    words = [w for w in words_of(text) if len(w) >= SHORTEST_WORD and _core.terms(w)][:MOST_WORDS]
    erasers = {word: Eraser(word) for word in words}
    holders: dict[str, list[Note]] = {word: [] for word in words}
    used: set[str] = set()
    needed: set[str] = set()
    for found, held in _texts(places):
        folded, note = held.casefold(), None
        for word, notes in holders.items():
            is_open = len(notes) <= RARE_CODE or word not in used
            if is_open and word.casefold() in folded and erasers[word].pattern.search(held):
                notes.append(note := note or Note(*places.holding(*found)))
                if erasers[word].pattern.search("\n".join(note.own_lines(held))):
                    used.add(word)
                    needed.update(() if note.is_log else [word])
    codes = [word for word in words if is_code_word(word) and len(holders[word]) <= RARE_CODE]
    others = (word for word in words if 0 < len(holders[word]) <= RARE_WORD)
    rare = codes or sorted(others, key=lambda word: (len(holders[word]), -len(word)))[:MOST_RARE]
    return Words(
        [word for word in codes if word not in needed],
        {word: holders[word] for word in rare},
        {word.casefold() for word in words if word not in used},
    )


def _texts(places: Places) -> Iterator[tuple[tuple[Collection, Root, str], str]]:
    """Each file once, though collections may overlap."""
    seen = set()
    for scoped in places.index.complete_roots(places.scope.select(()))[0]:
        for file in scoped.files():
            if (path := scoped.root.path / file.path) not in seen:
                seen.add(path)
                with suppress(OSError):
                    text = decode(scoped.root.folder.read(file.path))
                    yield (scoped.collection, scoped.root, file.path), text
