"""Checking an agent's answer to a batch, and applying it as one change or not at all."""

from collections import Counter
from collections.abc import Callable
from datetime import date, timedelta
from functools import partial
from typing import NamedTuple, TypeVar

from recalld.base.errors import Conflict, InvalidRequest, NotFound, RecallError
from recalld.features.archive.conversations import document
from recalld.features.facts import forget, inputs, references, remember, replacing, superseded
from recalld.features.history import splicing
from recalld.features.history.ages import digest_of
from recalld.features.history.changes import StoredChange
from recalld.features.history.recording import Edit, History, Step
from recalld.features.places import unsettled
from recalld.features.places.finder import Places
from recalld.features.places.place import Place
from recalld.features.places.startup_files import (
    PENDING_HEADING,
    StartupFile,
    load,
    startup_files_of,
)
from recalld.features.review import progress
from recalld.features.review.statements import day_of, startup_files
from recalld.protocol.memory import LONGEST_FACT, Applied, Operation
from recalld.text.outline import Fact, Outline, without_marker
from recalld.text.secrets.masking import mask_secrets

_Result = TypeVar("_Result")

HANDFUL = 3
"""So many facts may always go from a file; more only if they are at most a quarter of it."""

_FIELDS = {
    "add": ({"new", "source"}, {"to", "section"}),
    "replace": ({"old", "new", "source"}, {"file"}),
    "remove": ({"old"}, {"file", "source"}),
    "move": ({"old", "to"}, {"file", "section"}),
    "supersede": ({"old", "by"}, set()),
    "keep": ({"item"}, {"days"}),
}
"""Those that an operation needs, and those that it may have."""


class _Line(NamedTuple):
    file: StartupFile
    fact: Fact

    @property
    def ref(self) -> str:
        return f"{self.file.relative}:{self.fact.start + 1}"

    @property
    def lines(self) -> list[str]:
        return self.file.outline.lines[self.fact.start : self.fact.end]


def apply(places: Places, history: History, place: Place, operations: list[Operation]) -> Applied:
    place.require_writable()
    plan = _Plan(places, history, place)
    for number, operation in enumerate(operations, 1):
        plan.name = f"operation {number} ({operation.op})"
        _blaming(plan.name, partial(plan.take, operation))
    stored = history.edit_together(place, steps) if (steps := plan.steps()) else []
    change = stored[0].id if stored else None
    named = {progress.key_of(ref) for ref in plan.named}
    settled = [x for x in plan.batch if x.id in plan.kept or named.intersection(x.lines)]
    for each in (each for each in settled if each.id in plan.put_off):
        until = place.today() + timedelta(plan.put_off[each.id])
        progress.note_answer(place, progress.Answer(change, each.keys, until=until))
    settled = [each for each in settled if each.id not in plan.put_off]
    for number, relative, text in plan.added:
        for start, _ in splicing.spans_saying(load(place, relative).outline, text)[-1:]:
            plan.done[number] = f"Added at {relative}:{start + 1}: {text}"
    if settled or plan.written:
        keys = [key for each in settled for key in each.keys]
        progress.note_answer(
            place, progress.Answer(change, keys + plan.covered, place.today(), plan.written)
        )
    kept = [set(each.lines.values()) for each in settled]
    for pair in unsettled.unsettled_pairs(place):
        if {digest_of(pair.first.text), digest_of(pair.second.text)} in kept:
            unsettled.settle(place, pair)
    return Applied(change, plan.done, len(settled))


class _Plan:
    """Every line is named as it was before the first operation."""

    def __init__(self, places: Places, history: History, place: Place) -> None:
        self._places, self._place = places, place
        self.name = ""
        latest = progress.latest_batch(place, history)
        self.batch, self._shown_earlier = latest.findings, latest.earlier
        self.put_off: dict[str, int] = {}
        self.added: list[tuple[int, str, str]] = []
        """The place in `done`, the file and the text of each."""
        self.done: list[str] = []
        self.kept: set[str] = set()
        self.named: set[str] = set()
        self.written: dict[str, date] = {}
        self.covered: list[str] = []
        self._shown = {ref: digest for each in self.batch for ref, digest in each.lines.items()}
        self._startup = {file.relative: file for file in startup_files(place)}
        self._files = dict(self._startup)
        self._changes: list[tuple[int, Step]] = []
        self._additions: list[Step] = []
        self._copies: list[Step] = []
        self._taken: dict[tuple[str, int], str] = {}
        self._dropped: Counter[str] = Counter()
        self._rewritten: dict[str, str] = {}
        self._endings: list[tuple[str, _Line, _Line]] = []

    def take(self, operation: Operation) -> None:
        needed, optional = _FIELDS[operation.op]
        given = {f for f in operation.__struct_fields__[1:] if getattr(operation, f) is not None}
        if missing := needed - given:
            raise InvalidRequest(f"it needs {' and '.join(f'`{f}`' for f in sorted(missing))}")
        if extra := given - needed - optional:
            raise InvalidRequest(f"it takes no `{min(extra)}`")
        if operation.op == "keep":
            self._keep(_listed(operation.item), operation.days)
        elif operation.op == "add":
            self._add(operation)
        elif operation.op == "supersede":
            by = self._line(operation.by or "")
            for old in _listed(operation.old):
                self._supersede(self._line(old), by)
        else:
            act = {"replace": self._replace, "remove": self._remove, "move": self._move}
            if operation.op == "replace" and len(_listed(operation.old)) != 1:
                raise InvalidRequest("it takes one fact as `old`")
            for old in _listed(operation.old):
                act[operation.op](self._startup_fact(old, operation), operation)

    def steps(self) -> list[Step]:
        """A file is changed from its end up, so that the lines of the other steps stay put."""
        changes = [step for _, step in sorted(self._changes, key=lambda pair: -pair[0])]
        changed = {step.relative for step in changes}
        endings = [self._ending(*each) for each in self._endings]
        gaining = [step for step in self._additions if step.relative not in changed]
        rest = [step for step in self._additions if step.relative in changed]
        return [*gaining, *changes, *rest, *self._copies, *endings]

    def _keep(self, items: list[str], days: int | None) -> None:
        ids = {each.id for each in self.batch}
        if unknown := [item for item in items if item != "rest" and item not in ids]:
            raise NotFound(f"the latest batch has no finding {unknown[0][:20]!r}; run review again")
        chosen = ids - self.kept if "rest" in items else set(items)
        self.kept |= chosen
        self.put_off |= dict.fromkeys(chosen, days) if days else {}

    def _add(self, operation: Operation) -> None:
        text, source = self._new_text(operation)
        section, place = _section(operation), self._place
        if operation.to is None:
            files = startup_files_of(place)
            relative = remember.choose_file(self._places.index, place, text, files, section)[0]
        else:
            relative = self._target(operation.to)
        self._plan_addition(
            relative, partial(_with_fact, place, relative, text, section), source.ref
        )
        self.added.append((len(self.done), relative, text))
        self.done.append(f"Added to {relative}: {text}")

    def _replace(self, old: _Line, operation: Operation) -> None:
        text, source = self._new_text(operation)
        place, relative = self._place, old.file.relative

        def change(outline: Outline, span: splicing.Span) -> Edit:
            lines = splicing.reworded(outline, *span, text)
            return replacing.swapped(place, relative, outline, span, lines)

        if text != old.fact.text:
            self._plan_change(old, change, source.ref)
            self._rewritten[old.ref] = text
            self._copies += superseded.after_replacing(
                self._places.index, place, old.fact.text, text
            )
            self.done.append(f"Replaced {old.ref}: {text}")

    def _remove(self, old: _Line, operation: Operation) -> None:
        relative, count = old.file.relative, len(old.file.facts)
        source = self._line(operation.source).ref if operation.source else None
        self._dropped[relative] += 1
        if self._dropped[relative] > max(HANDFUL, count // 4):
            raise InvalidRequest(
                f"the list would drop more than a quarter of the {count} facts of {relative}; "
                "remove the rest in later lists, or `move` them to a note"
            )
        self._plan_change(old, partial(forget.removing, self._place, relative), source)
        self._rewritten[old.ref] = ""
        self.done.append(f"Removed {old.ref}: {old.fact.text}")

    def _move(self, old: _Line, operation: Operation) -> None:
        outline, section = old.file.outline, _section(operation)
        relative = self._target(operation.to or "")
        heading = next((each for each in outline.headings if each.start == old.fact.start), None)
        if relative == old.file.relative and (heading or section is None):
            raise InvalidRequest(f"{old.ref} is in {relative} already")
        if heading:
            if heading.title == PENDING_HEADING:
                raise InvalidRequest("waiting lessons stay where they are")
            end = outline.end_of(heading)
            while not outline.lines[end - 1].strip():
                end -= 1
            old = old._replace(fact=old.fact._replace(end=end))
            self._plan_addition(relative, partial(_with_section, old.lines), None)
        else:
            adding = partial(_with_fact, self._place, relative, old.fact.text, section)
            self._plan_addition(relative, adding, None)
        self._plan_change(old, partial(forget.removing, self._place, old.file.relative), None)
        self.done.append(f"Moved {old.ref} to {relative}")

    def _supersede(self, old: _Line, by: _Line) -> None:
        if old.file.relative in self._startup:
            raise InvalidRequest(f"{old.ref} is a startup fact; use `replace` or `remove`")
        if superseded.key_of(old.fact.text) == superseded.key_of(by.fact.text):
            raise InvalidRequest(f"{old.ref} and {by.ref} say the same")
        said, ended = (day_of(each.file, each.fact.start) for each in (old, by))
        if said and ended and ended < said and by.file.relative not in self._startup:
            raise InvalidRequest(f"{by.ref} is from {ended}, before {old.ref}")
        self._endings.append((self.name, old, by))
        self.done.append(f"Superseded {old.ref} by {by.ref}")

    def _ending(self, name: str, old: _Line, by: _Line) -> Step:
        """If the list also rewrites the startup fact `by`, its new text is meant."""
        new = self._rewritten.get(by.ref, by.fact.text)
        if not new:
            raise InvalidRequest(f"Nothing was changed; {name}: the list removes {by.ref}")
        said = day_of(old.file, old.fact.start)
        ended = None if by.file.relative in self._startup else day_of(by.file, by.fact.start)
        ended = ended or self._place.today()
        step = superseded.recording(self._place, old.fact.text, said or ended, new, ended)
        return step._replace(change=partial(_blaming, name, step.change))

    def _new_text(self, operation: Operation) -> tuple[str, _Line]:
        text = inputs.checked_text(operation.new or "", "fact", LONGEST_FACT).strip()
        text = mask_secrets(without_marker(text) if text.startswith(("- ", "* ")) else text)
        source = self._line(operation.source or "")
        digest = digest_of(text)
        if source.file.relative not in self._startup:
            # That day's other lines led up to it, unless more of them may yet come.
            today = self._place.today()
            day = day_of(source.file, source.fact.start) or today
            self.written[digest] = day + timedelta(1) if day < today else today
        # The agent wrote it with these lines before it, so they are no news to it.
        beside = {
            d
            for x in self.batch
            if progress.key_of(source.ref) in x.lines
            for d in x.lines.values()
        }
        self.covered += [progress.key_of(digest, d) for d in {*beside, digest_of(source.fact.text)}]
        return text, source

    def _plan_addition(
        self, relative: str, change: Callable[[str], str | Edit], source: str | None
    ) -> None:
        self._additions.append(Step(relative, partial(_blaming, self.name, change), source))

    def _plan_change(
        self, old: _Line, change: Callable[[Outline, splicing.Span], Edit], source: str | None
    ) -> None:
        for number in range(old.fact.start, old.fact.end):
            if earlier := self._taken.get((old.file.relative, number)):
                raise InvalidRequest(f"{earlier} changes {old.file.relative}:{number + 1} already")
            self._taken[old.file.relative, number] = self.name

        def at_its_lines(text: str) -> Edit:
            outline, size = Outline(text), len(old.lines)
            starts = [
                n for n in range(len(outline.lines)) if outline.lines[n : n + size] == old.lines
            ]
            if old.fact.start not in starts and len(starts) != 1:
                raise Conflict(f"{old.ref} has changed; run review again")
            start = old.fact.start if old.fact.start in starts else starts[0]
            return change(outline, (start, start + size))

        step = Step(old.file.relative, partial(_blaming, self.name, at_its_lines), source)
        self._changes.append((old.fact.start, step))

    def _startup_fact(self, old: str, operation: Operation) -> _Line:
        """By its line only if a batch showed it, since nothing else proves what was meant."""
        name, lines = references.split_lines(old)
        if lines is not None and name.lower().endswith((".md", ".markdown")) and not operation.file:
            line = self._line(old, may_be_heading=operation.op == "move")
            if line.file.relative not in self._startup:
                raise InvalidRequest(f"{line.ref} is no startup fact; use `supersede` for a log")
            key = progress.key_of(line.ref)
            is_as_before = self._shown_earlier.get(key) == digest_of(line.fact.text)
            if key not in self._shown and not is_as_before:
                raise InvalidRequest(
                    f"{line.ref} was not in the batch; give its whole text as `old`"
                )
            return line
        files = [self._file(operation.file)] if operation.file else self._startup.values()
        found = [
            _Line(file, fact)
            for file in files
            for start, end in splicing.spans_saying(file.outline, old)
            for fact in file.facts
            if fact[:2] == (start, end) and file.relative in self._startup
        ]
        if not found:
            raise Conflict(f"no startup fact says {old[:300]!r}")
        if len(found) > 1:
            refs = ", ".join(each.ref for each in found[:10])
            raise Conflict(f"that is in {refs}; name one by its line, or its file as `file`")
        self.named.add(found[0].ref)
        return found[0]

    def _line(self, ref: str, *, may_be_heading: bool = False) -> _Line:
        name, lines = references.split_lines(ref)
        if lines is None:
            raise InvalidRequest(f"{ref[:200]!r} names no line; write FILE:LINE")
        file = self._file(name)
        outline, start = file.outline, lines.start
        headings = (Fact(h.start, h.body, outline.lines[h.start]) for h in outline.headings)
        facts = (*outline.facts, *(headings if may_be_heading else ()))
        fact = next((each for each in facts if each.start <= start < each.end), None)
        shown = self._shown.get(progress.key_of(f"{file.relative}:{start + 1}"))
        if shown and (fact is None or digest_of(fact.text) != shown):
            raise Conflict(f"{file.relative}:{start + 1} has changed; run review again")
        if fact is None:
            raise NotFound(f"nothing is stated at {file.relative}:{start + 1}")
        self.named.add((line := _Line(file, fact)).ref)
        return line

    def _file(self, name: str) -> StartupFile:
        relative, place = self._within(name), self._place
        if not place.folder.stat(relative):  # A compact hit begins with its collection.
            relative = self._within(name.removeprefix(place.uri("").removeprefix("qmd://")))
        if relative not in self._files:
            self._files[relative] = load(self._place, relative)
        if not self._files[relative].outline.lines or relative == superseded.FILE:
            raise NotFound(f"this memory has no note {name[:200]}")
        return self._files[relative]

    def _target(self, name: str) -> str:
        relative = self._within(name)
        file = load(self._place, relative)
        is_log = day_of(file, len(file.outline.lines) - 1) and relative not in self._startup
        is_ours = relative in (superseded.FILE, self._place.layout.log)
        if is_log or is_ours or document.parse_head(file.outline.text):
            raise InvalidRequest(f"{relative} is a log, and a review does not rewrite those")
        return relative

    def _within(self, name: str) -> str:
        """As a batch, a hit or the disk spells it."""
        place = self._place
        if name in self._files:
            return name
        name = name.removeprefix(place.uri(""))
        other, relative = inputs.target_file(self._places, place, name)
        if other.root != place.root:
            raise InvalidRequest(f"{name[:200]} is outside this memory")
        return relative


def _blaming(name: str, act: Callable[..., _Result], *arguments: object) -> _Result:
    try:
        return act(*arguments)
    except RecallError as error:
        raise type(error)(f"Nothing was changed; {name}: {error}") from None
    except OSError as error:
        raise InvalidRequest(f"Nothing was changed; {name}: {error.strerror}") from None


def _listed(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else value or []


def _section(operation: Operation) -> str | None:
    return None if operation.section is None else inputs.checked_section(operation.section)


def _with_fact(place: Place, relative: str, fact: str, section: str | None, text: str) -> str:
    return remember.with_fact(place, relative, fact, section, text)[0]


def _with_section(lines: list[str], text: str) -> Edit:
    outline = Outline(text)
    new, line = outline.with_lines(len(outline.lines), lines)
    return Edit(
        new,
        StoredChange(None, splicing.text_of(Outline(new), line - 1, line - 1 + len(lines)), line),
    )
