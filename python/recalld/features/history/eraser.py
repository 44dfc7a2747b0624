"""Finding a text that is to be erased, however it was spelt, and what a store does about it."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from recalld.base import _core
from recalld.features.places.place import Place
from recalld.text.outline import comparable, has_other_dates, without_marker, without_stamp

MARK = "[erased]"
_TOKEN = re.compile(r"[^\W_]+")
LEAST_OWN_LINE = 12
"""A shorter line of a longer text, such as "and so on", may well be another fact's too."""

_WORD = re.compile(r"[^\s=:,;/\"'`“”‘’()<>\[\]{}]+")
_CODE_WORD = re.compile(r"(?=\S*\d)(?=\S*[A-Za-z])\S{6,}|\d{5,}")
_UNLIKE_ANY_WORD = re.compile(r"(?=\S*\d)(?=\S*[A-Za-z])\S{8,}")
_JSON_STRING = re.compile(r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"')
_NEXT_ITEM = re.compile(r"\n(?=[ \t]*(?:[-*+]|\d+[.)]) )")
_CUT = re.compile(r"--|…|\.\.\.|\.md$|\W*$")


class Kept(NamedTuple):
    """What we keep of one place."""

    data_dir: Path
    place: Place | None
    """None if its folder is gone, or is watched no longer."""


class Store(Protocol):
    """A module that keeps users' text. Nothing else knows its files or its tables."""

    def find(self, kept: Kept, eraser: "Eraser") -> list[str]:
        """Names what holds the text, and changes nothing."""

    def erase(self, kept: Kept, eraser: "Eraser") -> list[str]:
        """It can be repeated. Returns the files of the place that it changed or removed."""


class Eraser:
    """Finds a text in any letter case, spacing and wrapping, and inside longer lines."""

    def __init__(
        self, text: str, code_words: Sequence[str] = (), own_words: Iterable[str] = ()
    ) -> None:
        self.text, self._key = text, comparable(text)
        self.code_words = code_words
        """Words of it that look like passwords, and are erased in any other sentence too."""
        self.texts = text, *code_words
        self.own_words = set(own_words)
        """Those of its words that no note holds any more. A summary may have kept one alone."""
        bare = " ".join(without_stamp(without_marker(line)) for line in text.split("\n"))
        spellings = dict.fromkeys((bare.strip().rstrip(".。") or text, self._key or text))
        self._keys = {self._key, *filter(None, map(comparable, _NEXT_ITEM.split(text)))}
        """An item and those that are nested in it are each a fact."""
        items = sorted(key for key in self._keys if len(key) >= LEAST_OWN_LINE)
        sought = dict.fromkeys((*spellings, *items, *code_words))
        self.pattern = re.compile("|".join(map(_pattern, sought)), re.IGNORECASE)
        self._signs = {_longest_word(comparable(x) or x) for x in (*self.texts, *self._keys)}
        self._lines = {self._key}
        self.digests: set[str] = set()
        self.learn_lines(text)

    def learn_lines(self, text: str | None) -> None:
        """Versions hold single lines, so each way in which the text was wrapped must be known."""
        for found in self.pattern.finditer(text or ""):
            self._lines.update(filter(None, map(comparable, found[0].split("\n"))))
        self._signs.update(_longest_word(k) for k in self._lines if len(k) >= LEAST_OWN_LINE)

    def may_hold(self, stored: str) -> bool:
        """A quick look at a file or at a row's JSON, to pass over nearly all of them."""
        plain = (stored if stored.isascii() else _core.nfkc(stored)).casefold()
        return any(sign in plain for sign in (*self._signs, *self.digests))

    def holds(self, text: str | None) -> bool:
        return text is not None and self.cleaned(text) != text

    def holds_in_json(self, data: bytes) -> bool:
        """In its strings, read as the lines of one text, or in a file's name among them."""
        text = "\n".join(map(json.loads, _JSON_STRING.findall(data.decode(errors="replace"))))
        names = (line for line in text.split("\n") if ".md" in line)
        return self.marked(text) != text or any(self.marked_name(n) != n for n in names)

    def marked(self, text: str) -> str:
        """With the mark in its place, and as many lines."""
        return self.pattern.sub(lambda found: MARK + "\n" * found[0].count("\n"), text)

    def marked_name(self, name: str) -> str:
        """For a title or a file's name, which drops small words and may be cut short."""
        name = self.marked(name)
        for whole, least in ((self._key, 2 / 3), *((word, 1 / 2) for word in self.code_words)):
            wanted = "".join(token[0].casefold() for token in _telling_tokens(whole))
            while span := _start_of(wanted, name, least):
                name = name[: span[0]] + MARK + name[span[1] :]
        return name

    def cleaned(self, text: str | None) -> str | None:
        """Of one fact. None if it said nothing else."""
        if text is not None and self._is_another_day(text):
            return text
        if text is None or comparable(text) in self._keys:
            return None
        return self.pattern.sub(MARK, text)

    def cleaned_lines(self, lines: Sequence[str | None]) -> list[str | None]:
        """As many lines. None for each that said nothing else."""
        marked = self.marked("\n".join(line or "" for line in lines)).split("\n")
        return [self._cleaned_line(line, new) for line, new in zip(lines, marked, strict=True)]

    def cleaned_text(self, text: str) -> str:
        return "\n".join(line for line in self.cleaned_lines(text.split("\n")) if line is not None)

    def _cleaned_line(self, line: str | None, marked: str) -> str | None:
        if line and self._is_another_day(line):
            return line
        key = comparable(line or "")
        is_own = key in self._keys or (key in self._lines and len(key) >= LEAST_OWN_LINE)
        if line is None or is_own or (marked != line and comparable(marked) in ("", MARK)):
            return None
        for part in self._lines - {self._key}:
            if len(part) >= LEAST_OWN_LINE and part in key:
                marked = re.sub(_pattern(part), MARK, marked, flags=re.IGNORECASE)
        return marked

    def _is_another_day(self, text: str) -> bool:
        """The same event on another day is another fact. A password is the same on any day."""
        return not self.code_words and has_other_dates(text, self.text)


def words_of(text: str) -> list[str]:
    """As they are typed, so that `plum-tree-9` is one."""
    bare = " ".join(without_stamp(without_marker(line)) for line in text.split("\n"))
    words = (word.strip(".?!*_。") for word in _WORD.findall(bare))
    return list(dict.fromkeys(filter(None, words)))


def is_code_word(word: str) -> bool:
    return _CODE_WORD.fullmatch(word) is not None


def _telling_tokens(text: str) -> list[re.Match[str]]:
    return [token for token in _TOKEN.finditer(text) if _core.terms(token[0])]


def _start_of(wanted: str, name: str, least: float) -> tuple[int, int] | None:
    """Where the words of `name` spell `wanted`, or at least that share of it before a cut."""
    tokens = _telling_tokens(name.replace(MARK, " " * len(MARK)))
    for number, first in enumerate(tokens):
        spelt = ""
        for token in tokens[number:]:
            spelt += token[0].casefold()
            if not wanted.startswith(spelt):
                break
            if spelt == wanted or (
                len(spelt) >= least * len(wanted) and _CUT.match(name, token.end())
            ):
                return first.start(), token.end()
    return None


def _longest_word(text: str) -> str:
    """Empty if it has none, and so found in any text."""
    return str(max(_TOKEN.findall(text), key=len, default=""))


def _pattern(text: str) -> str:
    """Not within a longer word or number, unless it is as unlike any as a password is."""
    words = (re.sub("['’]", "(?:'|’)", re.escape(word)) for word in text.split())
    is_code = _UNLIKE_ANY_WORD.fullmatch(text) is not None
    first, last = (end.isascii() and end.isalnum() and not is_code for end in (text[0], text[-1]))
    return "(?<![a-z0-9])" * first + r"\s+".join(words) + "(?![a-z0-9])" * last
