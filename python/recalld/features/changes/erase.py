"""`forget --erase`: removing a text from a file, and from all that recalld wrote.

It finds first, and changes nothing unless the text is somewhere. Each step can be repeated, so
after a crash the same command finishes the work. The answer comes from looking again.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import NamedTuple

from recalld.base import _core
from recalld.base.errors import Conflict, InvalidRequest, RecallError, Unavailable, describe
from recalld.engine.access.scope import Right, Scope
from recalld.features.changes import mentions, own_files
from recalld.features.changes.mentions import Note
from recalld.features.changes.timeline import known_file
from recalld.features.changes.undo import reachable
from recalld.features.facts import forget, references, settlements
from recalld.features.history import (
    changes,
    database,
    erased,
    erasing,
    files,
    recording,
    shared_records,
    splicing,
)
from recalld.features.history.eraser import Eraser, Kept, Store
from recalld.features.history.files import File
from recalld.features.history.recording import History
from recalld.features.places.conflict_copies import copies_of
from recalld.features.places.finder import Places
from recalld.features.places.identity import identities
from recalld.features.places.place import Place
from recalld.protocol.history import EraseChange
from recalld.protocol.memory import Erasure, Forget, Forgotten, RareWord
from recalld.text.files.edit import finish_interrupted_edits
from recalld.text.outline import Outline, comparable

SHORTEST_PART = 4
"""Characters, of a text that is no whole line of the file. A shorter one could match anywhere."""


class _Reach(NamedTuple):
    """What a caller may erase from. For the owner: every project, and folders that are gone."""

    places: Places
    history: History
    stores: Sequence[Store]
    kept: list[Kept]
    scope: Scope
    """The caller's own. Of a project outside it, no text is told and no note is changed."""
    announces: bool = True
    """Other machines hear of it even if no record of theirs holds the text."""

    def shows(self, place: Place) -> bool:
        return place.collection.name in self.scope.readable

    def notes_holding(self, eraser: Eraser) -> list[Note]:
        return [n for n in mentions.notes_holding(self.places, eraser) if self.shows(n.place)]

    @property
    def is_owner(self) -> bool:
        return _is_owner(self.places)


def forget_or_erase(
    places: Places, history: History, stores: Sequence[Store], request: Forget
) -> Forgotten:
    if not request.erase:
        if request.everywhere:
            raise InvalidRequest("--everywhere cannot be undone, so it needs --erase")
        return forget.forget(places, history, request)
    text = forget.text_to_forget(request)
    if not comparable(text):
        raise InvalidRequest(f"Nothing erased: {text!r} has no words")
    if request.everywhere:
        return _erase_everywhere(places, history, stores, request, text)
    name, within = references.split_lines(request.ref)
    place, relative = known_file(places, history, request.dir, name) or references.locate(
        places, request.dir, name
    )
    place.require_writable()
    reply = Forgotten(place.uri(relative), place.shown(relative), 0, "", text)
    reach = _reach(places, history, stores, place)
    if within is not None or _has_own_line(Note(place, relative), text):
        reply = forget.remove(history, place, relative, text, within)
        places.keep(place)
    else:
        _require_telling(text)
        _require_found(reach, Eraser(text), reply.path)
    return _finish(reach, place, reply, text)


def erase_change(
    places: Places, history: History, stores: Sequence[Store], request: EraseChange
) -> Forgotten:
    """No note is changed. While the file has the text, only this one record of it goes."""
    place, relative, stored = reachable(places, history, request.id)
    if stored.entry.before != request.text:
        raise Conflict("Nothing erased: that change no longer holds this text")
    reply = Forgotten(place.uri(relative), place.shown(relative), 0, "", request.text)
    reach, eraser = _reach(places, history, stores, place), Eraser(request.text)
    reply.copies = mentions.lines_holding([Note(place, relative)], eraser)
    if not reply.copies:
        return _finish(reach, place, reply, request.text, with_earlier=False)
    with shared_records.locked(history.data_dir):
        with history.transaction() as db:
            for each in filter(None, [changes.by_id(db, request.id)]):
                changes.remove(db, each)
        shared_records.erase(place, [], [request.id], announce=False)
    database.rebuild(history.data_dir)
    reply.erased = Erasure(1, [], [])
    return reply


def erase_kept(
    places: Places, history: History, stores: Sequence[Store], place: Place, text: str
) -> Forgotten:
    """What another machine erased, from all that recalld wrote here. No note is changed."""
    reply = Forgotten(place.uri(""), place.shown(""), 0, "", text)
    reach = _reach(places, history, stores, place)._replace(announces=False)
    return _finish(reach, place, reply, text, with_earlier=False)


def _erase_everywhere(
    places: Places, history: History, stores: Sequence[Store], request: Forget, text: str
) -> Forgotten:
    _require_telling(text)
    place, eraser = places.find(request.dir), Eraser(text)
    reach = _reach(places, history, stores, place)
    notes = [n for n in reach.notes_holding(eraser) if n.place.is_writable]
    if not notes:
        _require_found(reach, eraser, "any file that you may write")
    changed = []
    for note in notes:
        if not note.is_conversation and mentions.lines_holding([note], eraser):
            history.edit(*note, eraser.cleaned_text)
            changed.append(note.place.shown(note.relative))
    reply = _finish(reach, place, Forgotten(place.uri(""), place.shown(""), 0, "", text), text)
    assert reply.erased
    reply.erased.files = list(dict.fromkeys([*changed, *reply.erased.files]))
    return reply


def _has_own_line(note: Note, text: str) -> bool:
    """Whether the file has it outside what recalld wrote there, which the stores clean."""
    lines, eraser = note.own_lines(note.place.read_when_saved(note.relative)), Eraser(text)
    if splicing.spans_saying(Outline("\n".join(lines)), text):
        return True
    if eraser.pattern.search("\n".join(lines)) and eraser.cleaned_lines(lines) != lines:
        command = settlements.erasing_everywhere(note.place, text)
        raise Conflict(
            f"Nothing erased: in {note.place.shown(note.relative)} that is only a part of a line."
            f" Give its whole text, or take the part out of every file with:\n  {command}"
        )
    return False


def _require_telling(text: str) -> None:
    if len(comparable(text)) < SHORTEST_PART or not _core.terms(text):
        raise InvalidRequest(f"Nothing erased: {text!r} is too short or too common to look for")


def _require_found(reach: _Reach, eraser: Eraser, looked_in: str) -> None:
    if next(_holders(reach, eraser), None) is None:
        copies = mentions.lines_holding(reach.notes_holding(eraser), eraser)
        where = "".join(f"\n  It is in {each.path}:{each.line}" for each in copies)
        raise Conflict(f"Nothing to erase: neither {looked_in} nor the history says that{where}")


def _reach(places: Places, history: History, stores: Sequence[Store], place: Place) -> _Reach:
    scope = place.scope
    places = places.with_scope((scope.audience.chat is None and scope.whole) or scope)
    with history.transaction() as db:
        known = filter(None, map(places.watched_at, files.place_roots(db)))
    every = *known, *places.watched(), *places.shared_by_groups(), place
    kept = {each.data_dir: each for each in every if each.is_writable}
    for each in kept.values():
        history.catch_up(each)
    folders = identities(history.data_dir).folder.glob("*") if _is_owner(places) else ()
    both = [Kept(folder, kept.get(folder)) for folder in sorted({*kept, *folders})]
    return _Reach(places, history, [*stores, own_files], both, scope)


def _is_owner(places: Places) -> bool:
    everything = places.registry.current.collections.keys()
    scope = places.scope
    return not scope.group and scope.audience.chat is None and scope.writable >= everything


def _holders(reach: _Reach, eraser: Eraser) -> Iterator[str]:
    """What holds the text, of all that recalld wrote."""
    with reach.history.transaction() as db:
        own, former = _files_in_reach(db, reach)
        is_held = erasing.holds(db, own, former, eraser)
    yield from ["the history"] * is_held
    for kept in reach.kept:
        if kept.place and shared_records.holds(kept.place, eraser):
            yield kept.place.shown(shared_records.FOLDER)
        for store in reach.stores:
            yield from store.find(kept, eraser)
    if reach.is_owner:
        logs = own_files.logs_holding(reach.places.registry.instance, eraser)
        yield from (file.name for file in logs)


def _finish(
    reach: _Reach, place: Place, reply: Forgotten, text: str, *, with_earlier: bool = True
) -> Forgotten:
    places, instance = reach.places, reach.places.registry.instance
    finish_interrupted_edits(instance.data_dir)  # Their records hold whole files.
    words = mentions.words_in(places, text)
    passwords = [word for word in words.passwords if comparable(word) != comparable(text)]
    eraser = Eraser(text, passwords, words.unused)
    folders = [instance.data_dir] if reach.is_owner else [each.data_dir for each in reach.kept]
    for folder in folders:
        erased.keep_out(folder, eraser)
    cleaned, faults = _erase_from_stores(reach, eraser)
    done = _erase_from_history(reach, place, eraser, with_earlier)
    for folder, earlier in product(folders, done.erasers[1:]):
        erased.keep_out(folder, earlier, erased.EARLIER)
    for file in own_files.logs_holding(instance, eraser) if reach.is_owner else ():
        own_files.blank_out(file, eraser)
    purge_index(places)

    if left := faults or list(_holders(reach, eraser)):
        raise Unavailable(f"It is not all erased; run this again. Left: {'; '.join(left[:10])}")
    notes = reach.notes_holding(whole := Eraser(text))
    reply.copies = mentions.lines_holding(notes, whole)
    reply.erased = Erasure(done.changes, done.earlier_wordings, [], cleaned, passwords)
    for word, holding in ({text: notes} | words.rare).items():
        lines = mentions.lines_holding((n for n in holding if reach.shows(n.place)), Eraser(word))
        if lines := [each for each in lines if word == text or each not in reply.copies]:
            command = settlements.erasing_everywhere(place, word)
            reply.erased.still_held.append(RareWord(word, lines, command))
    reply.erased.out_of_reach = list(_out_of_reach(reach, place, notes, eraser))
    return reply


def _erase_from_stores(reach: _Reach, eraser: Eraser) -> tuple[list[str], list[str]]:
    """The files that changed, and the faults. One store's fault does not stop the others."""
    cleaned: list[str] = []
    faults = []
    for kept in reach.kept:
        for store in reach.stores:
            try:
                changed = store.erase(kept, eraser)
            except (RecallError, OSError) as error:
                place = kept.place
                where = f"in {place.shown('')}, " if place and reach.shows(place) else ""
                faults.append(where + describe(error, reach.places.scope.host_paths))
                continue
            if (place := kept.place) and changed:
                place.reindex(reach.places.index, *changed)
                shown = (place.shown(name) for name in changed if place.folder.stat(name))
                cleaned += shown if reach.shows(place) else ()
    return list(dict.fromkeys(cleaned)), list(dict.fromkeys(faults))


def _erase_from_history(
    reach: _Reach, named: Place, eraser: Eraser, with_earlier: bool
) -> erasing.Erased:
    history, known = reach.history, [kept.place for kept in reach.kept if kept.place]
    with shared_records.locked(history.data_dir):
        for place in known:
            history.catch_up(place)
        with history.transaction() as db:
            own, former = _files_in_reach(db, reach)
            in_conflict = {
                file.id
                for place in known
                for name, file in recording.files_of(db, place).items()
                if file.has_versions and copies_of(place, name)
            }
            done = erasing.erase(
                db, own, former, eraser, with_earlier=with_earlier, in_conflict=in_conflict
            )
        for place in known:
            is_announced = reach.announces and place.root == named.root
            shared_records.erase(place, done.erasers, [], announce=is_announced)
    database.rebuild(history.data_dir)
    return done


def _files_in_reach(db: sqlite3.Connection, reach: _Reach) -> tuple[list[File], list[File]]:
    """Those that are in sight, and those of folders that are gone."""
    for place in filter(None, (kept.place for kept in reach.kept)):
        recording.see(db, place)
    own, former = [], []
    for file in files.every(db):
        if (found := references.writable_at(reach.places, file.path)) and found[0].root.is_dir():
            own.append(file)
        elif found or reach.is_owner:
            former.append(file)
    return own, former


def purge_index(places: Places) -> None:
    """Also of collections that overlap the caller's, which hold the same files."""
    index, scope = places.index, places.scope
    roots = [s.path for name in scope.writable for s in scope.collection(name).roots]
    watched = [
        each
        for each in index.indexer.all
        if any(r.is_relative_to(each.root.path) or each.root.path.is_relative_to(r) for r in roots)
    ]
    index.indexer.purge(watched)
    index.indexer.manifest.drop_free_space()


def _out_of_reach(reach: _Reach, place: Place, notes: list[Note], eraser: Eraser) -> Iterator[str]:
    for each, relative in notes:
        if eraser.marked(relative) != relative:
            yield f"The name of {each.shown(relative)} has it; rename that file."
    others = reach.scope.on_request.keys() - reach.scope.readable.keys()
    elsewhere = mentions.notes_holding(reach.places, eraser) if others else ()
    if any(note.place.collection.name in others for note in elsewhere):
        yield "Another project's notes have it too; run this again outside any project."
    if Right.ADMIN in reach.places.scope.rights:
        yield from own_files.still_holding(place.instance, eraser)
    with suppress(OSError):
        if any((folder / ".git").exists() for folder in (place.root, *place.root.parents)):
            yield "The folder is in a git repository, whose commits may hold it."
    yield "An agent's own transcripts, such as those in ~/.claude/projects, may hold it."
    yield "So may backups, synced copies and the disk's free space. If it was a secret, change it."
