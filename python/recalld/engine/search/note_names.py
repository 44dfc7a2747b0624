"""Which note a name or a link means."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable

from recalld.base import _core
from recalld.base.errors import InvalidRequest
from recalld.engine.search.lookup import Found, loose
from recalld.engine.search.scoped_index import ScopedRoot

MOST_NAMESAKES_LISTED = 10

_EXTENSION = re.compile(r"\.(?:md|markdown)$", re.IGNORECASE)


def bare(path: str) -> str:
    """As a wikilink spells it, in any letter case."""
    return loose(_EXTENSION.sub("", path))


def names_of(file: _core.File) -> list[str]:
    return [posixpath.basename(file.path), *file.aliases, file.title]


class NoteNames:
    """The notes of `roots` that go by any of `names`. One look at the index finds them all."""

    def __init__(self, roots: Iterable[ScopedRoot], names: list[str]) -> None:
        self._by_file_name: dict[str, list[Found]] = defaultdict(list)
        self._by_alias: dict[str, list[Found]] = defaultdict(list)
        self._by_title: dict[str, list[Found]] = defaultdict(list)
        for scoped in roots:
            for file in scoped.shard.files_named(names):
                found = Found(scoped, file)
                self._by_file_name[bare(posixpath.basename(file.path))].append(found)
                self._by_title[loose(file.title)].append(found)
                for alias in set(map(loose, file.aliases)):
                    self._by_alias[alias].append(found)

    def only(self, name: str) -> Found | None:
        """For a name that stands in no note, so that nothing says which namesake is meant."""
        namesakes = self._called(name)
        namesakes = [each for each in namesakes if bare(each.path) == bare(name)] or namesakes
        # Collections may overlap, but a file is one file.
        if len({each.scoped.root.path / each.file.path for each in namesakes}) > 1:
            uris = "".join(f"\n  {each.uri}" for each in namesakes[:MOST_NAMESAKES_LISTED])
            raise InvalidRequest(f'{len(namesakes)} notes are called "{name}"; ask for one:{uris}')
        return namesakes[0] if namesakes else None

    def linked(self, origin: Found, link: _core.Link) -> Found | None:
        """A path from the note's folder or from the top, or else the nearest note of that name."""
        if not link.target:
            return origin
        folder = posixpath.dirname(origin.path)
        beside = bare(posixpath.normpath(posixpath.join(folder, link.target)))
        from_top = bare(link.target.lstrip("/"))
        is_from_top = link.is_wikilink and "/" in link.target
        namesakes = self._by_file_name.get(posixpath.basename(from_top), [])
        for path in (from_top, beside) if is_from_top else (beside, from_top):
            matches = [each for each in namesakes if bare(each.path) == path]
            if matches:
                # Only a file system that tells letter cases apart has several.
                spelling = _EXTENSION.sub("", posixpath.basename(link.target))
                return max(matches, key=lambda each: spelling in posixpath.basename(each.path))

        def distance(other: Found) -> tuple[int, int]:
            shared = posixpath.commonpath([folder, posixpath.dirname(other.path)])
            return -len(shared), other.path.count("/")

        return min(self._called(link.target), key=distance, default=None)

    def _called(self, name: str) -> list[Found]:
        """A file's name, with any of the folders above it, counts before an alias or a title."""
        ending = f"/{bare(name)}"
        namesakes = self._by_file_name.get(posixpath.basename(ending), [])
        return (
            [each for each in namesakes if f"/{bare(each.name)}".endswith(ending)]
            or self._by_alias.get(loose(name))
            or self._by_title.get(loose(name), [])
        )
