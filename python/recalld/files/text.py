"""Text as people save it. `rust/core/src/text.rs` decodes the same way for the index."""

import codecs
import re
from typing import NamedTuple

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_SAMPLE_BYTES = 4096
_LINE_END = re.compile(r"\r\n|\r|\n")
_VALID_MULTIBYTE = re.compile("[\x80-\ufffc\ufffe-\U0010ffff]")


class Encoding(NamedTuple):
    codec: str
    mark: bytes
    """The byte order mark that the file starts with, if any."""


def detect_encoding(data: bytes) -> Encoding:
    for mark, codec in _MARKS:
        if data.startswith(mark):
            return Encoding(codec, mark)
    sample = data[:_SAMPLE_BYTES]
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    if max(even, odd) * 4 > len(sample) and min(even, odd) * 8 < max(even, odd):
        return Encoding("utf-16-le" if odd > even else "utf-16-be", b"")
    try:
        data.decode()
    except UnicodeDecodeError:
        # A stray or torn byte in UTF-8 must not turn the rest into mojibake.
        if not _VALID_MULTIBYTE.search(data.decode(errors="replace")):
            return Encoding("cp1252", b"")
    return Encoding("utf-8", b"")


def decode(data: bytes) -> str:
    """The text, without a byte order mark, and with every line ending in a line feed."""
    encoding = detect_encoding(data)
    text = data[len(encoding.mark) :].decode(encoding.codec, errors="replace")
    return _LINE_END.sub("\n", text) if "\r" in text else text


def split_lines(text: str) -> list[str]:
    """Lines as editors number them; `str.splitlines` also breaks at form feeds and the like."""
    return text.removesuffix("\n").split("\n") if text else []
