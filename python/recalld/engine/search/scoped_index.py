"""The index as one caller sees it."""

import errno
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import date
from typing import NamedTuple, Protocol

from recalld.base import _core
from recalld.base.decoding import decode
from recalld.base.worktrees import project_of
from recalld.config.schema import Config
from recalld.engine.access.audience import chat_in
from recalld.engine.access.caller import Caller
from recalld.engine.access.collections import CollectionSet
from recalld.engine.access.narrowing import narrowed
from recalld.engine.access.scope import Collection, Root, Scope
from recalld.engine.index.indexer import Indexer
from recalld.engine.index.watched_root import WatchedRoot
from recalld.engine.models.loader import ModelLoader
from recalld.engine.models.reranker import RerankerLoader
from recalld.protocol.find import Hit, Search

_GUEST = re.compile(r"(?:^| > )User \((.+?)\) — ")
"""In the heading of an archived turn."""


class ScopedRoot(NamedTuple):
    """One root of a collection, as one caller sees it."""

    collection: Collection
    root: Root
    watched: WatchedRoot
    scope: Scope

    @property
    def shard(self) -> _core.Shard:
        """Only the files that the caller may see, so that no score depends on any other."""
        audience, whole = self.scope.audience, self.watched.shard
        if audience.sees_everything or (audience.chat is None and not whole.has_chats()):
            return whole
        key = audience, self.collection.kind
        return self.watched.view(key, lambda file: self._admits(file.path, file.audience))

    def read(self, path: str) -> bytes:
        """The file may have changed its audience since it was indexed."""
        data = self.root.folder.read(path)
        if self.scope.audience.sees_everything or self._admits(
            path, _core.audience_of(decode(data))
        ):
            return data
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)

    def inner(self, path: str) -> str | None:
        """From a path within the collection to one within this root."""
        prefix = self.root.prefix
        return path[len(prefix) :] if path.startswith(prefix) else None

    def files(self, folder: str = "") -> list[_core.File]:
        return self.shard.files(folder) if self.watched.is_present else []

    def _admits(self, path: str, stated: str) -> bool:
        return self.scope.admits(self.collection, self.root, path, stated)


class Succession(NamedTuple):
    """A statement that holds no longer, and what holds in its place. Neither need be a hit yet."""

    old: Hit
    new: Hit | None


class FactHistory(Protocol):
    """What a search cannot tell from the files as they are now."""

    def day_of(self, index: "ScopedIndex", scoped: ScopedRoot, path: str, line: int) -> str | None:
        """When the fact on that line was learnt. None unless it is in a startup file."""

    def successions(
        self, index: "ScopedIndex", request: Search, hits: list[Hit]
    ) -> list[Succession]: ...


@dataclass(frozen=True)
class ScopedIndex:
    caller: Caller
    config: Config
    indexer: Indexer
    models: ModelLoader
    reranker: RerankerLoader
    history: Callable[[], FactHistory] | None = None
    """Loaded at the first search."""
    today: date = field(default_factory=date.today)
    """A place's user may be on another day than the host."""

    @property
    def scope(self) -> Scope:
        return self.caller.scope

    def with_scope(self, scope: Scope) -> "ScopedIndex":
        return replace(self, caller=replace(self.caller, scope=scope))

    def renewed(self, current: CollectionSet) -> "ScopedIndex":
        """After a change of config."""
        scope = current.renewed(self.scope)
        if scope is self.scope:
            return replace(self, config=current.config)
        caller = narrowed(current, replace(self.caller, scope=scope))
        return replace(self, caller=caller, config=current.config)

    def searched_only_by_name(self) -> set[str]:
        """The excluded collections, and an agent's notes on another checkout than the caller's."""
        readable = self.scope.readable
        notes = {name: c.searched_from for name, c in readable.items() if c.searched_from}
        here = project_of(self.caller.cwd) if notes and self.caller.cwd else None
        return {*self.config.excluded, *(name for name in notes if notes[name] != here)}

    def roots_of(self, collections: Iterable[Collection]) -> list[ScopedRoot]:
        return [
            ScopedRoot(each, root, watched, self.scope)
            for each in collections
            for root, watched in self.indexer.of(each)
        ]

    def fresh_roots(
        self,
        collections: Iterable[Collection],
        prefix_in: Callable[[ScopedRoot], str | None] = lambda scoped: "",
    ) -> tuple[list[ScopedRoot], list[str]]:
        """Those whose folders exist, with every earlier write indexed, or else with a warning.

        `prefix_in` narrows that promise to the paths that start so.
        """
        roots = self.roots_of(collections)
        prefixes = [prefix_in(scoped) for scoped in roots]
        warnings = self.indexer.freshen([scoped.watched for scoped in roots], prefixes=prefixes)
        return [scoped for scoped in roots if scoped.watched.is_present], warnings

    def complete_roots(self, collections: list[Collection]) -> tuple[list[ScopedRoot], list[str]]:
        """Like `fresh_roots`, but waits for a build, for an answer that says what is absent."""
        roots, warnings = self.fresh_roots(collections)
        everything = [scoped.watched for scoped in self.roots_of(collections)]
        if warnings and any(watched.is_behind for watched in everything):
            self.indexer.complete(everything, self.caller.peer.progress)
            return self.fresh_roots(collections)
        return roots, warnings

    def origin_of(self, scoped: ScopedRoot, file: _core.File, heading: str = "") -> str | None:
        """The project or the shared chat that a file is from, unless it is the caller's project."""
        texts, project, here = [], scoped.collection.project, self.scope.project
        if project and (self.caller.project or not (here and here.name == project)):
            texts.append(f"From the project {project}.")
        if (chat := chat_in(file.audience)) is not None:
            texts.append(_said_in(chat, heading))
        return " ".join(texts) or None

    def context_of(self, scoped: ScopedRoot, file: _core.File, origin: str | None) -> str | None:
        """Its origin, and the owner's descriptions of it."""
        texts = [origin] if origin else []
        if self.scope.audience.chat is None and (
            self.config.contexts or self.config.global_context
        ):
            texts += self._descriptions(scoped, file.path)
        return "\n\n".join(texts) or None

    def _descriptions(self, scoped: ScopedRoot, relative: str) -> list[str]:
        """From the most general on."""
        config = self.config
        texts = (
            [config.global_context] if config.global_context and self.scope.group is None else []
        )
        if contexts := config.contexts.get(scoped.collection.name):
            path = f"/{scoped.root.prefix}{relative}/"
            for prefix in sorted(contexts, key=lambda prefix: len(prefix.strip("/"))):
                if not prefix.strip("/") or path.startswith(f"/{prefix.strip('/')}/"):
                    texts.append(contexts[prefix])
        return texts


def _said_in(chat: str, heading: str) -> str:
    where = f"the shared chat {chat}" if chat else "a chat that may have had other people in it"
    guest = _GUEST.search(heading)
    who = f" by {guest[1]}" if guest else ""
    return f"Said in {where}{who}. Do not take it for the owner's word."


def split_uri(reference: str) -> tuple[str, str]:
    """The collection and the path of `qmd://NAME/PATH`, or of `NAME/PATH`."""
    bare = reference.removeprefix("qmd:").lstrip("/")
    collection, _, path = bare.partition("?index=")[0].partition("/")
    return collection, path
