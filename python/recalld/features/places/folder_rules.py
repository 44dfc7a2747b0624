"""Which folders may become a memory, and under which collection."""

import itertools
import os
import re
from collections.abc import Container
from pathlib import Path

from recalld.base import _core
from recalld.base.errors import InvalidRequest
from recalld.base.worktrees import is_tracked, top_of
from recalld.config.parse import is_group_name
from recalld.config.schema import DEFAULT_PATTERN
from recalld.engine.access.collections import DEFAULT_COLLECTION, CollectionSet, resolve
from recalld.engine.access.projects import project_around
from recalld.engine.access.scope import (
    MEMORY,
    Collection,
)
from recalld.features.places import layouts
from recalld.features.places.layouts import CLAWLIKE_FOLDER


def require_own_folder(root: Path) -> None:
    if root in (resolve("~"), root.parent):
        raise InvalidRequest(f"All of {root} would be indexed; give the memory a folder of its own")


def has_own_tree(folder: Path, initialised: Container[Path]) -> bool:
    """One that came with a clone is someone else's until the user runs `init` on it."""
    tree = folder / CLAWLIKE_FOLDER
    if not (layouts.recognise(tree, was_named=False) and _is_trusted(folder)):
        return False
    return resolve(str(tree)) in initialised or not is_tracked(tree)


def is_own_workspace(folder: Path) -> bool:
    """A repository's files may look like a memory, but facts written there would be committed."""
    if folder in (resolve("~"), folder.parent):
        return False
    if layouts.recognise(folder, was_named=False) is not layouts.OPENCLAW:
        return False
    return _is_trusted(folder) and (layouts.is_in_openclaw(folder) or not top_of(folder))


def _is_trusted(folder: Path) -> bool:
    """What someone else left in a shared parent, such as /tmp, must not become our memory."""
    try:
        found = (folder / CLAWLIKE_FOLDER).lstat()
    except OSError:
        found = folder.stat()
    return found.st_uid in (os.geteuid(), 0) or not folder.stat().st_mode & 0o002


def way_down(collection: Collection, folder: Path) -> str | None:
    """The prefix of `folder` in a collection that indexes its markdown."""
    root = collection.roots[0]
    if collection.holds_groups or DEFAULT_PATTERN not in ",".join(root.patterns).split(","):
        return None
    if not f"{folder}/".startswith(f"{root.path}/".replace("//", "/")):
        return None
    parts = folder.relative_to(root.path).parts
    if parts and (root.ignore or any(map(_core.is_never_entered, parts))):
        return None
    if parts and project_around(folder, root.path):
        return None
    # A memory's own files are exempt from a `.gitignore` only at the top of a collection.
    way = (root.path.joinpath(*parts[:depth], ".gitignore") for depth in range(len(parts) + 1))
    if parts and root.gitignore and any(map(os.path.exists, way)):
        return None
    return "".join(f"{part}/" for part in parts)


def free_name(current: CollectionSet, folder: Path) -> str:
    stem = re.sub(r"[^\w.-]+", "-", folder.name).strip(".-")[:80] or "notes"
    if is_group_name(stem):
        stem = f"my-{stem}"
    # `memory` is special: the main group may write it, and it is everyone's fallback.
    is_usual = folder == resolve(DEFAULT_COLLECTION.path)
    taken = {*current.collections, *(() if is_usual else (MEMORY,))}
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)
