"""One memory folder, as one caller may use it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, datetime, tzinfo
from functools import lru_cache
from pathlib import Path

from recalld.base import _core
from recalld.base.decoding import decode
from recalld.base.errors import Forbidden
from recalld.base.instance import Instance
from recalld.config.schema import Config
from recalld.engine.access.projects import project_around
from recalld.engine.access.scope import GLOBAL, Collection, Root, Scope
from recalld.engine.search.scoped_index import ScopedIndex, ScopedRoot
from recalld.features.places.identity import identities
from recalld.features.places.layouts import NANOCLAW, Layout
from recalld.features.places.time_zones import zone_of
from recalld.protocol.memory import Line, Written
from recalld.text.files import edit
from recalld.text.files.folder import Folder, split_relative

_globs = lru_cache(_core.Globs)


@dataclass(frozen=True)
class Place:
    """A value. Paths are relative to `root`, and writes check the rights of `scope`."""

    scope: Scope
    config: Config
    instance: Instance
    layout: Layout
    collection: Collection
    in_root: Root
    prefix: str = ""
    """The way from the root to this place: empty, or ending in a slash."""
    is_initialised: bool = False
    is_given_global: bool = False
    """NanoClaw 1.x adds `groups/global/CLAUDE.md` to the prompt of every group but main."""
    personal: "Place | None" = None
    """Of a project's place: the memory that is loaded beside it."""

    @property
    def root(self) -> Path:
        """On the host: never show it to a caller; `shown` is for that."""
        return self.in_root.path / self.prefix

    @property
    def folder(self) -> Folder:
        return replace(self.in_root.folder, root=self.root)

    @property
    def group(self) -> str | None:
        return self.collection.group

    @property
    def ends_with_folder(self) -> bool:
        """A new folder of the same name may be for other people, so it inherits nothing."""
        return self.in_root.is_in_groups or self.collection.kind == "project"

    @property
    def id(self) -> str:
        """The key of all that we keep about it. It stays the same when the folder is moved."""
        known = identities(self.instance.data_dir)
        return known.id_of(self.root, self.layout.long_term, self.ends_with_folder)

    @property
    def data_dir(self) -> Path:
        """For what we keep about this place, where no agent can write. It may not exist yet."""
        return identities(self.instance.data_dir).folder / self.id

    @property
    def recovery_dir(self) -> Path:
        """For the records of edits in progress."""
        return self.data_dir / "recovery"

    @property
    def is_writable(self) -> bool:
        return self.collection.name in self.scope.writable

    def shown(self, relative: str) -> str:
        return self.scope.shown_path(self.collection, self.in_root, self.prefix + relative)

    def uri(self, relative: str) -> str:
        return self.scope.uri(self.collection, self.in_root, self.prefix + relative)

    def require_writable(self) -> None:
        if self.is_writable:
            return
        if self.collection.name == GLOBAL and self.scope.group:
            raise Forbidden("Not allowed here: only the main group can write global memory")
        raise Forbidden(f"Not allowed here: {self.collection.name} is read-only")

    def is_fenced_off(self, relative: str) -> bool:
        """A collection around the groups folder is no way into it, nor into a project's."""
        fence, path = self.in_root.fenced_off, self.root / relative
        if not self.in_root.is_in_groups and project_around(path, self.in_root.path):
            return True
        if fence is None or self.in_root.is_in_groups:
            return False
        path = path.resolve() if self.in_root.follow_symlinks else path
        return f"{path}/".casefold().startswith(f"{fence}/".casefold())

    def is_indexed(self, relative: str) -> bool:
        """Whether the collection's rules take in a file of this name, so that it is the place's."""
        *folders, name = relative.split("/")
        return not (
            any(map(_core.is_never_entered, folders))
            or name.startswith(".")
            or self.is_fenced_off(relative)
            or _globs(self.in_root.ignore).matches(self.prefix + relative)
            or not _globs(self.in_root.patterns).matches(self.prefix + relative)
        )

    def read(self, relative: str) -> str:
        """Empty if the file is missing, or is not for the caller's audience."""
        if self.is_fenced_off(relative):
            return ""
        try:
            text = decode(self.folder.read(relative))
        except FileNotFoundError:
            return ""
        return text if self.admits(relative, text) else ""

    def admits(self, relative: str, text: str) -> bool:
        return self.scope.audience.sees_everything or self.scope.admits(
            self.collection, self.in_root, self.prefix + relative, _core.audience_of(text)
        )

    def unasked(self) -> "Place":
        """See `Scope.unasked`."""
        return replace(self, scope=self.scope.unasked())

    def zone(self) -> tzinfo | None:
        """Its user's. None for the host's."""
        return zone_of(self.root, self.layout, self.config)

    def now(self) -> datetime:
        """On its user's clock, which may not be the host's."""
        return datetime.now(self.zone()).replace(tzinfo=None)

    def today(self) -> date:
        return self.now().date()

    def read_when_saved(self, relative: str) -> str:
        """For a command that will write: unlike `read`, it waits for an editor to finish saving."""
        return "" if self.is_fenced_off(relative) else edit.read_when_saved(self.folder, relative)

    def spelled(self, relative: str) -> str:
        """The name of an existing file that differs only in letter case, else the same."""
        folder, slash, name = relative.rpartition("/")
        names = [n for n in self.folder.files(folder) if n.casefold() == name.casefold()]
        return folder + slash + names[0] if names and name not in names else relative

    def written(self, relative: str, line: int) -> Written:
        return Written(self.uri(relative), self.shown(relative), line)

    def quote(self, relative: str, line: int, text: str, day: date | None = None) -> Line:
        named = self.uri(relative), self.shown(relative)
        return Line(text, *named, line, day.isoformat() if day else None)

    def create(self, relative: str, text: str) -> bool:
        """False if the name is taken."""
        self._allow(relative)
        return edit.create(self.folder, relative, text)

    def append(self, relative: str, text: str) -> None:
        self._allow(relative)
        edit.append(self.folder, relative, text)

    def edit(
        self,
        relative: str,
        change: Callable[[str], str],
        on_written: Callable[[], object] = lambda: None,
    ) -> bool:
        """See `files.edit.edit`. To change a fact, use `History.edit`."""
        self._allow(relative)
        return edit.edit(self.folder, relative, change, self.recovery_dir, on_written)

    def reindex(self, index: ScopedIndex, *relatives: str, wait: bool = True) -> None:
        """Make these paths searchable, or gone, whether or not file events work.

        Without `wait`, that goes on in the background, and the next search waits for it.
        """
        for scoped in index.roots_of([self.collection]):
            if scoped.root == self.in_root:
                paths = [self.prefix + "/".join(split_relative(path)) for path in relatives]
                scoped.watched.dirty.add(paths)
                if wait:
                    index.indexer.freshen([scoped.watched], prefixes=[None])
                else:
                    index.indexer.wake()

    def fresh_root(self, index: ScopedIndex) -> ScopedRoot | None:
        """Its index. None while the folder does not exist."""
        roots, _ = index.fresh_roots([self.collection])
        return next((scoped for scoped in roots if scoped.root == self.in_root), None)

    def make_project(self) -> bool:
        """Before a write, since its folder needs a marker. False if there was nothing to do."""
        project = self.scope.project
        return project is not None and project.root == self.root and project.create()

    def _allow(self, relative: str) -> None:
        self.require_writable()
        if self.is_fenced_off(relative):
            raise Forbidden(
                f"Not allowed here: {relative} leads into a group's or a project's memory"
            )
        self.make_project()


def global_places(scope: Scope, config: Config, instance: Instance) -> list[Place]:
    """The folders of the groups' shared memory. Writes go to the first."""
    found = scope.readable.get(GLOBAL)
    if found is None or found.kind != "global":
        return []
    return [Place(scope, config, instance, NANOCLAW, found, each, "", True) for each in found.roots]
