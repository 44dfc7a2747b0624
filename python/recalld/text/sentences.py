"""Cutting markdown into sentences that can be quoted."""

import re
from collections.abc import Iterator

LONGEST = 400

_FENCE = re.compile(r" {0,3}(`{3,}+(?!.*`)|~{3,})")
_NOT_PROSE = re.compile(r"\s*+(?:<!--|\||[-=*_ ]{3,}+$)")
_HEADING = re.compile(r" {0,3}#{1,6} +")
_LEAD = re.compile(
    r"\s*+(?:> ?)*+(?P<item>(?:[-*+•]|\d{1,3}[.)])\s+)?(?:\[?\d\d?:\d\d\]? +(?:[-–—] )?)?"
    r"(?:\*\*(?:User|Assistant):?\*\*:? +)?"
)
_END = re.compile(
    r"[.!?。！？](?:(?<=[。！？])|(?<!\b[A-Z]\.)(?<!\b(?:e\.g|i\.e|Mrs)\.)(?<!\b(?:vs|Dr|Mr|Ms|St)\.)"
    r"[\"')*”]{0,3}(?=\s))"
)


def next_fence(line: str, fence: str) -> str:
    """The code fence that is open after this line; empty for none."""
    found = _FENCE.match(line)
    if not found:
        return fence
    if not fence:
        return found[1]
    return "" if found[1].startswith(fence) and not line[found.end() :].strip() else fence


def fenced(text: str) -> str:
    """As a block of code that nothing in it can end."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("```+", text))])
    return f"{fence}\n{text}\n{fence}"


def sentences(text: str) -> Iterator[tuple[str, bool]]:
    """Each, and whether it is a heading. Code, tables and frontmatter are passed over."""
    for paragraph, is_heading in _paragraphs(text):
        start = 0
        for end in [*(found.end() for found in _END.finditer(paragraph)), len(paragraph)]:
            for piece in cut(paragraph[start:end], LONGEST):
                if piece := piece.strip():
                    yield piece, is_heading
            start = end


def cut(text: str, longest: int) -> Iterator[str]:
    """Pieces that add up to `text`, each ending at the best break within reach."""
    start = 0
    while len(text) - start > longest:
        reach = start + longest // 2, start + longest
        marks = "\n\n", "\n", ". ", "。", "; ", ", ", " "
        ends = (at + len(mark) for mark in marks if (at := text.rfind(mark, *reach)) >= 0)
        end = next(ends, start + longest)
        yield text[start:end]
        start = end
    yield text[start:]


def _paragraphs(text: str) -> Iterator[tuple[str, bool]]:
    if text.startswith("---\n") and (end := text.find("\n---\n", 0, 4000)) > 0:
        text = text[end + 5 :]
    fence = ""
    wrapped: list[str] = []
    for line in [*text.split("\n"), ""]:
        was_code, fence = fence, next_fence(line, fence)
        is_prose = not (was_code or fence or _NOT_PROSE.match(line))
        heading = _HEADING.match(line)
        lead = heading or _LEAD.match(line)
        said = line[lead.end() if lead else 0 :].strip() if is_prose else ""
        goes_on = said[:1].islower() and lead and not heading and not lead["item"]
        if wrapped and not goes_on:
            yield " ".join(wrapped), False
            wrapped = []
        if said and heading:
            yield said, True
        elif said:
            wrapped.append(said)
