"""The config file on disk: noticing edits, and making them without losing comments."""

import os
import threading
from collections.abc import Callable, MutableMapping
from pathlib import Path
from typing import Any

from recalld.config.parse import parse_config
from recalld.config.schema import FORMAT_VERSION, Config
from recalld.errors import ConfigError
from recalld.files.atomic import write_atomically
from recalld.files.text import decode

LARGEST_CONFIG = 1 << 20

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
        self._stamp = self._read_stamp()
        self.config = load_config(file)

    def reload_if_changed(self) -> None:
        if self._read_stamp() == self._stamp:
            return
        with self._lock:
            stamp = self._read_stamp()
            try:
                self.config, self.error = load_config(self.file), None
            except ConfigError as error:
                self.error = str(error)
            self._stamp = stamp

    def edit(self, change: Callable[[Table], object]) -> None:
        import tomlkit

        with self._lock:
            text = _read(self.file)
            parse_config(text, self.file)  # A damaged file is reported, never overwritten.
            document = tomlkit.parse(text)
            document.setdefault("version", FORMAT_VERSION)
            change(document)
            text = tomlkit.dumps(document)
            config = parse_config(text, self.file)
            write_atomically(self.file, text.encode())
            self.config, self.error = config, None

    def _read_stamp(self) -> tuple[int, ...] | None:
        try:
            found = os.stat(self.file)
        except OSError:
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _read(file: Path) -> str:
    try:
        if file.stat().st_size > LARGEST_CONFIG:
            raise ConfigError(f"{file}: larger than {LARGEST_CONFIG >> 20} MiB")
        return decode(file.read_bytes())
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise ConfigError(f"{file}: {error.strerror}") from None
