"""The caller's stdout and stderr. Nothing that a note holds reaches a terminal as a control."""

import re
import time
from collections.abc import Callable
from urllib.parse import quote

import msgspec

from recalld.protocol import framing
from recalld.protocol.base import Progress, Run

BOLD, DIM, RED, GREEN, YELLOW, CYAN = "1", "2", "31", "32", "33", "36"

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_JSON_CONTROLS = re.compile(rb"\x7f|\xc2[\x80-\x9f]")
_BAR_WIDTH = 24
_LARGEST_PIECE = 16 << 20
_FLUSH_BYTES = 1 << 20


def printable(text: str) -> str:
    """Control characters become their visible symbols, such as ␛."""
    return _CONTROLS.sub(lambda m: chr(0x2400 + ord(m[0])) if m[0] < " " else "\ufffd", text)


def one_line(text: str) -> str:
    return text.replace("\n", "␊")


class Styled(str):
    """Text whose escape sequences are our own."""


class Console:
    def __init__(self, run: Run, send: Callable[[bytes, bytes], None]) -> None:
        self._send = send
        self._stderr_tty = run.stderr_tty
        self.is_terminal = run.stdout_tty
        self.colour = (
            run.stdout_tty and not run.env.get("NO_COLOR") and run.env.get("TERM") != "dumb"
        )
        self._pending = bytearray()
        self._task: str | None = None

    def style(self, text: str, code: str) -> str:
        return Styled(f"\x1b[{code}m{printable(text)}\x1b[0m") if self.colour else text

    def link(self, text: str, template: str, path: str, line: int) -> str:
        """Clickable on a terminal. `template` is a URI with `{path}`, `{line}` and `{col}`."""
        url = template.replace("{line}", str(line)).replace("{col}", "1")
        url = printable(url).replace("{path}", quote(path))
        return Styled(f"\x1b]8;;{url}\x1b\\{self.style(text, CYAN)}\x1b]8;;\x1b\\")

    def print(self, *parts: str, end: str = "\n") -> None:
        """Parts are joined with nothing between them."""
        safe = (part if isinstance(part, Styled) else printable(part) for part in parts)
        self._write(("".join(safe) + end).encode(errors="replace"))

    def document(self, text: str) -> None:
        """A file's own text: exact when piped, so that it can be saved or compared."""
        self.print(text if self.is_terminal else Styled(text))

    def json(self, value: object) -> None:
        data = msgspec.json.format(msgspec.json.encode(value), indent=2)
        if b"\xc2" in data or b"\x7f" in data:
            data = _JSON_CONTROLS.sub(lambda m: b"\\u%04x" % ord(m[0].decode()), data)
        self._write(data + b"\n")

    def warn(self, text: str) -> None:
        self.flush()
        self._send(framing.STDERR, (printable(text) + "\n").encode(errors="replace"))

    def progress(self, progress: Progress) -> None:
        """A bar on a terminal; elsewhere, one line for each task."""
        task = one_line(printable(progress.task))
        if self._stderr_tty:
            bar = ""
            if progress.total:
                filled = _BAR_WIDTH * min(progress.done, progress.total) // progress.total
                bar = f" [{'#' * filled:-<{_BAR_WIDTH}}] {progress.done}/{progress.total}"
            line = f"\r\x1b[K{task[:60]}{bar}"
        else:
            line = "" if task == self._task else f"{task}…\n"
        self._task = task
        self._send(framing.STDERR, line.encode(errors="replace"))

    def flush(self) -> None:
        if self._task is not None and self._stderr_tty:
            self._send(framing.STDERR, b"\r\x1b[K")
        self._task = None
        pending, self._pending = bytes(self._pending), bytearray()
        for start in range(0, len(pending), _LARGEST_PIECE):
            self._send(framing.STDOUT, pending[start : start + _LARGEST_PIECE])

    def _write(self, data: bytes) -> None:
        self._pending += data
        if len(self._pending) >= _FLUSH_BYTES:
            self.flush()


def size_text(count: float) -> str:
    if count < 1024:
        return f"{count:.0f} B"
    for unit in ("KB", "MB", "GB"):
        count /= 1024
        if count < 1024 or unit == "GB":
            break
    return f"{count:.1f} {unit}"


def ago(moment: float | None) -> str:
    if moment is None:
        return "never"
    seconds = max(0, int(time.time() - moment))
    length, unit = next(
        (n, u)
        for n, u in ((86400, "d"), (3600, "h"), (60, "m"), (1, "s"))
        if seconds >= n or n == 1
    )
    return f"{seconds // length}{unit} ago"
