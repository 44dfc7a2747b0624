"""The config file on disk: noticing edits, and making them without losing comments."""

import threading
import time
from collections.abc import Callable, MutableMapping
from pathlib import Path
from typing import Any

from recalld.config.parse import parse_config
from recalld.config.schema import FORMAT_VERSION, Config
from recalld.errors import ConfigError
from recalld.files.atomic import write_atomically
from recalld.files.stamps import stamp_of
from recalld.files.text import decode

LARGEST_CONFIG = 1 << 20
SAVING_SECONDS = 0.3

Table = MutableMapping[str, Any]


def load_config(file: Path) -> Config:
    return parse_config(_read(file), file)


def subtable(table: Table, *keys: str) -> Table:
    """The table at `keys` in a document that is being edited, created if need be."""
    import tomlkit

    for depth, key in enumerate(keys, 1):
        if key not in table:
            table[key] = tomlkit.table(is_super_table=depth < len(keys))
        table = table[key]
    return table


class ConfigStore:
    """Holds the last good config. While the file is bad, `error` says why."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self.error: str | None = None
        self._lock = threading.RLock()
        self._stamp = stamp_of(file)
        self._text = _read(file)
        self.config = parse_config(self._text, file)

    def reload_if_changed(self) -> None:
        if stamp_of(self.file) == self._stamp:
            return
        with self._lock:
            stamp = stamp_of(self.file)
            try:
                text = self._read_when_saved()
                if text != self._text:
                    self.config, self._text = parse_config(text, self.file), text
                self.error = None
            except ConfigError as error:
                self.error = str(error)
            self._stamp = stamp

    def edit(self, change: Callable[[Table], object]) -> None:
        import tomlkit

        with self._lock:
            text = self._read_when_saved()
            parse_config(text, self.file)  # A damaged file is reported, never overwritten.
            document = tomlkit.parse(text)
            document.setdefault("version", FORMAT_VERSION)
            change(document)
            text = tomlkit.dumps(document)
            config = parse_config(text, self.file)
            write_atomically(self.file, text.encode())
            self.config, self._text, self.error = config, text, None

    def _read_when_saved(self) -> str:
        """Editors leave a file missing or empty for a moment. Believing that drops every index."""
        deadline = time.monotonic() + SAVING_SECONDS
        while not (text := _read(self.file)) and self._text and time.monotonic() < deadline:
            time.sleep(0.01)
        return text


def _read(file: Path) -> str:
    try:
        if file.stat().st_size > LARGEST_CONFIG:
            raise ConfigError(f"{file}: larger than {LARGEST_CONFIG >> 20} MiB")
        return decode(file.read_bytes())
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise ConfigError(f"{file}: {error.strerror}") from None
