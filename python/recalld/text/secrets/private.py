"""Leaving out what someone wrote between `<private>` and `</private>`."""

import re

LEFT_OUT = "[private]"

# NanoClaw's envelopes hold the tags escaped.
_TAG = re.compile(r"(?:<|&lt;)\s?(/?)\s?private\s?(?:>|&gt;)", re.IGNORECASE)


def without_private(text: str) -> str:
    return without_private_spans([text])[0]


def without_private_spans(texts: list[str]) -> list[str]:
    """The pieces of one message. A tag that is never closed hides the rest, unless it is quoted."""
    tags = [list(_TAG.finditer(text)) for text in texts]
    closers = sum(bool(tag[1]) for each in tags for tag in each)
    depth, shown = 0, []
    for text, found in zip(texts, tags, strict=True):
        kept: list[str] = []
        start = 0
        for tag in found:
            if tag[1]:
                closers -= 1
                if depth:
                    depth, start = depth - 1, tag.end()
            elif closers or not _is_quoted(text, tag):
                if not depth:
                    kept += text[start : tag.start()], LEFT_OUT
                depth += 1
        shown.append("".join(kept) + ("" if depth else text[start:]))
    return shown


def _is_quoted(text: str, tag: re.Match[str]) -> bool:
    return text[tag.start() - 1 : tag.start()] == "`" == text[tag.end() : tag.end() + 1]
