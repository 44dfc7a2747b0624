"""Knowing an erased text again without keeping it, so that no import brings it back.

An agent's transcript still has it, often in turns that were not read yet. We keep the lengths of
its words and a salted checksum of 32 bits, which never leave this machine.
"""

import hashlib
import re
import secrets
from datetime import date, timedelta
from pathlib import Path

import msgspec

from recalld.features.history.eraser import LEAST_OWN_LINE, MARK, Eraser, is_code_word
from recalld.features.history.records import Records
from recalld.text.outline import without_marker, without_stamp

NAME = "erased.json"
EARLIER = "earlier-wordings.json"
"""What an erased fact had replaced. It only keeps a conflict copy from bringing that back."""
MOST_KEPT = 1000
_MOST_WORDS = 100
_UNSPACED = "\u2e80-\u9fff\uf900-\ufaff\u0e00-\u0eff"
_LETTER = rf"[^\W_{_UNSPACED}]"
_WORD = re.compile(rf"{_LETTER}+|(?=\w)[{_UNSPACED}]")
"""In a script with no spaces, a text can start at any character."""


class _Trace(msgspec.Struct, array_like=True):
    lengths: list[int]
    salt: bytes
    checksum: bytes
    until: str = "9999"
    """The last day on which it is kept out. Said anew after that, a sentence is news."""

    def is_of(self, words: list[str]) -> bool:
        return _checksum(words, self.salt) == self.checksum


class ErasedTexts:
    """Those that were erased from one place, and those that the owner erased from all."""

    def __init__(self, data_dir: Path, name: str = NAME) -> None:
        folders = data_dir, data_dir.parent.parent
        self._traces = [trace for folder in folders for trace in _records(folder / name).read()]

    def holds(self, text: str) -> bool:
        return self.marked(text) != text

    def is_whole(self, fact: str, said_on: str = "") -> bool:
        """Whether it says nothing but what was erased."""
        marked = self.marked(without_stamp(fact), said_on)
        return MARK in marked and not _WORD.search(marked.replace(MARK, ""))

    def marked(self, text: str, said_on: str = "") -> str:
        """`said_on` starts with an ISO date."""
        if not self._traces:
            return text
        found = list(_WORD.finditer(text))
        shape, spans = _shape([len(word[0]) for word in found]), []
        for trace in (each for each in self._traces if said_on[:10] <= each.until):
            wanted, start = _shape(trace.lengths), -1
            while (start := shape.find(wanted, start + 1)) >= 0:
                words = found[start : start + len(wanted)]
                if trace.is_of([word[0] for word in words]):
                    spans.append((words[0].start(), words[-1].end()))
        pieces, reached = [], 0
        for start, end in sorted(spans):
            if start >= reached:
                pieces += [text[reached:start], MARK]
            reached = max(reached, end)
        return "".join((*pieces, text[reached:]))


def keep_out(data_dir: Path, eraser: Eraser, name: str = NAME) -> None:
    """`data_dir` is that of a place, or the instance's for all of them."""
    lines = [without_stamp(without_marker(line)) for line in eraser.text.split("\n")]
    long_lines = (line for line in lines if len(line) >= LEAST_OWN_LINE)
    texts = (" ".join(lines), *long_lines, *eraser.code_words)

    def add(traces: list[_Trace]) -> list[_Trace]:
        for text in texts:
            if words := _WORD.findall(text)[:_MOST_WORDS]:
                salt = secrets.token_bytes(8)
                trace = _Trace(list(map(len, words)), salt, _checksum(words, salt))
                if not (text in eraser.texts and is_code_word(text)):
                    trace.until = str(date.today() + timedelta(1))
                traces = [*(each for each in traces if not each.is_of(words)), trace]
        return traces

    _records(data_dir / name).update(add)


def _records(file: Path) -> Records[_Trace]:
    return Records(file, _Trace, MOST_KEPT)


def _shape(lengths: list[int]) -> bytes:
    return bytes(min(length, 255) for length in lengths)


def _checksum(words: list[str], salt: bytes) -> bytes:
    return hashlib.blake2s(" ".join(words).casefold().encode(), digest_size=4, salt=salt).digest()
