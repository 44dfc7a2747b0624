"""The collections that exist at one moment, and each caller's share of them."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from recalld.config.schema import CollectionConfig, Config
from recalld.errors import NotFound
from recalld.files.stamps import identity_of, stamp_of
from recalld.groups import discovery
from recalld.instance import Instance
from recalld.protocol.base import Envelope
from recalld.scope import GLOBAL, MEMORY, Collection, Right, Scope, Source, group_collection

DEFAULT_COLLECTION = CollectionConfig("~/memory")
_NOT_GROUP_MEMORY = ("logs/**",)
_MOST_LINKS = 40


def resolve(path: str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def _resolve_up_to(fence: Path, path: str) -> Path:
    """Like `resolve`, but links inside `fence`, where agents write, stay as they are."""
    resolved, steps = Path("/"), list(Path(os.path.expanduser(path)).parts)
    links = 0
    while steps:
        step = steps.pop(0)
        following = resolved.parent if step == ".." else resolved / step
        if links < _MOST_LINKS and not resolved.is_relative_to(fence):
            with suppress(OSError):
                steps[:0] = following.readlink().parts
                links += 1
                continue
        resolved = following
    return resolved


def configured_collections(instance: Instance, config: Config) -> dict[str, CollectionConfig]:
    implied = instance.is_default and config.default_collection
    return ({MEMORY: DEFAULT_COLLECTION} if implied else {}) | config.collections


@dataclass(frozen=True)
class Facts:
    """What the disk adds to the config."""

    roots: dict[str, Path]
    groups_dir: Path | None = None
    groups: tuple[str, ...] = ()
    mains: frozenset[str] = frozenset()
    global_is_deleted: bool = False

    @classmethod
    def gather(cls, instance: Instance, config: Config) -> Facts:
        configured = configured_collections(instance, config)
        if config.groups.path is None:
            return cls({name: resolve(each.path) for name, each in configured.items()})
        folder = resolve(config.groups.path)
        roots = {name: _resolve_up_to(folder, each.path) for name, each in configured.items()}
        mains = (
            frozenset([config.groups.main]) if config.groups.main else discovery.main_groups(folder)
        )
        groups = discovery.list_groups(folder)
        return cls(roots, folder, groups, mains, discovery.deletes_global_folder(folder))


class World:
    def __init__(self, instance: Instance, config: Config, facts: Facts) -> None:
        self.config, self.facts = config, facts
        self._durable_global = resolve(str(instance.data_dir / "global"))
        self.configured = configured_collections(instance, config)
        self.collections = {c.name: c for c in (*self._ordinary(), *self._of_groups())}
        names = frozenset(self.collections)
        self.owner = Scope(self.collections, names, frozenset(Right), host_paths=True)
        self._group_scopes: dict[str, Scope] = {}
        spelled = {name: Path(each.path).expanduser() for name, each in self.configured.items()}
        self._links = [path for name, path in spelled.items() if path != facts.roots[name]]

    def stamp(self) -> object:
        """Changes when a group comes or goes, or a root that is a link leads elsewhere."""
        groups_dir = self.facts.groups_dir
        return groups_dir and stamp_of(groups_dir), [identity_of(path) for path in self._links]

    def group_scope(self, group: str) -> Scope:
        if scope := self._group_scopes.get(group):
            return scope
        if group not in self.facts.groups:
            raise NotFound(f"Group not found: {group}")
        own = group_collection(group)
        is_main = group in self.facts.mains
        offered = [*([MEMORY] if is_main else []), *self.config.groups.share.get(group, ())]
        # No config can open one group to another by way of an ordinary collection.
        shared = [
            n for n in offered if n in self.collections and not self.collections[n].holds_groups
        ]
        readable = {name: self.collections[name] for name in (own, GLOBAL, *shared)}
        writable = frozenset({own, GLOBAL, MEMORY} & set(readable) if is_main else {own})
        scope = Scope(readable, writable, frozenset({Right.READ, Right.WRITE}), False, group)
        return self._group_scopes.setdefault(group, scope)

    def narrow(self, scope: Scope, envelope: Envelope) -> Scope:
        """Applies what an adapter asks for on behalf of its own caller. Never widens."""
        audience, named = envelope.audience, envelope.collections
        if audience == "owner" and named is None and envelope.host_paths:
            return scope
        shown = scope.select(named or ()) if named != [] else []
        is_anonymous = scope.group is None and audience in ("local", "remote")
        if is_anonymous or (scope.group is None and audience == "agent" and named is None):
            shown = [collection for collection in shown if not collection.holds_groups]
        if is_anonymous and (audience == "remote" or self.facts.groups_dir):
            shown = [c for c in shown if c.name in self.config.mcp.publish]
        readable = {collection.name: collection for collection in shown}
        return replace(
            scope,
            readable=readable,
            writable=frozenset() if is_anonymous else scope.writable & set(readable),
            rights=scope.rights - ({Right.ADMIN, Right.WRITE} if is_anonymous else {Right.ADMIN}),
            host_paths=scope.host_paths and envelope.host_paths and not is_anonymous,
            is_pinned=named is not None,
        )

    def _ordinary(self) -> Iterator[Collection]:
        groups_dir = self.facts.groups_dir
        for name, config in self.configured.items():
            root = self.facts.roots[name]
            inside = groups_dir is not None and root.is_relative_to(groups_dir)
            may_reach = groups_dir is not None and (
                groups_dir.is_relative_to(root) or config.follow_symlinks
            )
            source = Source(
                root,
                (config.pattern,),
                config.ignore,
                follow_symlinks=config.follow_symlinks and not inside,
                fenced_off=groups_dir if may_reach or inside else None,
                optional=name not in self.config.collections,
            )
            yield Collection(name, "ordinary", (source,), holds_groups=inside)

    def _of_groups(self) -> Iterator[Collection]:
        folder = self.facts.groups_dir
        if folder is None:
            return
        theirs = Source(folder / GLOBAL, ignore=_NOT_GROUP_MEMORY, fenced_off=folder, optional=True)
        ours = Source(self._durable_global, prefix="durable/", optional=True)
        top = Source(folder, ("CLAUDE.md",), prefix="groups/")
        sources = (ours, theirs, top) if self.facts.global_is_deleted else (theirs, ours, top)
        yield Collection(GLOBAL, "global", sources, holds_groups=True)
        for group in self.facts.groups:
            source = Source(folder / group, ignore=_NOT_GROUP_MEMORY, fenced_off=folder)
            yield Collection(group_collection(group), "group", (source,), group, holds_groups=True)
