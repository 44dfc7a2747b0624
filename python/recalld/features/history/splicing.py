"""Taking lines out of a file's text, putting others in their place, and putting them back."""

import re
from bisect import bisect_left
from datetime import date

from recalld.base.errors import Conflict
from recalld.features.history.changes import Removal
from recalld.features.places.layouts import KEY_HEADING, NANOCLAW_2_LATER
from recalld.features.places.startup_files import FACTS_HEADING, PENDING_HEADING
from recalld.text.outline import (
    Outline,
    as_item,
    comparable,
    has_dates_of,
    is_item,
    single_line,
    without_marker,
    without_stamp,
)

Span = tuple[int, int]

_GENERAL = FACTS_HEADING, KEY_HEADING, PENDING_HEADING, NANOCLAW_2_LATER.facts_heading
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def spans_saying(outline: Outline, text: str) -> list[Span]:
    """The whole of a line or item must match: one that has grown may hold other facts."""
    starts = outline.starts_of(text)
    alike = [(start, end) for start in starts if (end := outline.extent(start, text))]
    return [span for span in alike if has_dates_of("\n".join(outline.lines[slice(*span)]), text)]


def only_span(outline: Outline, text: str, within: range | None, shown: str, verb: str) -> Span:
    spans = spans_saying(outline, text)
    chosen = [span for span in spans if within is None or span[0] in within]
    if len(chosen) == 1:
        return chosen[0]
    numbers = ", ".join(str(start + 1) for start, _ in (chosen or spans)[:10])
    if chosen:
        raise Conflict(f"{shown} says that on lines {numbers}; name one, as FILE:LINE")
    if spans:
        raise Conflict(f"Nothing {verb}: that is now on line {numbers} of {shown}")
    wanted = comparable(text)
    partly = (n for n, line in enumerate(outline.lines) if wanted in comparable(line))
    number = within.start if within else next(partly, len(outline.lines))
    if number >= len(outline.lines):
        raise Conflict(f"Nothing {verb}: {shown} does not say that")
    now = single_line(outline.lines[number])[:300]
    raise Conflict(f"Nothing {verb}: {shown}:{number + 1} says {now!r}; give its whole text")


def text_of(outline: Outline, start: int, end: int) -> str:
    """As `Fact.text` spells it."""
    first, *rest = outline.lines[start:end]
    return "\n".join((without_marker(first).rstrip(), *map(str.strip, rest)))


def removal_of(outline: Outline, start: int, end: int) -> Removal:
    above = bisect_left(outline.headings, start, key=lambda heading: heading.start)
    return Removal(
        start,
        outline.lines[start:end],
        outline.lines[start - 1] if start else None,
        end == len(outline.lines) and not outline.text.endswith("\n"),
        section=outline.headings[above - 1].title if above else None,
    )


def own_section(outline: Outline, start: int) -> str | None:
    """The heading above a line, unless it is the file's title or one that takes any fact."""
    above = bisect_left(outline.headings, start, key=lambda heading: heading.start)
    heading = outline.headings[above - 1] if above else None
    is_title = heading is not None and above == 1 and heading.level == 1
    return None if heading is None or is_title or heading.title in _GENERAL else heading.title


def topic_of(outline: Outline, start: int) -> str:
    """All that a fact stands under. Under something else, the same words are another fact."""
    leads = (lead.text for lead in outline.leads.get(start, ()))
    return " > ".join(filter(None, (own_section(outline, start), *leads)))


def would_move_items(outline: Outline, start: int, end: int) -> bool:
    """Whether, without these lines, the items nested in them would belong to the item above."""
    before = [fact.start for fact in outline.facts if fact.start < start]
    following = next((fact.start for fact in outline.facts if fact.start >= end), None)
    if following is None or not before or not is_item(outline.lines[start]):
        return False
    leads = [lead.start for lead in outline.leads[following]]
    if not any(start <= lead < end for lead in leads):
        return False
    is_same_list = not any(before[-1] < each.start < start for each in outline.headings)
    return is_same_list and is_item(outline.lines[before[-1]]) and before[-1] not in leads


def removed(outline: Outline, start: int, end: int) -> tuple[str, Removal]:
    first, last = _with_emptied_section(outline, start, end)
    removal = removal_of(outline, first, last)
    removal.start, removal.lines = start, outline.lines[start:end]
    removal.before, removal.after = outline.lines[first:start], outline.lines[end:last]
    return outline.spliced(first, last, []), removal


def reworded(outline: Outline, start: int, end: int, text: str) -> list[str]:
    """`text` with the indent and the marker of the line at `start`, and dated today if that is."""
    line = outline.lines[start].rstrip()
    old = without_marker(line)
    stamp = old.removesuffix(without_stamp(old))
    if _DAY.search(stamp) and text == without_stamp(text):
        text = f"{date.today()}: {text}"
    marker = line.removesuffix(old)
    if not marker.strip():
        # A bare line stays one, unless the new text would then be read as a heading or as code.
        lines = text.split("\n")
        is_prose = [fact.text for fact in Outline(text).facts] == lines
        is_kept = is_prose and (len(lines) == 1 or end > start + 1)
        return [marker + each for each in (lines if is_kept else as_item(text))]
    first, *rest = text.split("\n")
    indent = re.sub(r"\S", " ", marker)
    return [marker + first, *(indent + each if each.strip() else "" for each in rest)]


def restored(outline: Outline, removal: Removal, is_lesson: bool) -> tuple[str, int]:
    """Below the line that was above it, wherever that has moved. Also gives the line's number."""
    if removal.before and (heading := outline.heading(FACTS_HEADING)):
        return outline.with_item(outline.end_of(heading, with_subsections=False), removal.lines)
    pending = outline.heading(PENDING_HEADING)
    if is_lesson and pending:
        return outline.with_lines(outline.end_of(pending), removal.lines)
    if is_lesson:
        text, line = outline.with_lines(
            len(outline.lines), [f"## {PENDING_HEADING}", "", *removal.lines]
        )
        return text, line + 2
    at = _former_position(outline, removal)
    if removal.before:  # A heading must not take over the lines that follow it now.
        at = next((each.start for each in outline.headings if each.start >= at), len(outline.lines))
    elif (
        pending
        and removal.section != pending.title
        and pending.start < at <= outline.end_of(pending)
    ):
        return outline.with_item(pending.start, removal.lines)
    text = outline.spliced(at, at, [*removal.before, *removal.lines, *removal.after])
    is_last = at == len(outline.lines)
    return text[:-1] if is_last and removal.was_unterminated else text, at + len(removal.before) + 1


def _former_position(outline: Outline, removal: Removal) -> int:
    """Within its section, if the file still has that."""
    usual = removal.start - len(removal.before)
    first, last = outline.body if usual >= outline.body else 0, len(outline.lines)
    if namesakes := [each for each in outline.headings if each.title == removal.section]:
        heading = min(namesakes, key=lambda each: (each.start >= usual, abs(each.start - usual)))
        first, last = heading.body, outline.end_of(heading, with_subsections=False)
    below = [n + 1 for n in range(max(first - 1, 0), last) if outline.lines[n] == removal.above]
    at = min(below, key=lambda n: abs(n - usual), default=max(first, min(usual, last)))
    if not below and at == last > first and not outline.lines[at - 1].strip():
        at -= 1  # The blank line that ends a section stays at its end.
    return next((fact.end for fact in outline.facts if fact.start < at < fact.end), at)


def _with_emptied_section(outline: Outline, start: int, end: int) -> tuple[int, int]:
    """`remember` adds the Facts heading with the first fact, so it goes with the last."""
    heading = outline.heading(FACTS_HEADING)
    if heading is None or heading.level != 2:
        return start, end
    first, last = heading.start, outline.end_of(heading)
    others = (*outline.lines[heading.body : start], *outline.lines[end:last])
    if not first < start < end <= last or "".join(others).strip():
        return start, end
    is_last_and_apart = (
        last == len(outline.lines) and first and not outline.lines[first - 1].strip()
    )
    return first - 1 if is_last_and_apart else first, last
