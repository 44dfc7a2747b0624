"""Where the last conversation left off, and what is still open."""

from datetime import date, timedelta
from itertools import takewhile

from recalld.engine.search.scoped_index import ScopedIndex
from recalld.features.archive.conversations import document
from recalld.features.archive.conversations.hooks import recent_summaries
from recalld.features.places.place import Place
from recalld.features.review import notes
from recalld.features.review.notes import Item, Limits
from recalld.features.review.tasks import find_tasks, may_hold_tasks
from recalld.text.sentences import cut
from recalld.text.summary_format import flat

MOST_OPEN = 8
INDEX_SECONDS = 0.3
"""A conversation must not wait for a build."""
_LONGEST_QUOTE = 300
_TAIL_CHARACTERS = 64 << 10
_MOST_FILES, _MOST_BYTES, _LOG_DAYS = 60, 256 << 10, 90


def conversations(
    place: Place, since: date, running: str | None, branch: str
) -> list[tuple[str, str]]:
    """The path and summary of each since then, or else of the last one. The newest comes first."""
    found = recent_summaries(place, since, running, branch)
    if found:
        path, summary = found[-1]
        found[-1] = path, "\n\n".join(filter(None, [summary, _last_exchange(place, path, summary)]))
    return found[::-1]


def open_tasks(index: ScopedIndex, place: Place) -> list[tuple[Item, str]]:
    """From the newest notes and logs only, so that it costs little."""
    roots = [t for t in index.roots_of([place.collection]) if t.root == place.in_root]
    index.indexer.freshen([scoped.watched for scoped in roots], INDEX_SECONDS)
    listed = [file for scoped in roots for file in scoped.files(place.prefix.rstrip("/"))]
    limits = Limits(_MOST_FILES, _MOST_BYTES, place.today() - timedelta(_LOG_DAYS))
    files = notes.newest_files(place, listed, limits, [])
    items = notes.read_items(place, files, limits, [], may_hold_tasks)
    return list(find_tasks(items, place.today()).open.items())


def shortened(text: str) -> str:
    first, *rest = cut(flat(text[: 4 * _LONGEST_QUOTE]), _LONGEST_QUOTE)
    return f"{first.rstrip()} …" if rest else first


def _last_exchange(place: Place, path: str, summary: str) -> str:
    """The user's last message, and the end of the reply, where an open question would stand."""
    try:
        tail = place.read(path)[-_TAIL_CHARACTERS:]
    except OSError:
        return ""
    turns = [turn for turn in document.parse_entries(tail) if turn.is_spoken and turn.text.strip()]
    asked = next((turn for turn in reversed(turns) if turn.is_by_person), None)
    if asked:  # Up to the next prompt, which would be a timer's.
        later = turns[turns.index(asked) + 1 :]
        turns = [asked, *takewhile(lambda turn: turn.label != document.USER, later)]
    lines = [f"User: {shortened(asked.text)}"] if asked else []
    if turns and turns[-1] is not asked:
        lines.append(f"Assistant: {_ending(turns[-1].text)}")
    elif asked:
        lines.append("That got no answer.")
    if all(line.partition(": ")[2] in summary and ": " in line for line in lines):
        return ""
    return "\n".join([f"It left off on {turns[-1].time or 'that day'} with:", *lines])


def _ending(reply: str) -> str:
    text = flat(reply[-4 * _LONGEST_QUOTE :])
    if len(text) <= _LONGEST_QUOTE:
        return text
    end = text[-_LONGEST_QUOTE:]
    return f"… {end.partition('. ')[2] or end.partition(' ')[2] or end}"
