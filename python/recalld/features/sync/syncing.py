"""`recall sync`: one round for one memory, whoever asked for it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from recalld.base.errors import Conflict, InvalidRequest, RecallError, describe
from recalld.engine.access.projects import Project, list_projects, note_removal
from recalld.features.archive.conversations.store import ConversationStore
from recalld.features.archive.conversations.summarise import update_catalog
from recalld.features.changes.erase import purge_index
from recalld.features.history.erased import ErasedTexts
from recalld.features.history.eraser import Store
from recalld.features.history.recording import History
from recalld.features.places import unsettled
from recalld.features.places.conflict_copies import has_markers, original_of
from recalld.features.places.finder import Places
from recalld.features.places.place import Place
from recalld.features.places.startup_files import is_markdown
from recalld.features.sync import folding, project_folders, settings
from recalld.features.sync.exchange import TRIES, Exchange
from recalld.features.sync.git import Entry, GitFailed, Repository
from recalld.features.sync.outgoing import Outgoing, is_conversation
from recalld.features.sync.settings import Settings
from recalld.features.sync.travel import Travel, expect_erased_copies, purge_erased_copies
from recalld.protocol.sync import GetSync, Sync, Synced, SyncStates
from recalld.text.files import edit

QUIET_SECONDS = 15.0
"""In the background, a conflict copy waits this long for the other machine's records."""


def sync(places: Places, history: History, stores: Sequence[Store], request: Sync) -> Synced:
    place = memory_of(places, request.dir)
    return run_round(places, history, stores, place, request.ssh_auth_sock)


def get_states(places: Places, request: GetSync) -> SyncStates:
    return SyncStates(list(settings.states(places.registry.instance.data_dir)))


def memory_of(places: Places, directory: str | None) -> Place:
    """A project's memory is synced with the personal one that it lies in."""
    place = places.find(directory)
    if place.collection.kind == "project" and place.personal:
        place = place.personal
    place.require_writable()
    return _everywhere(places).watched_at(place.root) or place


def _everywhere(places: Places) -> Places:
    """From within one project, the others are synced too."""
    return places.with_scope(places.registry.current.owner)


def run_round(
    places: Places,
    history: History,
    stores: Sequence[Store],
    place: Place,
    ssh_auth_sock: str | None = None,
    *,
    is_unattended: bool = False,
) -> Synced:
    with settings.locked(place):
        own = settings.read(settings.file_of(place))
        done = _Round(_everywhere(places), history, stores, place, own, is_unattended)
        if own is None:
            return done.synced if is_unattended else done.run()
        own.ssh_auth_sock = ssh_auth_sock or own.ssh_auth_sock
        try:
            done.run()
        except (RecallError, OSError) as error:
            own.state.problem = describe(error)
            raise
        else:
            own.state.problem, own.state.last_synced = None, time.time()
        finally:
            settings.write(place, own)
        return done.synced


def outgoing_of(places: Places, place: Place, own: Settings | None) -> Outgoing:
    places = _everywhere(places)
    projects = {
        project_folders.prefix_of(project): None
        if project.is_private and own and own.remote and not own.private_projects
        else places.watched_at(project.root)
        for project in list_projects([place.root])
    }
    return Outgoing(place, projects, own is None or own.conversations)


@dataclass
class _Round:
    places: Places
    history: History
    stores: Sequence[Store]
    place: Place
    own: Settings | None
    is_unattended: bool
    synced: Synced = field(init=False)

    def __post_init__(self) -> None:
        self.synced = Synced(str(self.place.root), self.own.state if self.own else None)
        self._outgoing = outgoing_of(self.places, self.place, self.own)

    @property
    def _members(self) -> dict[str, Place]:
        """The memory and its projects, by the prefix of their paths."""
        every = {"": self.place, **self._outgoing.projects}
        return {prefix: place for prefix, place in every.items() if place}

    def run(self) -> Synced:
        place, own = self.place, self.own
        if not place.root.is_dir():
            raise InvalidRequest(f"No such folder: {place.root}")
        edit.finish_interrupted_edits(place.instance.data_dir)
        repository = Repository(place.root, own.ssh_auth_sock if own else None)
        if own and own.remote:
            exchange = Exchange(repository, place, own.remote, own.state, self._renewed)
            try:
                self._exchange(exchange)
            except (RecallError, OSError):
                exchange.measure()
                raise
            own.state.ahead = own.state.behind = 0
        else:
            self._settle(repository)
        members = self._members.values()
        self.synced.unsettled = sum(len(unsettled.unsettled_pairs(each)) for each in members)
        return self.synced

    def _exchange(self, exchange: Exchange) -> None:
        exchange.require_ready()
        with exchange.running():
            before = self._stored_projects()
            self._received(exchange.finish_merge())
            self._settle(exchange.repository)
            if left := exchange.repository.unmerged():
                self._require_settled(exchange, left)
            if exchange.is_merging and self.is_unattended:
                raise self._merge_under_way()
            head, theirs = exchange.commit(), exchange.fetch()
            for tries_left in reversed(range(TRIES)):
                removed = exchange.removed_there(head, theirs)
                self._note_removals(before, removed)
                has_news = self._received(exchange.merge(head, theirs))
                self._forget_removed(before, removed)
                if has_news:
                    self._settle(exchange.repository, only=self.synced.received)
                    exchange.commit()
                try:
                    self.synced.sent = exchange.push(theirs)
                except GitFailed:
                    known, head, theirs = theirs, exchange.commit(), exchange.fetch()
                    if theirs == known or not tries_left:  # Else another machine was quicker.
                        raise
                else:
                    return

    def _stored_projects(self) -> dict[Project, Place | None]:
        """The private ones too, since one may have been synced before."""
        projects, places = list_projects([self.place.root]), self._outgoing.projects
        return {
            each: places.get(project_folders.prefix_of(each)) or self.places.watched_at(each.root)
            for each in projects
        }

    def _note_removals(self, projects: dict[Project, Place | None], removed: set[str]) -> None:
        """Or this machine's transcripts would bring them back, to every machine."""
        for project, place in projects.items():
            if project.repositories and removed.issuperset(project.repositories):
                sessions = (
                    (file.session for file in ConversationStore(place).files()) if place else ()
                )
                note_removal(self.place.instance.data_dir, project, sessions)

    def _forget_removed(self, before: dict[Project, Place | None], removed: set[str]) -> None:
        """What we keep of a project goes with it, as on the machine that removed it.

        If this machine added to it meanwhile, that much stays, with a history that begins anew.
        """
        suspects = [
            p for p in before if not (p.root.exists() and removed.isdisjoint(p.repositories))
        ]
        stored = self._stored_projects() if suspects else {}
        left = {name for project in stored for name in project.repositories} - removed
        for project in suspects:
            if left.isdisjoint(project.repositories) and (place := before.pop(project)):
                self.history.erase_place(place)
                indexer = self.places.index.indexer
                indexer.manifest.keep_only({watched.key for watched in indexer.all})
                purge_index(self.places)

    def _require_settled(self, exchange: Exchange, left: dict[str, Entry | None]) -> None:
        if self.is_unattended:
            raise self._merge_under_way()
        if others := [path for path in left if not is_markdown(path)]:
            raise Conflict(f"Git left a conflict in {others[0]}; settle it, and sync again")
        exchange.repository.add(left)

    def _merge_under_way(self) -> Conflict:
        return Conflict(f"A merge has stopped in {self.place.root}; `recall sync` settles it")

    def _renewed(self) -> Outgoing:
        names = {project_folders.prefix_of(each) for each in list_projects([self.place.root])}
        if names != self._outgoing.projects.keys():
            self.places.registry.refresh(thorough=True)
            self.places = _everywhere(self.places)
        self.place = self.places.watched_at(self.place.root) or self.place
        self._outgoing = outgoing_of(self.places, self.place, self.own)
        return self._outgoing

    def _received(self, paths: list[str]) -> bool:
        for prefix, place in self._members.items():
            own = [p.removeprefix(prefix) for p in paths if self._prefix_of(p) == prefix]
            if notes := list(filter(place.is_indexed, own)):
                place.reindex(self.places.index, *notes)
            if any(is_conversation(place, path) for path in notes):
                update_catalog(ConversationStore(place))
        shown = (path for path in paths if "/." not in f"/{path}")
        self.synced.received = list(dict.fromkeys((*self.synced.received, *shown)))
        return bool(paths)

    def _prefix_of(self, path: str) -> str:
        prefix = project_folders.folder_around(path)
        return prefix if prefix in self._outgoing.projects else ""

    def _settle(self, repository: Repository, only: list[str] | None = None) -> None:
        """Records first, since they tell what the other side of a conflict removed."""
        inner = {f"{self.place.root}/{prefix}".rstrip("/") for prefix in self._outgoing.projects}
        is_ours = repository.exists and not self.place.in_root.is_in_groups
        bases = cache(lambda: repository.unmerged() if is_ours else {})
        for prefix, place in self._members.items():
            self._travel(place)
            count = len(self.synced.folded) + len(self.synced.settled)
            for relative in list(folding.notes_in(place, inner)):
                path = prefix + relative
                is_checked = (path in only) if only is not None else not self.is_unattended
                original = original_of(place, relative)
                try:
                    if original and place.is_indexed(relative):
                        if ErasedTexts(place.data_dir).holds(place.read(relative)):
                            expect_erased_copies(self.history)
                        quiet = QUIET_SECONDS * self.is_unattended
                        if folding.fold_copy(self.history, place, relative, original, quiet):
                            self.synced.folded.append(path)
                            place.reindex(self.places.index, relative, original)
                    elif is_checked and has_markers(place, relative):
                        base = (
                            repository.texts([entry])[0] if (entry := bases().get(path)) else None
                        )
                        folding.settle_markers(self.history, place, relative, base)
                        self.synced.settled.append(path)
                except (RecallError, OSError) as error:
                    if path in bases():
                        raise
                    self.synced.warnings.append(f"{path} was left as it is: {describe(error)}")
            for relative in folding.fold_archived_logs(self.history, place):
                self.synced.folded.append(prefix + relative)
                place.reindex(self.places.index, relative)
            if count < len(self.synced.folded) + len(self.synced.settled):
                self._travel(place)
            unsettled.drop_ended_pairs(place)
        purge_erased_copies(self.places, self.history)

    def _travel(self, place: Place) -> None:
        if own := self.own:
            arguments = self.places, self.history, self.stores, place
            Travel(*arguments, own.machine_id, own.remote is None).run()
