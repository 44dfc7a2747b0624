"""The indexed folders behind some collections, as one caller sees them."""

from collections.abc import Iterable
from typing import NamedTuple

from recalld import _core
from recalld.api.call import Call
from recalld.scope import Collection, Source
from recalld.sync.tracked import Tracked


class Target(NamedTuple):
    collection: Collection
    source: Source
    tracked: Tracked

    def inner(self, path: str) -> str | None:
        """From a path within the collection to one within this source."""
        prefix = self.source.prefix
        return path[len(prefix) :] if path.startswith(prefix) else None

    def files(self, folder: str = "") -> list[_core.File]:
        return self.tracked.shard.files(folder) if self.tracked.is_present else []


def targets_of(call: Call, collections: Iterable[Collection]) -> list[Target]:
    library = call.service.library
    return [Target(each, *pair) for each in collections for pair in library.of(each)]


def fresh_targets(call: Call, collections: Iterable[Collection]) -> tuple[list[Target], list[str]]:
    """Those whose folders exist, with every earlier write indexed, or else with a warning."""
    targets = targets_of(call, collections)
    warnings = call.service.library.freshen([target.tracked for target in targets])
    return [target for target in targets if target.tracked.is_present], warnings


def complete_targets(call: Call, collections: list[Collection]) -> tuple[list[Target], list[str]]:
    """Like `fresh_targets`, but waits for a build, for an answer that says what is not there."""
    targets, warnings = fresh_targets(call, collections)
    everything = [target.tracked for target in targets_of(call, collections)]
    if warnings and any(tracked.is_behind for tracked in everything):
        call.service.library.complete(everything, call.peer.progress)
        return fresh_targets(call, collections)
    return targets, warnings


def context_of(call: Call, target: Target, relative: str) -> str | None:
    """The owner's descriptions that apply to a file, from the most general on."""
    config = call.service.config
    texts = [config.global_context] if config.global_context and call.scope.group is None else []
    if contexts := config.contexts.get(target.collection.name):
        path = f"/{target.source.prefix}{relative}/"
        for prefix in sorted(contexts, key=lambda prefix: len(prefix.strip("/"))):
            if not prefix.strip("/") or path.startswith(f"/{prefix.strip('/')}/"):
                texts.append(contexts[prefix])
    return "\n\n".join(texts) or None


def split_uri(reference: str) -> tuple[str, str]:
    """The collection and the path of `qmd://NAME/PATH`, or of `NAME/PATH`."""
    bare = reference.removeprefix("qmd:").lstrip("/")
    collection, _, path = bare.partition("?index=")[0].partition("/")
    return collection, path
