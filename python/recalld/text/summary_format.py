"""A summary's lists, its size and its markdown. The Python client uses this too."""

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


def flat(text: str) -> str:
    """On one line, and unable to open a comment, which could pass for one of our markers."""
    return " ".join(text.split()).replace("<!--", "<\\!--")


def to_markdown(summary: Summary) -> str:
    gist = flat(summary.text)
    blocks = [f"\\{gist}" if gist.startswith(("#", "```", "~~~")) else gist]
    for kind, label in LISTS.items():
        # A fact that is the gist says nothing more under its label; a decision does.
        if items := [i for i in getattr(summary, kind) if kind != "facts" or i not in summary.text]:
            blocks.append("\n".join([f"**{label}**", *(f"- {flat(item)}" for item in items)]))
    return "\n\n".join(filter(None, blocks))


def within(summary: Summary, tokens: int) -> Summary:
    """Takes from each list in turn while there is room, so that no list crowds out another."""
    left = tokens - estimate_tokens(summary.text) - 4 * len(LISTS)
    kept: dict[str, list[str]] = {kind: [] for kind in LISTS}
    ranked = [(n, kind, item) for kind in LISTS for n, item in enumerate(getattr(summary, kind))]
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
