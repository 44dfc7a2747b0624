"""The transformer's vectors on disk, so that a restart does not pay for them again."""

import logging
import struct
import zlib
from collections.abc import Collection, Iterable
from pathlib import Path

from recalld.index.database import CacheDatabase

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
_SCHEMA = """
CREATE TABLE vectors (
    shard TEXT, model TEXT, hash BLOB, row BLOB, checksum INTEGER, PRIMARY KEY (shard, model, hash)
)
"""
_HASH = struct.Struct("<Q")

Row = tuple[int, bytes]
"""A passage's content hash, and its vector."""


class VectorStore:
    """It never fails: what it cannot give back is encoded again."""

    def __init__(self, folder: Path, model: str) -> None:
        self._database = CacheDatabase(folder / "query.sqlite", FORMAT_VERSION, _SCHEMA)
        self._model = model

    def load(self, shard: str) -> list[Row]:
        query = "SELECT hash, row, checksum FROM vectors WHERE shard = ? AND model = ?"
        try:
            with self._database.transaction() as db:
                return [
                    (_HASH.unpack(key)[0], row)
                    for key, row, checksum in db.execute(query, (shard, self._model))
                    if type(key) is type(row) is bytes and zlib.crc32(key + row) == checksum
                ]
        except OSError as error:
            log.warning("cannot load the transformer's vectors: %s", error)
            return []

    def add(self, shard: str, rows: Iterable[Row]) -> None:
        keyed = ((_HASH.pack(content), row) for content, row in rows)
        values = ((shard, self._model, key, row, zlib.crc32(key + row)) for key, row in keyed)
        self._change("REPLACE INTO vectors VALUES (?, ?, ?, ?, ?)", values)

    def remove(self, shard: str, hashes: Iterable[int]) -> None:
        values = ((shard, self._model, _HASH.pack(content)) for content in hashes)
        self._change("DELETE FROM vectors WHERE shard = ? AND model = ? AND hash = ?", values)

    def keep_only(self, shards: Collection[str]) -> None:
        """Also drops what other models made."""
        marks = ", ".join("?" * len(shards))
        statement = f"DELETE FROM vectors WHERE model != ? OR shard NOT IN ({marks})"
        self._change(statement, [(self._model, *shards)])

    def _change(self, statement: str, values: Iterable[tuple[object, ...]]) -> None:
        if not (listed := list(values)):
            return
        try:
            with self._database.transaction() as db:
                db.executemany(statement, listed)
        except OSError as error:
            log.debug("cannot save the transformer's vectors: %s", error)
