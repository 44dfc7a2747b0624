"""An SQLite file that is only a cache: if it is damaged or outdated, it starts over."""

import logging
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from recalld.base.instance import make_private_dir

log = logging.getLogger(__name__)


class StartedOver(OSError):
    """The file was damaged, and is gone. The next transaction finds an empty one."""


class CacheDatabase:
    def __init__(self, file: Path, version: int, schema: str) -> None:
        self._file, self._version, self._schema = file, version, schema
        self._lock = threading.Lock()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Connects anew each time, so a file that was deleted meanwhile is simply made again."""
        with self._lock:
            connection = None
            try:
                connection = self._connect()
                with connection:
                    yield connection
            except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                name = getattr(error, "sqlite_errorname", "")
                if not name.startswith(
                    ("SQLITE_FULL", "SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_BUSY")
                ):
                    log.warning("%s is damaged (%s); starting over", self._file, error)
                    with suppress(OSError):
                        self.delete()
                    raise StartedOver(f"{self._file.name}: {error}") from None
                raise OSError(f"{self._file.name}: {error}") from None
            finally:
                if connection is not None:
                    connection.close()

    def rebuild(self) -> None:
        """Leaves nothing of deleted rows, even in the unused parts of pages."""
        with suppress(StartedOver), self.transaction() as db:
            db.execute("VACUUM")

    def _connect(self) -> sqlite3.Connection:
        if not self._file.exists():
            make_private_dir(self._file.parent)
            os.close(os.open(self._file, os.O_CREAT | os.O_WRONLY, 0o600))
        connection = sqlite3.connect(self._file)
        try:
            connection.execute("PRAGMA synchronous = OFF")  # Checksums catch what a crash tears.
            connection.execute("PRAGMA secure_delete = ON")  # Titles are text that may be erased.
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version == 0:
                stamp = f"PRAGMA user_version = {self._version}"
                script = f"PRAGMA auto_vacuum = FULL; BEGIN; {self._schema}; {stamp}; COMMIT"
                connection.executescript(script)
            elif version != self._version:
                raise sqlite3.DatabaseError(f"format {version} is not ours")
        except BaseException:
            connection.close()
            raise
        return connection

    def delete(self) -> None:
        for suffix in ("", "-journal"):
            Path(f"{self._file}{suffix}").unlink(missing_ok=True)
