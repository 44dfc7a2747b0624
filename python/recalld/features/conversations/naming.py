"""Titles and file names. NanoClaw's slugs never hold `--`, so it never overwrites our files."""

import hashlib
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator

from recalld.base import _core
from recalld.features.conversations.document import USER, ArchivedTurn, Head
from recalld.features.places.layouts import Layout
from recalld.text.sentences import cut, sentences

_SLUG_WORDS, _SLUG_BYTES, _TITLE_CHARACTERS = 6, 60, 80
_POLITE = {"please", "hi", "hello", "hey", "thanks", "let", "lets", "s", "ve", "ll", "m", "t", "d"}


def is_named_by_session(layout: Layout) -> bool:
    return layout.name == "clawlike"


def safe_id(session: str) -> str:
    """An id comes from a transcript, and goes into file names and frontmatter."""
    if re.fullmatch(r"[A-Za-z0-9][\w.-]{0,99}", session, re.ASCII):
        return session
    return _digest(session)[:16]


def title_from(entries: Iterable[ArchivedTurn]) -> str:
    """The user's first sentence that says something; failing that, anyone's."""
    spoken = [entry for entry in itertools.islice(entries, 20) if entry.is_spoken]
    spoken.sort(key=lambda entry: entry.label != USER)
    said = [text for entry in spoken for text, _ in sentences(entry.text[:2000])]
    telling = (text for text in said if len(_telling_words(text)) >= 2 or len(text) > 20)
    title = next(telling, said[0] if said else "Conversation")
    start = next(cut(title, _TITLE_CHARACTERS))
    return title.rstrip(".?!") if start == title else f"{start.rstrip(' ,;.')}…"


def file_names(layout: Layout, head: Head, day: str, is_shared: bool) -> Iterator[str]:
    """Names to try. `is_shared`: another program writes `ID.md` into this folder."""
    if is_named_by_session(layout):
        if head.part == 1 and not is_shared:
            yield f"{head.session}.md"
        yield from (f"{head.session}--{number}.md" for number in itertools.count(head.part))
    words = "-".join(_telling_words(head.title)[:_SLUG_WORDS]) or "conversation"
    slug = words.encode()[:_SLUG_BYTES].decode(errors="ignore").rstrip("-")
    for attempt in itertools.count():
        yield f"{day}-{slug}--{_digest(f'{head.session} {head.part} {attempt}')[:4]}.md"


def entry_name(session: str, part: int) -> str:
    return _digest(f"{session} {part}")[:12]


def _telling_words(text: str) -> list[str]:
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFC", text.lower()))
    return [word for word in words if word not in _POLITE and _core.terms(word)]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
