"""Folding conflict copies and conflict markers into their files.

A sync tool keeps no base, so it is taken from the history: the version that the other machine most
likely knew, put right by the changes that commands recorded. In doubt, a fact stays.
"""

import os
import posixpath
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import date
from itertools import islice
from typing import Literal

from recalld.base import _core
from recalld.base.splice import Original
from recalld.features.archive.cold_tier.logs import dated_files, day_of, log_folders
from recalld.features.facts import superseded
from recalld.features.history import ages, changes, files, recording, shared_records
from recalld.features.history.erased import EARLIER, ErasedTexts
from recalld.features.history.recording import History
from recalld.features.places.place import Place
from recalld.features.places.startup_files import is_markdown
from recalld.features.places.unsettled import note_pairs
from recalld.features.sync.merge import Merged, marked_sides, merge
from recalld.features.sync.outgoing import is_conversation
from recalld.features.sync.project_folders import is_derived
from recalld.text.files import edit
from recalld.text.outline import Fact, Outline

MOST_VERSIONS = 300
_ARRIVAL_SECONDS = 0.5

Recorded = dict[str, Literal["added", "removed", "back", "seen"]]
"""What last happened to each text. An edit that is not shared yet may be a tool's: what it added
is `seen`, or `back` if that was removed before."""


def notes_in(place: Place, others: set[str]) -> Iterator[str]:
    """`others` are the folders of other places within this one."""
    for folder, inner, names in os.walk(place.root):
        inner[:] = (
            n for n in inner if not (_core.is_never_entered(n) or f"{folder}/{n}" in others)
        )
        prefix = f"{folder}/".removeprefix(f"{place.root}/")
        yield from (prefix + name for name in sorted(names) if is_markdown(name))


def fold_copy(history: History, place: Place, copy: str, original: str, quiet: float) -> bool:
    """False while it has been here for less than `quiet` seconds, or if it changed meanwhile."""
    folder, found = place.folder, place.folder.stat(copy)
    if not found or time.time() - found.st_ctime < quiet or is_derived(original):
        return False
    if not folder.stat(original):  # The other machine deleted it, or archived it.
        archived = f"{place.layout.archive}/{posixpath.basename(original)}"
        if not (day_of(posixpath.basename(original)) and folder.stat(archived)):
            edit.move(folder, copy, original)
            return True
        return _fold_file(history, place, copy, archived, original)
    return _fold_file(history, place, copy, original, original)


def fold_archived_logs(history: History, place: Place) -> Iterator[str]:
    """Files of one day that share entries, as when one machine archived what another changed.

    Text goes only towards the archive's first name, so that two machines never remove both.
    """
    folder, layout = place.folder, place.layout
    archived: dict[date, list[str]] = defaultdict(list)
    cold = dated_files(folder, layout.archive)
    hot = dated_files(folder, *log_folders(layout)) if cold else []
    for is_hot, logs in ((False, cold), (True, hot)):
        for day, path in logs:
            twins = (t for t in archived[day] if _is_version_of(history, place, path, t, is_hot))
            if (twin := next(twins, None)) and _fold_file(history, place, path, twin, path):
                yield path
            elif not is_hot:
                archived[day].append(path)


def _is_version_of(history: History, place: Place, path: str, twin: str, is_hot: bool) -> bool:
    outlines = [Outline(place.read(each)) for each in (path, twin)]
    own, other = ({fact.text for fact in each.facts} for each in outlines)
    if not own & other or outlines[0].fields != outlines[1].fields:  # They say who may read it.
        return False
    if not is_hot or not has_arrived(place.folder.stat(path)):
        return True
    # If it has nothing new, it may be a move that is half done, and the tool will delete either.
    gone = {text for text, last in _recorded(history, place, path).items() if last == "removed"}
    return bool(own - other - gone or other & gone - own)


def has_arrived(stat: os.stat_result | None) -> bool:
    """A tool gives a file the time of the other machine's save."""
    return stat is not None and stat.st_ctime - stat.st_mtime > _ARRIVAL_SECONDS


def settle_markers(history: History, place: Place, relative: str, base: str | None) -> None:
    """`base` is git's, if its merge has only just stopped."""
    versions, recorded = _versions(history, place, relative), _recorded(history, place, relative)

    def settled(text: str) -> Merged:
        shown, ours, theirs = marked_sides(text) or (text, text, text)
        if base is not None or all(each.base != each.middle for each in Outline(text).conflicts):
            return merge(shown if base is None else base, ours, theirs)
        return _merged_by_history(place, relative, ours, theirs, versions, recorded)

    _write(history, place, relative, settled)


def _fold_file(history: History, place: Place, copy: str, target: str, known_as: str) -> bool:
    edit.read_when_saved(place.folder, copy)
    data = place.folder.read(copy)
    other = Original(data, copy).text
    versions, recorded = _versions(history, place, target), _recorded(history, place, known_as)
    _write(
        history,
        place,
        target,
        lambda t: _merged_by_history(place, target, t, other, versions, recorded),
    )
    return edit.remove(place.folder, copy, data)


def _write(history: History, place: Place, relative: str, change: Callable[[str], Merged]) -> None:
    def changed(text: str) -> str:
        merged = change(text)
        note_pairs(place.folder, relative, merged.pairs)
        return merged.text

    if is_conversation(place, relative):
        place.edit(relative, lambda text: change(text).text)
        return
    whole = replace(history, author=changes.SYNC_AUTHOR).as_one_change()
    made = whole.edit(place, relative, changed)
    with history.transaction() as db:  # A fact that was only set aside is as old as it was.
        for stored in (each for each in made if each.entry.after):
            file, text = files.by_id(db, stored.file), stored.entry.after or ""
            earlier = changes.newest(db, [file], terms=_core.terms(text))
            times = (each.time for each in earlier if each.entry.after == text)
            if file.has_versions:
                ages.note(db, file, {ages.digest_of(text): min(times, default=stored.time)})


def _merged_by_history(
    place: Place, relative: str, one: str, other: str, versions: list[str], recorded: Recorded
) -> Merged:
    traces = ErasedTexts(place.data_dir)
    # A line of the user's goes only if it says nothing else. Ours just quote.
    is_erased = traces.holds if relative == superseded.FILE else traces.is_whole
    unsure = (t for t in _facts(one) | _facts(other) if recorded.get(t, "seen") == "seen")
    earlier, today = ErasedTexts(place.data_dir, EARLIER), str(date.today())
    # What an edit added may have been typed anew.
    erased = {
        t for t in unsure if is_erased(t) or earlier.is_whole(t, today if t in recorded else "")
    }
    # An erasure changed the versions, and this machine's side must still be found among them.
    texts = [_without(text, erased) if erased else text for text in (one, other, *versions)]
    base, own = _likely_base(texts[0], texts[1], texts[2:])
    disputed, held_here = _facts(one) ^ _facts(other), _facts(own)
    last = {t: "removed" if t in erased else recorded.get(t) for t in disputed}
    gone = {
        t for t in disputed if last[t] == "removed" or (last[t] == "back" and t not in held_here)
    }
    is_told = len(shared_records.machines_in(place)) > 1  # Whoever removed a fact has said so.
    kept = {text for text in disputed if is_told and last[text] in ("added", "seen")}
    merged = merge(_without(base, gone | kept), _without(one, gone), _without(other, gone))
    return merged._replace(text=_without_doubles(merged.text, one, other)) if versions else merged


def _without_doubles(text: str, one: str, other: str) -> str:
    """With too early a base, a fact that one side moved looks like a new one in each section."""
    counts = (Counter(fact.text for fact in Outline(side).facts) for side in (one, other))
    once = set.intersection(*({t for t, count in each.items() if count == 1} for each in counts))
    outline, seen = Outline(text), set()
    doubles = []
    for fact in (each for each in outline.facts if each.text in once):
        doubles += [fact] * (fact.text in seen)
        seen.add(fact.text)
    return _without_lines(outline, doubles)


def _likely_base(own: str, foreign: str, versions: list[str]) -> tuple[str, str]:
    """Of the versions up to this machine's side, the nearest to the other; and that side."""
    candidates = [*((text, _lines(text)) for text in versions), ("", set[str]())]
    ours, theirs, lines = _lines(own), _lines(foreign), [held for _, held in candidates]
    start = lines.index(theirs, 1) if theirs in lines[1:-1] else 0
    if start or len(lines[0] ^ theirs) < len(lines[0] ^ ours):  # A tool put ours into the copy.
        own, ours, theirs = foreign, theirs, ours
    either, disputed = ours | theirs, ours ^ theirs
    nearest = min(reversed(lines[start:]), key=lambda held: len((held & either) ^ theirs))
    # A later one that says the same of the disputed lines may hold a fact that both replaced.
    return next(t for t, held in candidates[start:] if held & disputed == nearest & disputed), own


def _versions(history: History, place: Place, relative: str) -> list[str]:
    """The newest first."""
    history.catch_up_file(place, relative, wait=True)
    with history.transaction() as db:
        file = recording.files_of(db, place).get(relative)
        texts = files.texts_of(db, file) if file and file.has_versions else ()
        return [text for text in islice(texts, MOST_VERSIONS) if "\n>>>>>>> " not in text]


def _recorded(history: History, place: Place, relative: str) -> Recorded:
    shared = {line.record.id for line in shared_records.read(place)}
    with history.transaction() as db:
        file = recording.files_of(db, place).get(relative)
        every = list(changes.newest(db, [file] if file else []))
    found: Recorded = {}
    for stored in reversed(every):
        before, after = stored.entry.before or "", stored.entry.after or ""
        if stored.entry.is_folded:
            continue
        # What a tool overwrote looks like an edit by hand, so an edit is sure only once shared.
        if not stored.entry.is_seen or stored.id in shared:
            found |= {before: "removed", after: "added"}
        elif found.get(after) == "removed":
            found[after] = "back"
        else:
            found.setdefault(after, "seen")
    return found


def _facts(text: str) -> set[str]:
    return {fact.text for fact in Outline(text).facts}


def _lines(text: str) -> set[str]:
    return set(filter(None, map(str.strip, text.split("\n"))))


def _without(text: str, facts: set[str]) -> str:
    outline = Outline(text)
    return _without_lines(outline, [fact for fact in outline.facts if fact.text in facts])


def _without_lines(outline: Outline, facts: list[Fact]) -> str:
    gone = {number for fact in facts for number in range(fact.start, fact.end)}
    kept = (line for number, line in enumerate(outline.lines) if number not in gone)
    return "".join(f"{line}\n" for line in kept) if gone else outline.text
