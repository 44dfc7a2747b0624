"""Where transcripts come from: a caller, or a folder that the daemon can see."""

import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from recalld.base.errors import InvalidRequest, NotFound
from recalld.engine.access.caller import Caller
from recalld.features.transcripts.jsonl import JsonLines, Transcript
from recalld.features.transcripts.openclaw_db import SQLITE_MAGIC, stored_sessions
from recalld.text.files.folder import Folder

_TRANSCRIPT_NAME = re.compile(
    r"(?!agent-|\.).+\.jsonl(?:\.(?:rotated-|reset\.|deleted\.)[\dTZ:.-]+)?"
)
_DEEPEST = 2


class Sent(NamedTuple):
    transcripts: Sequence[Transcript]
    """Several for a database."""
    host_path: str
    """Of a JSONL file that the owner sent."""


class OnDisk(NamedTuple):
    folder: Folder
    relative: str
    size: int
    modified_ns: int

    @property
    def session(self) -> str:
        return os.path.basename(self.relative).partition(".jsonl")[0]


def sent_by(caller: Caller, path: str) -> Sent:
    """The client reads the file, so a caller gets at nothing that it could not read anyway."""
    if not path or "\0" in path:
        raise InvalidRequest("Give the path of a transcript")
    host_path = str(caller.host_path(path)) if caller.scope.host_paths else ""
    lines = JsonLines(host_path or path, partial(caller.peer.read, host_path or path))
    if not lines.head.startswith(SQLITE_MAGIC):
        return Sent([lines], host_path)
    if not host_path:
        raise InvalidRequest(f"{path} is a database; import it on the host, with --dir")
    return Sent(stored_sessions(Path(host_path)), "")


def expand(caller: Caller, path: str) -> list[str]:
    """A folder on the host stands for the transcripts in it, from the oldest on."""
    if not caller.scope.host_paths or not path or not (folder := caller.host_path(path)).is_dir():
        return [path]
    found = sorted(transcripts_in(Folder(folder)), key=lambda each: each.modified_ns)
    if not found:
        raise NotFound(f"No transcripts (*.jsonl) in {folder}")
    return [f"{folder}/{each.relative}" for each in found]


def transcripts_in(folder: Folder, relative: str = "", depth: int = 0) -> Iterator[OnDisk]:
    """No link is followed: an agent can write these folders."""
    try:
        with folder.directory(relative) as descriptor, os.scandir(descriptor) as entries:
            found = [(entry.name, entry.stat(follow_symlinks=False), entry) for entry in entries]
            folders = [name for name, _, entry in found if entry.is_dir(follow_symlinks=False)]
            files = [(n, stat) for n, stat, entry in found if entry.is_file(follow_symlinks=False)]
    except OSError:
        return
    for name, stat in files:
        if _TRANSCRIPT_NAME.fullmatch(name) and name.isprintable():
            yield OnDisk(folder, os.path.join(relative, name), stat.st_size, stat.st_mtime_ns)
    for name in folders:
        if depth < _DEEPEST and name != "subagents" and name.isprintable():
            yield from transcripts_in(folder, os.path.join(relative, name), depth + 1)


class GroupTranscripts:
    """NanoClaw's session folders, by group."""

    def __init__(self, groups_dir: Path) -> None:
        self._data = Folder(groups_dir.parent / "data")
        self._ids: dict[str, str] = {}
        database = self._data.root / "v2.db"
        if database.is_file():
            uri = f"{database.as_uri()}?mode=ro"
            with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True, timeout=1)) as db:
                self._ids = dict(db.execute("SELECT folder, id FROM agent_groups"))

    def of(self, group: str) -> Iterator[OnDisk]:
        # Deep enough for `projects/FOLDER/ID.jsonl`, and no deeper.
        yield from transcripts_in(self._data, f"sessions/{group}/.claude/projects", _DEEPEST - 1)
        if re.fullmatch(r"[\w-]+", found := str(self._ids.get(group, ""))):
            projects = f"v2-sessions/{found}/.claude-shared/projects"
            yield from transcripts_in(self._data, projects, _DEEPEST - 1)
