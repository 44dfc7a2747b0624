"""Taking a project out of memory, and erasing it."""

import shutil
from contextlib import suppress
from datetime import datetime

from recalld.base.errors import NotFound
from recalld.base.instance import make_private_dir
from recalld.config.store import Table
from recalld.engine.access.collections import resolve
from recalld.engine.access.projects import (
    PROJECTS_FOLDER,
    REMOVED_FOLDER,
    checked_name,
    note_removal,
)
from recalld.engine.access.scope import Collection
from recalld.features.archive.conversations import import_cache
from recalld.features.archive.conversations.store import ConversationStore
from recalld.features.facts.replacing import says
from recalld.features.folders.collections import move_settings
from recalld.features.history import changes, database, erasing, files, recording, shared_records
from recalld.features.history.eraser import Eraser
from recalld.features.history.recording import History
from recalld.features.hooks.sent import SENT_FOLDER
from recalld.features.places.finder import Places
from recalld.features.places.identity import identities
from recalld.features.places.layouts import CLAWLIKE_FOLDER
from recalld.features.places.place import Place
from recalld.features.projects.managing import discard, named
from recalld.protocol.projects import RemovedProject, RemoveProject
from recalld.text.outline import without_stamp

_OUT_OF_REACH = "The agents' own transcripts still have it, and so may backups and synced copies."


def remove(places: Places, history: History, request: RemoveProject) -> RemovedProject:
    data_dir = places.registry.instance.data_dir
    kept, reply = data_dir / REMOVED_FOLDER, RemovedProject(request.name, None)
    try:
        project = named(places, request.name)
    except NotFound:
        if not request.erase:
            raise
        kept /= checked_name(request.name)
        if not (_erase_vanished(places, history, request.name) or kept.is_dir()):
            raise
    else:
        kept /= project.name
        owners = places.with_scope(places.registry.current.owner)
        own = [owners.of(c) for c in owners.scope.readable.values() if c.project == project.name]
        talks = (file for place in own for file in ConversationStore(place).files())
        note_removal(data_dir, project, (file.session for file in talks))
        for place in own:
            collection = place.collection
            _drop_moved_facts(history, place, everywhere=request.erase)
            is_tree = collection.root.name == CLAWLIKE_FOLDER
            if collection.kind == "project" and not request.erase:
                copy = make_private_dir(kept) / f"{datetime.now():%Y-%m-%d-%H%M%S-%f}"
                reply.kept_in = str(shutil.copytree(place.root, copy, symlinks=True))
            if collection.kind == "project" or (is_tree and request.erase):
                discard(places, history, place)
            else:  # The folder is the user's, or an agent's.
                history.erase_place(place)
                reply.out_of_reach.append(f"{place.root} is left as it is.")
            _forget_folder(places, collection)
    if request.erase:
        with suppress(FileNotFoundError):
            shutil.rmtree(kept)
        _erase_traces(places)
        reply.out_of_reach.append(_OUT_OF_REACH)
        if any((memory / ".git").exists() for memory in places.disk.memories[:1]):
            reply.out_of_reach.append("The memory is a git repository, whose commits may hold it.")
    return reply


def _erase_vanished(places: Places, history: History, name: str) -> bool:
    """The history of a project whose folder was deleted by hand, or by a sync tool."""
    roots = [memory / PROJECTS_FOLDER / name for memory in places.disk.memories]
    present = places.with_scope(places.registry.current.owner).watched()
    with history.transaction() as db:
        for place in present:  # It may only have been renamed.
            recording.see(db, place)
        gone = [root for root in files.place_roots(db) if root in roots and not root.exists()]
        for root in gone:
            files.drop_place(db, root)
    known = identities(places.registry.instance.data_dir)
    for root in gone:
        database.rebuild(history.data_dir)
        known.erase(known.id_of(root, "", ends_with_folder=False))
    return bool(gone)


def _drop_moved_facts(history: History, place: Place, *, everywhere: bool) -> None:
    """The personal history still has the text of a fact that was moved to the project."""
    if (personal := place.personal) is None:
        return
    with shared_records.locked(history.data_dir):
        with history.transaction() as db:
            theirs = changes.newest(db, recording.files_of(db, place).values())
            gained = {without_stamp(each.entry.after or "") for each in theirs}
            own = list(recording.files_of(db, personal).values())
            lost = {each.entry.before for each in changes.newest(db, own) if not each.entry.after}
            moved = [t for t in lost if t and without_stamp(t) in gained and not says(personal, t)]
            erasers = [e for t in moved for e in erasing.erase(db, own, [], Eraser(t)).erasers]
        if everywhere and erasers:
            shared_records.erase(personal, erasers, [], announce=False)


def _forget_folder(places: Places, collection: Collection) -> None:
    def change(document: Table) -> None:
        move_settings(document, collection.name, None)
        initialised = document.get("memory", {}).get("places", {})
        for path in [path for path in initialised if resolve(path) == collection.root]:
            del initialised[path]

    places.disk.visits.collections.pop(collection.name, None)
    places.registry.edit_config(change)
    places.registry.refresh(thorough=True)


def _erase_traces(places: Places) -> None:
    """Its conversations may have been in the personal memory, before there were projects."""
    with suppress(NotFound):
        personal = places.default()
        for folder in (personal.data_dir / SENT_FOLDER, personal.recovery_dir / "conversations"):
            shutil.rmtree(folder, ignore_errors=True)
        import_cache.database_in(personal.data_dir).rebuild()
    indexer, memories = places.index.indexer, places.disk.memories
    around = [w for w in indexer.all if any(m.is_relative_to(w.root.path) for m in memories)]
    indexer.purge(around)
    indexer.manifest.keep_only({watched.key for watched in indexer.all})
    indexer.manifest.drop_free_space()
