"""A query's syntax: qmd's lines that start with `lex:` and the like, and `-word`."""

import re
from collections.abc import Callable
from typing import Literal, cast

from recalld.base import _core
from recalld.base.errors import InvalidRequest
from recalld.protocol.find import SubQuery

_TYPED = re.compile(r"(lex|vec|hyde|intent|expand):(.*)", re.IGNORECASE)
MOST_SEARCHES = 10

_OPTION = re.compile(r"-\w[\w-]*")


def is_typed(text: str) -> bool:
    return _TYPED.match(text.lstrip()) is not None


def parse_typed_lines(text: str) -> tuple[str, list[SubQuery], str | None]:
    """An ordinary query, or else sub-queries and an intent."""
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    typed = [_TYPED.fullmatch(line) for line in lines]
    if len(lines) <= 1 and not any(typed):
        return text, [], None
    searches: list[SubQuery] = []
    intent = None
    for number, match in enumerate(typed, 1):
        if match is None:
            raise InvalidRequest(f"Line {number} needs a prefix: lex:, vec:, hyde: or intent:")
        kind, query = match[1].lower(), match[2].strip()
        if not query:
            raise InvalidRequest(f"Line {number} ({kind}:) must include text")
        if kind == "expand":
            if len(lines) > 1:
                raise InvalidRequest("expand: cannot be mixed with other lines")
            return query, [], None
        if kind != "intent":
            searches.append(SubQuery(cast(Literal["lex", "vec", "hyde"], kind), query))
        elif intent is None:
            intent = query
        else:
            raise InvalidRequest(f"Line {number}: only one intent: line is allowed")
    if not searches:
        raise InvalidRequest("intent: cannot stand alone; add a lex:, vec: or hyde: line")
    return "", searches, intent


def check_searches(searches: list[SubQuery]) -> None:
    if len(searches) > MOST_SEARCHES:
        raise InvalidRequest(f"A query has at most {MOST_SEARCHES} typed lines")
    for search in searches:
        if search.type == "lex" and search.query.count('"') % 2:
            raise InvalidRequest(f"Unmatched double quote in lex: {search.query}")


def with_options_as_text(text: str, passages_for: Callable[[str], list[str]]) -> str:
    """No list knows every program's options, but the notes do: they write them with the dash.

    `passages_for` gives the passages that best match all the words of a text.
    """
    written = _core.Query(text, False).exclusions if "-" in text else []
    options = {each: found[0] for each in written if (found := _OPTION.match(each))}
    passages = "\n".join(passages_for(text)) if options else ""
    for each, option in options.items():
        # At the start of a line, it is more likely a list item that lacks its space.
        if re.search(rf"""[ \t"'(]{re.escape(option)}(?!\w)""", passages, re.IGNORECASE):
            # To the parser, a word with two dashes is always text.
            text = re.sub(rf"(?<!\S)(?={re.escape(each)}(?!\S))", "-", text)
    return text


def describe_exclusions(written: list[str]) -> str:
    names = " or ".join('"' + each[1:].strip('"') + '"' for each in written)
    return f"Left out the passages that hold {names}; without the dash, it is searched for"
