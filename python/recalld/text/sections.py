"""The part of a note that a link names after its `#`."""

import difflib
import re

from recalld.base import _core
from recalld.base.errors import NotFound
from recalld.text.outline import Heading, Outline, without_marker

MOST_SUGGESTIONS = 10
MOST_COMPARED = 1000

_NOT_SHOWN = re.compile(r"\]\([^()]*\)|<[^<>]*>|\[\[[^\[\]|]*\|")


def find_section(text: str, section: str) -> range:
    """Its lines, from 0. `section` is `Heading`, `Heading#Subheading`, a slug or `^block`."""
    outline = Outline(text)
    if section.startswith("^"):
        return _block(outline, section)
    everything = range(len(outline.lines))
    # A heading may itself hold a `#`.
    found = _under(outline.headings, everything, [section]) or _under(
        outline.headings, everything, [step for step in section.split("#") if step]
    )
    if not found:
        titles = list(dict.fromkeys(heading.title for heading in outline.headings))
        near = difflib.get_close_matches(section[:200], titles[:MOST_COMPARED], MOST_SUGGESTIONS, 0)
        hint = "".join(f"\n  {title[:200]}" for title in near)
        raise NotFound(f"Heading not found: {section}" + (f"\nIts headings:{hint}" if hint else ""))
    return _without_blank_end(outline.lines, found)


def _under(headings: list[Heading], within: range, steps: list[str]) -> range | None:
    for step in steps:
        inside = [heading for heading in headings if heading.start in within]
        wanted = _letters(step)
        first = next((h for h in inside if h.title == step), None) or next(
            (h for h in inside if _letters(h.title) == wanted), None
        )
        if first is None:
            return None
        headings = [heading for heading in inside if heading.start > first.start]
        ends = (heading.start for heading in headings if heading.level <= first.level)
        within = range(first.start, next(ends, within.stop))
    return within


def _letters(title: str) -> str:
    """Links leave out a heading's markup and punctuation, and slugs its spaces and capitals too."""
    return re.sub(r"[\W_]+", "", _core.nfkc(_NOT_SHOWN.sub("", title)).casefold()) or title


def _block(outline: Outline, mark: str) -> range:
    """The id ends a paragraph or a list item, or stands alone below a list, quote or table."""
    lines = outline.lines
    marked = (n for n, line in enumerate(lines) if line.rstrip().endswith(mark))
    if (last := next(marked, None)) is None:
        raise NotFound(f"Block not found: {mark}")
    item = next((fact for fact in outline.facts if fact.start <= last < fact.end), None)
    if item and without_marker(lines[item.start]) != lines[item.start].strip():
        return range(item.start, last + 1)
    first = last
    if lines[last].strip() == mark:
        first = max(_without_blank_end(lines, range(last)).stop - 1, 0)
    top = max([outline.body, *(h.body for h in outline.headings if h.body <= first)])
    while first > top and lines[first - 1].strip():
        first -= 1
    return range(first, last + 1)


def _without_blank_end(lines: list[str], span: range) -> range:
    last = next((number for number in reversed(span) if lines[number].strip()), span.start)
    return range(span.start, last + 1)
