"""Undoing a change of the history. That is a change too, which can be undone in its turn."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from recalld.base.errors import Conflict, NotFound
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.features.changes.reverting import can_undo, reverted
from recalld.features.changes.timeline import as_change
from recalld.features.facts import references, renames
from recalld.features.history import changes, files, recording
from recalld.features.history.changes import Stored
from recalld.features.history.recording import History, Step
from recalld.features.places.finder import Places
from recalld.features.places.place import Place
from recalld.protocol.history import Change, UndoChange
from recalld.protocol.memory import Forgotten, UndoForget
from recalld.text.files.edit import locked
from recalld.text.files.folder import Folder


def undo_change(places: Places, history: History, request: UndoChange) -> Change:
    found = reachable(places, history, request.id)
    return as_change(*_undo(places.index, history, *found, may_repeat=False))


def reachable(places: Places, history: History, wanted: str) -> tuple[Place, str, Stored]:
    if found := _reachable(places, history, wanted):
        return found
    raise NotFound(f"No change has the id {wanted[:100]}; see `recall history`")


def undo_forget(places: Places, history: History, request: UndoForget) -> Forgotten:
    """Under one lock, so that two at once put back the latest two."""
    wanted, data_dir = request.id, places.registry.instance.data_dir
    with locked(Folder(data_dir), f"forgotten-by-{places.scope.group or ''}"):
        found = _reachable(places, history, wanted)
        if found is None or found[2].undone_by or found[2].entry.after is not None:
            under = f" under the id {wanted[:100]}" if wanted else ""
            raise NotFound(f"Nothing to undo{under}")
        place, relative, stored = _undo(places.index, history, *found, may_repeat=True)
    removal = found[2].entry.removal
    text = "\n".join(removal.lines if removal else ())
    return Forgotten(
        place.uri(relative), place.shown(relative), stored.entry.line, found[2].id, text
    )


def _reachable(
    places: Places, history: History, wanted: str | None
) -> tuple[Place, str, Stored] | None:
    """Without an id, the caller's latest `forget`. Another group's change is as good as none."""
    around = []
    with suppress(NotFound):
        around.append(places.find())  # It may have moved since the history last saw it.
        places = places.with_scope(around[0].scope)
    with history.transaction() as db:
        for place in around:
            recording.see(db, place)
        candidates: Iterable[Stored] = (
            changes.forgotten_by(db, places.scope.group)
            if wanted is None
            else sorted(changes.parts_of(db, wanted), key=lambda part: part.id != wanted)
        )
        for stored in candidates:
            if found := references.writable_at(places, (file := files.by_id(db, stored.file)).path):
                recording.see(db, found[0])
                if files.by_id(db, stored.file) == file:  # Else its folder was an earlier one.
                    return *found, stored
    return None


def _undo(
    index: ScopedIndex,
    history: History,
    place: Place,
    relative: str,
    stored: Stored,
    *,
    may_repeat: bool,
) -> tuple[Place, str, Stored]:
    """With all that the same command changed."""
    with locked(Folder(place.instance.data_dir), f"undoing-{stored.entry.part_of or stored.id}"):
        with history.transaction() as db:
            parts = changes.parts_of(db, stored.id)
            names = {file.id: name for name, file in recording.files_of(db, place).items()}
        if undoing := next(filter(None, (part.undone_by for part in parts)), None):
            raise Conflict(f"{stored.id} was undone already, by the change {undoing}")
        if not parts or not all(map(can_undo, parts)):
            raise Conflict(f"{stored.id} cannot be undone, since its text was erased")
        steps, names[stored.file] = {}, relative
        for part in reversed(parts):
            name, removal = names.get(part.file), part.entry.removal
            if name is None:
                raise Conflict(f"Nothing undone: {stored.id} changed a file outside this memory")
            if removal and removal.file:
                name = renames.current_name(index, place, name, removal.file)
            steps[part.id] = Step(name, partial(reverted, place, name, part, may_repeat))
        made = history.edit_together(place, list(steps.values()))
    return place, steps[stored.id].relative, next(e for e in made if e.entry.undoes == stored.id)
