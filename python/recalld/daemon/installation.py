"""Noticing that recalld was installed again under the running daemon."""

import os
from importlib.util import find_spec

_Stamp = tuple[int, int, int]


class Installation:
    """Every installer writes the extension anew, so that one file stands for all of them."""

    def __init__(self) -> None:
        spec = find_spec("recalld.base._core")
        self._file = spec.origin if spec and spec.origin else __file__
        self._loaded = self._last_seen = self._stamp()

    def has_changed(self) -> bool:
        """Costs one `stat`."""
        return self._stamp() != self._loaded

    def exists(self) -> bool:
        return self._stamp() is not None

    def has_settled_on_new_code(self) -> bool:
        """Whether it is new and as it was at the last call, so that the installer has finished."""
        before, self._last_seen = self._last_seen, self._stamp()
        return self._last_seen == before and before not in (None, self._loaded)

    def _stamp(self) -> _Stamp | None:
        try:
            found = os.stat(self._file)
        except OSError:
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns
