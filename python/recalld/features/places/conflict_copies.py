"""The second file that a sync tool leaves when two machines have changed one."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress

from recalld.features.places.place import Place
from recalld.features.places.startup_files import possible_startup_files
from recalld.text.outline import Fact, Outline

# As Syncthing, and as Dropbox, Nextcloud and Obsidian Sync name one.
_MARK = re.compile(
    r"\.sync-conflict-\d{8}-\d{6}(?:-\w+)?| ?\([^()]*conflicted copy(?:[^()]|\(\d+\))*\)",
    re.IGNORECASE,
)
_NUMBERED = re.compile(r"(.+) [2-9](\.md)")
_DAY = re.compile(r"\d{4}-\d\d-\d\d\.md")


def original_of(place: Place, relative: str) -> str | None:
    """None if it is no conflict copy."""
    folder, name = posixpath.split(relative)
    if (plain := _MARK.sub("", name)) != name:
        return posixpath.join(folder, plain) if plain else None
    if not (numbered := _NUMBERED.fullmatch(name)):
        return None
    # iCloud names one as anybody might name a second note, so only memory's own files count.
    layout, original = place.layout, posixpath.join(folder, numbered[1] + numbered[2])
    is_daily = folder == layout.log_folder and _DAY.fullmatch(numbered[1] + numbered[2])
    is_own = is_daily or original in (layout.long_term, layout.log, *layout.private)
    return original if is_own and place.folder.stat(original) else None


def copies_of(place: Place, relative: str) -> list[str]:
    folder = posixpath.dirname(relative)
    stem = posixpath.splitext(relative)[0]
    paths = (posixpath.join(folder, name) for name in place.folder.files(folder))
    return [p for p in paths if p.startswith(stem) and original_of(place, p) == relative]


def left_over(place: Place) -> Iterator[str]:
    """A sentence for each conflict in the files that a conversation starts with."""
    for relative in (*possible_startup_files(place), place.layout.log_of(place.today())):
        with suppress(OSError):
            for copy in copies_of(place, relative):
                yield f"{place.shown(copy)} is a conflict copy"
            if has_markers(place, relative):
                yield f"{place.shown(relative)} has conflict markers"


def has_markers(place: Place, relative: str) -> bool:
    with suppress(OSError):
        text = place.read(relative)
        return ("<<<<<<<" in text or ">>>>>>>" in text) and bool(Outline(text).marker_lines)
    return False


def facts_only_in_copies(place: Place, relative: str) -> dict[str, list[Fact]]:
    """By copy, what the file itself does not say."""
    copies = copies_of(place, relative)
    known = {fact.text for fact in Outline(place.read(relative)).facts} if copies else set()
    found = {}
    for copy in copies:
        if new := [fact for fact in Outline(place.read(copy)).facts if fact.text not in known]:
            found[copy] = new
            known.update(fact.text for fact in new)
    return found
