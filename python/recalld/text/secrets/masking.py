"""Masking keys and passwords that can be recognised by their shape or by their label."""

import re
from collections.abc import Iterator

from recalld.text.secrets.labels import find_labelled
from recalld.text.secrets.labels_above import find_labelled_above
from recalld.text.secrets.provider_keys import find_keys

MASK = "[masked]"

_PRIVATE_KEY = re.compile(
    r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----)"
    r"(?:(?:\s|\\n)*+(?:[A-Za-z0-9+/=]{16,}+|[\w-]{1,20}: .*|[A-Za-z0-9+/=]++(?=(?:\s|\\n)*+--)))++"
)


def mask_secrets(text: str) -> str:
    if "PRIVATE KEY" in text:
        text = _PRIVATE_KEY.sub(rf"\1 {MASK}", text)
    pieces, kept_from = [], 0
    for start, end in sorted(_secret_spans(text)):
        if start >= kept_from:
            pieces += [text[kept_from:start], MASK]
        kept_from = max(kept_from, end)
    return "".join([*pieces, text[kept_from:]])


def key_warnings(text: str) -> list[str]:
    """For a command that stores text as it was given. The warning never repeats the key."""
    if mask_secrets(text) == text:
        return []
    return [
        "This seems to hold a key or a password. It was saved as plain text, which agents load"
        " and search; if that was not meant, erase it with `recall forget FILE TEXT --erase`"
        " and change the key"
    ]


def _secret_spans(text: str) -> Iterator[tuple[int, int]]:
    # Text inside JSON, as in a tool call, is read like any other. Every offset stays the same.
    plain = text.replace("\\n", " \n").replace('\\"', '""').replace("\xa0", " ")
    yield from find_keys(plain)
    yield from find_labelled(plain)
    yield from find_labelled_above(plain)
