"""Masking keys and passwords that can be recognised by their shape or by their label."""

import hashlib
import re
from collections.abc import Iterator

from recalld.text.secrets.labels import find_labelled, find_labelled_above
from recalld.text.secrets.provider_keys import find_keys
from recalld.text.secrets.sentences import find_in_sentences

MASK = "[masked]"

_PRIVATE_KEY = re.compile(
    r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----)"
    r"(?:(?:\s|\\n)*+(?:[A-Za-z0-9+/=]{16,}+|[\w-]{1,20}: .*|[A-Za-z0-9+/=]++(?=(?:\s|\\n)*+--)))++"
)
_DELIMITERS = r"""\s"'`*,;=()<>\[\]|\x80-\U0010ffff"""
_ODD_WORD = re.compile(
    rf"(?<![^{_DELIMITERS}])(?=[^{_DELIMITERS}]{{0,200}}[\d@#$%&+])[^{_DELIMITERS}]{{6,200}}+"
)
_ENDS_SENTENCE = ".:!?"
_MOST_KNOWN = 100


def mask_secrets(text: str, stored: str = "") -> str:
    """Those that the text `stored` holds already are left as they are."""
    if "PRIVATE KEY" in text:
        text = _PRIVATE_KEY.sub(
            lambda key: key[0] if key[0] in stored else f"{key[1]} {MASK}", text
        )
    pieces, kept_from = [], 0
    for start, end in sorted(_secret_spans(text)):
        if text[start:end] in stored:
            continue
        if start >= kept_from:
            pieces += [text[kept_from:start], MASK]
        kept_from = max(kept_from, end)
    return "".join([*pieces, text[kept_from:]])


def mask_repeats(said: str, masked: str, known: list[str]) -> str:
    """A password that was given with its label is one in the rest of the conversation too.

    `masked` is `said` after masking. `known` gains short checksums of its secrets, but not of
    plain words or numbers, which have other uses.
    """
    if masked.count(MASK) > said.count(MASK):
        values = (said[start:end] for start, end in _secret_spans(said))
        odd = (v for v in values if _ODD_WORD.fullmatch(v) and re.search("[A-Za-z]", v))
        known[:] = list(dict.fromkeys([*known, *map(_checksum, odd)]))[-_MOST_KNOWN:]

    def replacement(found: re.Match[str]) -> str:
        word = found[0].rstrip(_ENDS_SENTENCE)
        return MASK + found[0][len(word) :] if _checksum(word) in known else found[0]

    return _ODD_WORD.sub(replacement, masked) if known else masked


def _checksum(word: str) -> str:
    word = word.rstrip(_ENDS_SENTENCE)
    return f"{len(word)}:{hashlib.sha256(word.encode()).hexdigest()[:6]}"


def as_stored(text: str, keep_secrets: bool, stored: str = "") -> tuple[str, list[str]]:
    """What a command writes for `text`, and its warnings. These never repeat a secret."""
    masked = mask_secrets(text, stored)
    if masked == text:
        return text, []
    if keep_secrets:
        return text, [
            "This seems to hold a key or a password. It was saved as plain text, which agents load"
            " and search; `recall forget FILE TEXT --erase` takes it out again"
        ]
    return masked, [
        f"A key or a password was saved as {MASK}. Only if the user wants it in memory as plain"
        " text, give the text again with --keep-secrets (for a tool, `keep_secrets`)"
    ]


def _secret_spans(text: str) -> Iterator[tuple[int, int]]:
    # Text inside JSON, as in a tool call, is read like any other. Every offset stays the same.
    plain = text.replace("\\n", " \n").replace('\\"', '""').replace("\xa0", " ")
    yield from find_keys(plain)
    yield from find_labelled(plain)
    yield from find_labelled_above(plain)
    yield from find_in_sentences(plain)
