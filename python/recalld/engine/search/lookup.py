"""From what a caller calls a file to an indexed file that the caller may read."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from recalld.base import _core
from recalld.base.errors import InvalidRequest, NotFound
from recalld.engine.access.nanoclaw import without_container_folder
from recalld.engine.index import skip_reasons
from recalld.engine.search.scoped_index import ScopedIndex, ScopedRoot, split_uri

LONGEST_REFERENCE = 4096
MOST_SUGGESTIONS = 3
MOST_COMPARED = 3000

_DOCID = re.compile(r"#?([0-9a-fA-F]{6})")


def is_list(pattern: str) -> bool:
    """Whether qmd takes a pattern of `multi-get` for names, not for a glob."""
    has_commas = "," in pattern and not any(special in pattern for special in "*?{")
    return has_commas or _DOCID.fullmatch(pattern) is not None


class Found(NamedTuple):
    scoped: ScopedRoot
    file: _core.File

    @property
    def path(self) -> str:
        """Within its collection."""
        return self.scoped.root.prefix + self.file.path

    @property
    def name(self) -> str:
        return f"{self.scoped.collection.name}/{self.path}"

    @property
    def uri(self) -> str:
        return f"qmd://{self.name}"


class Lookup:
    """It only ever asks the index, so a forbidden file is as absent as a missing one."""

    def __init__(self, index: ScopedIndex) -> None:
        self._index = index
        self._roots, self.warnings = index.fresh_roots(index.scope.select(()))
        self._is_complete = not self.warnings

    def find_exactly(self, reference: str) -> Found | None:
        """Unlike `find`, it never lists every file."""
        if len(reference) > LONGEST_REFERENCE:
            raise InvalidRequest(f"A path has at most {LONGEST_REFERENCE} characters")
        for spelling in dict.fromkeys((reference, unquote(reference))):
            if found := next(self._exact(spelling), None):
                return found
        if self._is_complete:
            return None
        self._complete()
        return self.find_exactly(reference)

    def find(self, reference: str) -> Found | None:
        """Also by docid, by the end of its path, and in another letter case or Unicode form."""
        if found := self.find_exactly(reference):
            return found
        if docid := _DOCID.fullmatch(reference.strip("\"' ")):
            return self._by_docid(docid[1].lower())
        is_uri = reference.startswith("qmd:")
        wanted = "/" + loose("/".join(split_uri(reference)) if is_uri else reference)
        namesakes = self._by_file_name.get(wanted.rpartition("/")[2], ())
        names = ((f"/{loose(each.name)}", each) for each in namesakes)
        return next(
            (f for name, f in names if name == wanted or (not is_uri and name.endswith(wanted))),
            None,
        )

    def not_found(self, reference: str) -> NotFound:
        """With suggestions, which depend only on the name asked for and on the caller's files."""
        if excuse := self.why_left_out(reference):
            return NotFound(excuse)
        wanted = loose(reference.rpartition("/")[2])[:200]
        wanted += "" if "." in wanted[-9:] else ".md"
        by_name = self._by_file_name
        names = [
            name for name in by_name if len(by_name) <= MOST_COMPARED or name[:2] == wanted[:2]
        ]
        close = difflib.get_close_matches(wanted, names[:MOST_COMPARED], MOST_SUGGESTIONS, 0.75)
        suggestions = "".join(f"\n  {by_name[name][0].uri}" for name in close)
        hint = f"\nSimilar files:{suggestions}" if suggestions else ""
        doubts = "".join(f"\n{warning}" for warning in self.warnings)
        return NotFound(f"Document not found: {reference}{doubts}{hint}")

    def why_left_out(self, reference: str) -> str | None:
        """For a file that is there, as one past a limit is. A shared chat is not told of it."""
        if self._index.scope.audience.chat is not None:
            return None
        tries, ending = self._tries(reference), f"/{loose(reference)}"
        for scoped in self._roots:
            skipped = (path for path, _ in scoped.watched.shard.skipped())
            tries += [(scoped, path) for path in skipped if f"/{loose(path)}".endswith(ending)]
        for scoped, inner in tries:
            skip = scoped.watched.shard.why_skipped(inner) if inner else None
            if skip and skip[0] in skip_reasons.UNEXPECTED:
                return f"{reference} is not indexed, since it {skip_reasons.explain(*skip)}"
        return None

    def glob(self, pattern: str) -> list[Found]:
        try:
            globs = _core.Globs([pattern.removeprefix("qmd://")])
        except ValueError as error:
            raise InvalidRequest(str(error)) from None
        is_uri = pattern.startswith("qmd://")
        return [
            f
            for f in self.everything
            if globs.matches(f.name) or (not is_uri and globs.matches(f.path))
        ]

    @property
    def roots(self) -> list[ScopedRoot]:
        self._complete()
        return self._roots

    @cached_property
    def everything(self) -> list[Found]:
        return [Found(scoped, file) for scoped in self.roots for file in scoped.files()]

    def _complete(self) -> None:
        """A file that a build has yet to reach is not missing."""
        if not self._is_complete:
            self._roots, self.warnings = self._index.complete_roots(self._index.scope.select(()))
            self._is_complete = True

    @cached_property
    def _by_file_name(self) -> dict[str, list[Found]]:
        by_name = defaultdict(list)
        for each in self.everything:
            by_name[loose(each.file.path.rpartition("/")[2])].append(each)
        return by_name

    def _exact(self, reference: str) -> Iterator[Found]:
        for scoped, inner in self._tries(reference):
            if inner and (file := scoped.shard.file(inner)):
                yield Found(scoped, file)

    def _tries(self, reference: str) -> list[tuple[ScopedRoot, str | None]]:
        """The paths that it may mean."""
        scope = self._index.scope
        collection, path = split_uri(reference)
        named = [scoped for scoped in self._roots if scoped.collection.name == collection]
        if not named and collection in scope.on_request:
            named, _ = self._index.complete_roots([scope.on_request[collection]])
        tries = [(scoped, scoped.inner(path)) for scoped in named]
        if reference.startswith("/"):
            tries = []
        if not reference.startswith("qmd:"):
            if (
                scope.host_paths
                and "\0" not in reference
                and (self._index.caller.cwd or reference[:1] in "/~")
            ):
                on_disk = self._index.caller.host_path(reference)
                for spelling in (on_disk, on_disk.parent.resolve() / on_disk.name):
                    roots = [*self._roots, *self._requested_by(spelling)]
                    tries += [(t, _below(spelling, t.root.path)) for t in roots]
            relative = without_container_folder(reference) if scope.group else reference
            tries += [(t, t.inner(relative.removeprefix("./"))) for t in self._roots]
        return tries

    def _requested_by(self, path: Path) -> list[ScopedRoot]:
        """To give the path of a file in another project is to ask for that project."""
        text, others = str(path), self._index.scope.on_request.values()
        named = [each for each in others if text.startswith(f"{each.root}/")]
        return self._index.complete_roots(named)[0] if named else []

    def _by_docid(self, docid: str) -> Found | None:
        matches = [each for each in self.everything if each.file.docid == docid]
        if len({each.file.size for each in matches}) > 1:
            names = ", ".join(each.uri for each in matches[:5])
            raise InvalidRequest(f"#{docid} is the id of different files; ask for one of {names}")
        return matches[0] if matches else None


def _below(path: Path, root: Path) -> str | None:
    return str(path.relative_to(root)) if path.is_relative_to(root) else None


def loose(path: str) -> str:
    """The same in every letter case and Unicode form."""
    return unicodedata.normalize("NFC", path).casefold()
