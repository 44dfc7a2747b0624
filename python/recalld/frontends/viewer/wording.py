"""Values in words, for the templates."""

import re
from collections.abc import Callable
from datetime import date

from markupsafe import Markup, escape

from recalld.frontends.terminal.console import ago, size_text

_SIGNALS = {
    "coverage": "Holds the query's words",
    "file": "The whole file is about them",
    "passage": "The passage dwells on them",
    "words": "Holds many of the query's words",
    "around": "It or the passages beside it have them",
    "name": "The name, title or tags match",
    "exact_name": "The query is this note's name",
    "proximity": "The words stand together",
    "related": "Holds related words",
    "cosine": "Close in meaning",
    "number": "The matching line has a number",
    "alike": "Much like another hit",
    "label": "A line is labelled with them",
    "answer": "Has the kind of answer asked for",
    "user_length": "How long the user's message is",
    "deep": "Close in meaning, when reread",
    "tuned": "Reads like an answer from memory",
    "agreement": "Like the other best hits",
    "speaker": "Someone else says it",
    "assistant": "The assistant said it, and not the user",
    "date": "From the time asked about",
    "newer": "Its age beside similar hits",
    "later": "Its age beside other hits",
    "restated": "Says it again, on a later day",
    "few_terms": "Lacks words that others hold",
    "recent": "Its age",
    "late": "Its day beside those of other hits",
    "record": "In a startup file or a log",
    "long_term": "In long-term memory",
    "unread": "Not among those reread",
    "cold": "In the cold tier",
    "not_prose": "Frontmatter, data, headings or only a question",
    "context": "The folder's description matches",
    "intent": "Far from the intent",
    "other_lines": "Found by further typed lines",
}
_CODE = re.compile(r"`([^`\n]+)`")


def signal(name: str) -> str:
    return _SIGNALS.get(name) or name.replace("_", " ").capitalize()


def day(when: str | date) -> str:
    """Of a date, or of a text that starts with one."""
    try:
        parsed = date.fromisoformat(str(when)[:10])
    except ValueError:
        return str(when)
    return f"{parsed.day} {parsed:%b %Y}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def short(uri: str) -> str:
    return uri.removeprefix("qmd://")


def sentence(message: str) -> Markup:
    """One of the daemon's messages, with the commands in it set as code."""
    return Markup(_CODE.sub(r"<code>\1</code>", str(escape(message))))


FILTERS: dict[str, Callable[..., object]] = {
    "ago": ago,
    "counted": count,
    "day": day,
    "sentence": sentence,
    "short": short,
    "signal": signal,
    "size": size_text,
}
