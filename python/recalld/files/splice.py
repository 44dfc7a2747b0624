"""Putting changed text back into a file's own bytes, so that untouched lines stay as they were."""

import re
from collections import Counter, defaultdict, deque

from recalld.errors import InvalidRequest
from recalld.files.text import detect_encoding

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_LINE_END = re.compile(r"\r\n|\r|\n")
_UNDECODED = re.compile("[\ud800-\udfff]")


class Original:
    """A file's bytes. `text` has line feeds only; `name` is for errors."""

    def __init__(self, data: bytes, name: str) -> None:
        self._name = name
        self._codec, self._mark = detect_encoding(data)
        is_wide = self._codec.startswith(("utf-16", "utf-32"))
        self._errors = "surrogatepass" if is_wide else "surrogateescape"
        try:
            self._exact = data[len(self._mark) :].decode(self._codec, self._errors)
        except UnicodeDecodeError:
            raise InvalidRequest(f"{name} is not valid {self._codec}; save it anew") from None
        if "\0" in self._exact:
            raise InvalidRequest(f"{name} is not a text file; move it away")
        ends = Counter(_LINE_END.findall(self._exact)) if "\r" in self._exact else Counter("\n")
        self._line_end = ends.most_common(1)[0][0]
        self.text = _readable(self._exact)

    def addition(self, text: str) -> bytes:
        """The bytes to append for `text`."""
        return self._spell(text).encode(self._codec)

    def rewritten(self, text: str) -> bytes:
        old = _LINE.findall(self._exact)
        keys, new = [_readable(line) for line in old], _LINE.findall(text)
        shortest = min(len(old), len(new))
        head = next((n for n in range(shortest) if keys[n] != new[n]), shortest)
        tail = next(
            (n for n in range(shortest - head) if keys[-1 - n] != new[-1 - n]), shortest - head
        )
        moved: defaultdict[str, deque[str]] = defaultdict(deque)
        for number in range(head, len(old) - tail):
            moved[keys[number]].append(old[number])
        middle = [
            moved[line].popleft() if moved.get(line) else self._spell(line)
            for line in new[head : len(new) - tail]
        ]
        if old and not keys[-1].endswith("\n") and head == len(old) - 1 and middle:
            # A last line that only gained its line end keeps its bytes too.
            middle[0] = old[-1] + self._line_end if new[head] == keys[-1] + "\n" else middle[0]
        exact = "".join((*old[:head], *middle, *old[len(old) - tail :]))
        return self._mark + exact.encode(self._codec, self._errors)

    def _spell(self, text: str) -> str:
        text = _readable(text).replace("\0", "\ufffd")
        try:
            text.encode(self._codec)
        except UnicodeEncodeError as error:
            raise InvalidRequest(
                f"{self._name} is in {self._codec}, which has no {text[error.start]!r}; "
                "save it as UTF-8"
            ) from None
        return text.replace("\n", self._line_end)


def _readable(exact: str) -> str:
    text = _LINE_END.sub("\n", exact) if "\r" in exact else exact
    return text if text.isascii() else _UNDECODED.sub("\ufffd", text)
