"""A summary's lists, its size and its markdown. The Python client uses this too."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from recalld.protocol.conversations import Summary, Turn
from recalld.text.tokens import estimate_tokens

LISTS = {
    "decisions": "Decisions",
    "facts": "Facts learned",
    "action_items": "Action items",
    "outcomes": "Outcomes",
}
MOST_TOPICS = 5
WRITER = "writer"
"""The `method` of a summary that an agent or a person gave."""

_MARKUP = re.compile(r"#|```|~~~|- |\*\*[A-Z][a-z ]+\*\*$")


def flat(text: str) -> str:
    """On one line, and unable to open a comment, which could pass for one of our markers."""
    return " ".join(text.split()).replace("<!--", "<\\!--")


def to_markdown(summary: Summary) -> str:
    gist, lines = flat(summary.text), map(flat, summary.text.split("\n"))
    blocks = [f"\\{line}" if _MARKUP.match(line) else line for line in lines]
    for kind, label in LISTS.items():
        # A fact that is the gist says nothing more under its label; a decision does.
        if items := [i for i in getattr(summary, kind) if kind != "facts" or flat(i) not in gist]:
            blocks.append("\n".join([f"**{label}**", *(f"- {flat(item)}" for item in items)]))
    return "\n\n".join(filter(None, blocks))


def from_markdown(text: str) -> Summary:
    """Reads what `to_markdown` wrote, and what a person has made of that."""
    kinds = {f"**{label}**".lower(): kind for kind, label in LISTS.items()}
    summary, gist, kind = Summary(method=WRITER), [], ""
    for line in filter(None, map(str.strip, text.split("\n"))):
        if line.lower() in kinds:
            kind = kinds[line.lower()]
        elif kind and line.startswith(("- ", "* ")):
            getattr(summary, kind).append(line[2:].strip())
        else:
            gist.append(line[1:] if line[0] == "\\" and _MARKUP.match(line, 1) else line)
    return replace(summary, text="\n".join(gist))


def overlaid(summary: Summary, given: Summary) -> Summary:
    """With each field that `given` has in place of its own."""
    fields = {name: getattr(given, name) for name in ("text", *LISTS)}
    return replace(summary, **{name: value for name, value in fields.items() if value})


def continued(earlier: Summary, later: Summary) -> Summary:
    """What was open earlier may have been done since, unless nothing came later."""
    if not later.text:
        return earlier
    kinds = (kind for kind in LISTS if kind != "action_items")
    lists = {kind: [*getattr(earlier, kind), *getattr(later, kind)] for kind in kinds}
    text = "\n".join([earlier.text, *later.text.split("\n")[-2:]]).strip()
    return replace(later, text=text, title="", **lists)


def within(summary: Summary, tokens: int) -> Summary:
    """Takes from each list in turn while there is room, so that no list crowds out another."""
    lines = summary.text.split("\n")
    while len(lines) > 2 and estimate_tokens("\n".join(lines)) > tokens * 3 // 4:
        del lines[-2]  # The first says what was asked, and the last how it ended.
    summary = replace(summary, text="\n".join(lines))
    left = tokens - estimate_tokens(summary.text) - 4 * len(LISTS)
    kept: dict[str, list[str]] = {kind: [] for kind in LISTS}
    lists = {kind: dict.fromkeys(getattr(summary, kind)) for kind in LISTS}
    ranked = [(n, kind, item) for kind in LISTS for n, item in enumerate(lists[kind])]
    for _, kind, item in sorted(ranked, key=lambda entry: entry[0]):
        if (cost := estimate_tokens(item) + 1) <= left:
            kept[kind].append(item)
            left -= cost
    return replace(summary, **kept)


def count_recent(turns: Sequence[Turn], most: int, tokens: int) -> int:
    """How many of the latest turns to keep verbatim. The last stays, whatever its size."""
    count = 0
    for turn in reversed(turns):
        tokens -= estimate_tokens(turn.content)
        if count == most or (count and tokens < 0):
            break
        count += 1
    return count


def summary_message(summary: Summary, kept_in: str | None) -> str:
    """What stands in for the compacted turns."""
    where = f"They are kept in full in {kept_in}, and can be searched." if kept_in else ""
    return "\n\n".join(filter(None, ["## Summary of earlier turns", to_markdown(summary), where]))


def compacted_text(summary: Summary, kept_in: str | None, recent: Sequence[Turn]) -> str:
    blocks = [summary_message(summary, kept_in)] if summary.text else []
    blocks += (f"## {turn.role.capitalize()}\n\n{turn.content}" for turn in recent)
    return "\n\n".join(blocks)
