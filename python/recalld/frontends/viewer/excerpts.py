"""A hit's few lines as plain text, with the matched words marked."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from markupsafe import Markup, escape

from recalld.protocol.browsing import Heading
from recalld.protocol.find import Hit

LONGEST_EXCERPT = 280
LEAD = 60
"""Characters before the first matched word, in a line that is too long to show from its start."""

# A full parse of ten passages would take longer than the search, at every keystroke.
_LINKS = re.compile(
    r"!?\[\[(?:[^\[\]|\n]*+\|)?([^\[\]\n]++)\]\]|!?\[([^\[\]\n]*+)\]\([^()\n]*+\)|\\([!-/:-@\[-`{-~])"
)
_SIGNS = re.compile(
    r"^[ \t>]*+(?:#{1,6} |[-*+] (?:\[[ xX]\] )?|```.*|[-|:= ]{3,}+$)|^(?:> ?)++"
    r"|\*\*|`|<!--[^\n]{0,100}?-->|<a name=\"[^\"\n]*+\"></a>",
    re.MULTILINE,
)
_TABLE_ROW = re.compile(r"^\|(.*)\| *$", re.MULTILINE)


def plain(text: str) -> str:
    """Without markdown's signs."""
    text = _LINKS.sub(r"\1\2\3", _SIGNS.sub("", text))
    return _TABLE_ROW.sub(lambda row: row[1].replace("|", "·"), text).strip()


def matched_words(hit: Hit) -> list[str]:
    return []


def heading_path(hit: Hit) -> tuple[str, list[str]]:
    """The file's title, and the headings below it."""
    title, headings = plain(hit.title), plain(hit.heading).split(" > ")
    return title, [each for each in headings[headings[0] == title :] if each]


def outline(headings: list[Heading], title: str) -> list[tuple[int, Heading]]:
    """The two highest levels below the title, each heading with its depth."""
    listed = [each for each in headings if each.level > 1 or plain(each.title) != plain(title)]
    levels = sorted({each.level for each in listed})[:2]
    return [(levels.index(each.level), each) for each in listed if each.level in levels]


def excerpt(hit: Hit, words: Sequence[str]) -> Markup:
    """From the passage's best line on."""
    passage, best = hit.text, hit.line - hit.start_line
    lines = passage.split("\n")
    if lines[0].startswith("#") and len(lines) > 1:
        best = max(best, 1)  # The hit shows its heading already.
    rest = plain("\n".join(lines[best:])) or plain(passage)
    text = "\n".join(filter(None, map(str.strip, rest.split("\n"))))
    found = _pattern(tuple(words)).search(text) if words else None
    if found and found.end() > LONGEST_EXCERPT - LEAD:
        start = max(found.start() - LEAD, 0)
        text = "…" + text[max(start, text.find(" ", start, found.start()) + 1) :]
    if len(text) > LONGEST_EXCERPT:
        end = text.rfind(" ", LONGEST_EXCERPT - LEAD, LONGEST_EXCERPT)
        text = text[: LONGEST_EXCERPT if end < 0 else end] + "…"
    return marked(text, words)


def marked(text: str, words: Sequence[str]) -> Markup:
    if not words:
        return escape(text)
    pieces = enumerate(_pattern(tuple(words)).split(text))
    return Markup("".join(f"<mark>{escape(p)}</mark>" if n % 2 else escape(p) for n, p in pieces))


@lru_cache(maxsize=256)
def _pattern(words: tuple[str, ...]) -> re.Pattern[str]:
    """A word of a script that has spaces is marked only where it stands whole."""
    spellings = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    letter = "[0-9A-Za-zÀ-ԯ]"
    edge = f"(?:(?<!{letter})|(?!{letter}))"
    return re.compile(f"{edge}({spellings}){edge}")


FILTERS: dict[str, Callable[..., object]] = {
    each.__name__: each for each in (excerpt, heading_path, marked, matched_words, outline, plain)
}
