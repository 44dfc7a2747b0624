"""A home folder as one reviewable document, which can be unpacked at any path.

What depends on the machine is a placeholder: the home's path, the folder of the programs, tokens,
and the hashes, inodes and times of birth by which a release names and checks its data.
"""

import hashlib
import os
import re
import sqlite3
import stat
from base64 import b64encode
from contextlib import closing

from harness import BIN
from recalld.base._core import inode_and_birth
from transcript_samples import Claude

TOKEN = "0123" * 16
_PLACEHOLDER = re.compile(
    r"\{\{(home|bin|token|hash of path|hash of file|base64|inode|birth)(?: (\d+))?(?: (.+?))?\}\}"
)
_CACHES = (".cache", ".local/state")


def pack(root):
    """Without caches, sockets and the endpoints' copies of the client, which the daemon remakes."""
    paths = [path for path in sorted(root.rglob("*")) if _is_kept(path, root)]
    replacements = _replacements(root, paths)

    def portable(text):
        for value, placeholder in replacements:
            text = text.replace(value, placeholder)
        return text

    packed = {}
    for path in paths:
        found = path.lstat()
        entry = {"mode": f"{stat.S_IMODE(found.st_mode):o}"}
        if path.is_symlink():
            entry = {"link": portable(os.readlink(path))}
        elif path.is_file():
            kind = "sql" if path.suffix == ".db" else "lines"
            text = _dump(path) if kind == "sql" else path.read_bytes().decode()
            entry |= {"modified_ns": found.st_mtime_ns, kind: portable(text).split("\n")}
        packed[portable(str(path.relative_to(root)))] = entry
    return packed


def unpack(packed, root):
    def value_of(placeholder):
        kind, length, relative = placeholder.groups()
        if kind == "hash of path":
            return _hash(os.fsencode(root / relative))[: int(length)]
        if kind == "hash of file":
            return _hash(text_of(packed[relative]).encode())[: int(length)]
        if kind == "base64":
            return b64encode(os.fsencode(root / relative)).decode()
        if kind in ("inode", "birth"):
            return str(inode_and_birth(str(root / relative))[kind == "birth"])
        return {"home": str(root), "bin": str(BIN), "token": TOKEN}[kind]

    def text_of(entry):
        return _PLACEHOLDER.sub(value_of, "\n".join(entry.get("sql") or entry["lines"]))

    # Folders first, since a file may name the inode of one.
    for name, entry in sorted(packed.items(), key=lambda each: each[1].keys() != {"mode"}):
        path = root / _PLACEHOLDER.sub(value_of, name)
        if "link" in entry:
            path.symlink_to(_PLACEHOLDER.sub(value_of, entry["link"]))
            continue
        if "sql" in entry:
            with closing(sqlite3.connect(path)) as db:
                db.executescript(text_of(entry))
        elif "lines" in entry:
            path.write_bytes(text_of(entry).encode())
        else:
            path.mkdir(exist_ok=True)
        path.chmod(int(entry["mode"], 8))
        if "modified_ns" in entry:
            os.utime(path, ns=(entry["modified_ns"], entry["modified_ns"]))


def go_on(home, name, text):
    """Adds a turn to a recorded transcript."""
    later = Claude(home.path / "later.jsonl", session=name)
    later.count = 100
    transcript = home.path / f"transcripts/{name}.jsonl"
    transcript.write_text(transcript.read_text() + later.user(text).path.read_text())
    return transcript


def _is_kept(path, root):
    is_cache = any(path.is_relative_to(root / folder) for folder in _CACHES)
    is_client = path.name == "recall" and path.parent.parent.name == "endpoints"
    return not (is_cache or is_client or path.is_socket())


def _replacements(root, paths):
    """Longest first, since a short hash is the start of a long one."""
    found = {str(root): "{{home}}", str(BIN): "{{bin}}"}
    for path in paths:
        relative = path.relative_to(root)
        for length in (12, 16):
            found[_hash(os.fsencode(path))[:length]] = f"{{{{hash of path {length} {relative}}}}}"
        if path.is_dir():
            found[f'"{b64encode(os.fsencode(path)).decode()}"'] = f'"{{{{base64 {relative}}}}}"'
            for pair in ("[{},{}]", "({}, {})"):
                named = (f"{{{{{kind} {relative}}}}}" for kind in ("inode", "birth"))
                found[pair.format(*inode_and_birth(str(path)))] = pair.format(*named)
        data = path.read_bytes() if path.is_file() else b""
        if path.name == "token":
            found[data.decode().strip()] = "{{token}}"
        elif os.fsencode(root) in data or os.fsencode(BIN) in data:
            found[_hash(data)] = f"{{{{hash of file 64 {relative}}}}}"
    return sorted(found.items(), key=lambda pair: -len(pair[0]))


def _dump(file):
    """SQL, with the JSON in its blobs left readable."""

    def readable(blob):
        text = bytes.fromhex(blob[1]).decode().replace("'", "''")
        return f"CAST('{text}' AS BLOB)"

    with closing(sqlite3.connect(file)) as db:
        settings = [
            f"PRAGMA {name} = {db.execute(f'PRAGMA {name}').fetchone()[0]};"
            for name in ("auto_vacuum", "user_version")
        ]
        return re.sub(r"\bX'([0-9A-F]+)'", readable, "\n".join([*settings, *db.iterdump()]))


def _hash(data):
    return hashlib.sha256(data).hexdigest()
