"""A `setup` target says what should be so; the plan shows, makes and undoes the changes.

Nothing is written until the whole plan stands, so a file that cannot be read changes nothing.
"""

import copy
import difflib
import json
import os
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from recalld.base.atomic import write_atomically
from recalld.base.decoding import decode, detect_encoding
from recalld.base.errors import Conflict, InvalidRequest, Unavailable
from recalld.base.instance import Instance
from recalld.frontends.integrations.setup.files import FileContent, Receipt, Receipts, SettingsPath
from recalld.frontends.terminal.command import Invocation

LARGEST_SETTINGS = 32 << 20

Settings = dict[str, Any]


class Step(NamedTuple):
    summary: str
    make: Callable[[], object]


class _Change(NamedTuple):
    summary: str
    detail: list[str]
    make: Callable[[], object]


def client_path() -> Path:
    """The installed `recall`, for files that are read without the user's PATH."""
    beside = Path(sys.argv[0]).absolute().with_name("recall")
    found = beside if beside.is_file() else shutil.which("recall")
    if found is None:
        raise Unavailable("Cannot find `recall` beside `recalld` or on PATH; reinstall recalld")
    return Path(found).absolute()


def index_flags(instance: Instance) -> list[str]:
    """What a generated command line needs to reach this instance."""
    return [] if instance.is_default else ["--index", instance.name]


def receipts_of(instance: Instance, target: str) -> Receipts:
    return Receipts(instance.data_dir / "setup" / target)


def xdg_folder(variable: str, below_home: str) -> Path:
    configured = Path(os.environ.get(variable, ""))
    return configured if configured.is_absolute() else Path.home() / below_home


class Plan:
    """Each method is called the same way with and without `--undo`.

    `within` names a folder below which an agent can write: no link there is followed.
    """

    def __init__(
        self, ctx: Invocation, planned: dict[Path, FileContent | None] | None = None
    ) -> None:
        """The plans of one dry run share `planned`, the files as they would be by then."""
        self.ctx = ctx
        self.undo = ctx.args.flag("undo")
        self.dry_run = ctx.args.flag("dry-run")
        self.is_quiet = False
        """The target has printed its own output."""
        self.has_failed = False
        """A part was left out, as a note says. The rest is done, and the exit code is 1."""
        self._receipts = receipts_of(ctx.instance, ctx.command.name.split()[-1])
        self._changes: list[_Change] = []
        self._planned = {} if planned is None else planned
        self.notes: list[str] = []

    @property
    def index_flags(self) -> list[str]:
        return index_flags(self.ctx.instance)

    def step(self, summary: str, make: Callable[[], object]) -> None:
        """Any other change. The caller checks that it is needed, and minds `undo` itself."""
        self._changes.append(_Change(summary, [], make))

    def reversible(self, key: str, is_done: bool, do: Step, undo: Step) -> None:
        """Any other change, which `--undo` takes back only if `setup` made it."""
        mark = self._receipts.folder / f"{key}.done"
        if self.undo and mark.exists():
            if is_done:
                self.step(undo.summary, _in_turn(undo.make, mark.unlink))
            elif not self.dry_run:
                mark.unlink()
        elif not self.undo and not is_done:
            self.step(do.summary, _in_turn(do.make, lambda: write_atomically(mark, b"")))

    @property
    def has_changes(self) -> bool:
        return bool(self._changes)

    def note(self, text: str) -> None:
        """Printed after the changes, such as what is left for the user to do."""
        self.notes.append(text)

    def write(self, path: Path, text: str, mode: int = 0o644, within: Path | None = None) -> None:
        """A file that is all ours. What was there is kept for `--undo`.

        The text of a file that others may not read is not printed either.
        """
        self._own(SettingsPath.of(path, within), FileContent(text.encode(), mode=mode))

    def link(self, path: Path, target: Path, within: Path | None = None) -> None:
        """A symbolic link. What was there is kept for `--undo`."""
        self._own(SettingsPath.of(path, within), FileContent(link=str(target)))

    def restore(self, path: Path, receipts: Sequence[Receipt]) -> None:
        """Undo by receipts alone, where several instances may each have replaced another's file."""
        place, ours = SettingsPath.of(path), {receipt.written for receipt in receipts}
        now = self._read(place)
        if now is not None and now.digest in ours:
            theirs = (r.before for r in receipts if r.before and r.before.digest not in ours)
            self._replace(place, now, next(theirs, None))
        elif now is not None and now not in (receipt.before for receipt in receipts):
            self.note(f"{path} has changed since it was set up, so it is left as it is.")

    def edit_text(
        self,
        path: Path,
        add: Callable[[str], str],
        remove: Callable[[str], str],
        within: Path | None = None,
    ) -> None:
        """Our part of a user's file, whose encoding and line ends are kept.

        `add` changes nothing the second time. A missing file is empty. `--undo` restores the file
        exactly if nobody has changed it since, and otherwise calls `remove`.
        """
        place = SettingsPath.of(path, within, follow=True)
        now = self._read(place, LARGEST_SETTINGS)
        if now is not None and now.link is not None:
            raise Conflict(f"{place.path} is a link; replace it with a file")
        receipt = self._receipts.get(place)
        untouched = receipt if receipt and now and receipt.written == now.digest else None
        if not self.undo:
            before = untouched.before if untouched else _edited(now, remove)
            self._replace(place, now, _edited(now, add), before)
        else:
            self._replace(place, now, _edited(untouched.before if untouched else now, remove))

    def edit_json(
        self,
        path: Path,
        add: Callable[[Settings], object],
        remove: Callable[[Settings], object],
        within: Path | None = None,
    ) -> None:
        """`edit_text` for a JSON object, which `add` and `remove` change in place."""
        self.edit_text(path, _json_editor(path, add), _json_editor(path, remove), within)

    def carry_out(self) -> None:
        self.make_changes()
        if not self._changes and not self.is_quiet:
            self.ctx.out.print("Nothing to undo." if self.undo else "Nothing to change.")
        for note in self.notes:
            self.ctx.out.print("\n", note)

    def make_changes(self, with_detail: bool = True) -> None:
        out = self.ctx.out
        for change in self._changes:
            if not self.dry_run:
                change.make()
            out.print("Would " if self.dry_run else "✓ ", self._phrased(change.summary))
            for line in change.detail if with_detail else ():
                out.print("    ", line)

    def _phrased(self, summary: str) -> str:
        return summary[0].lower() + summary[1:] if self.dry_run else summary

    def _read(self, place: SettingsPath, limit: int | None = None) -> FileContent | None:
        return self._planned[place.path] if place.path in self._planned else place.read(limit)

    def _own(self, place: SettingsPath, wanted: FileContent) -> None:
        now, receipt = self._read(place), self._receipts.get(place)
        is_ours = now is None or now.digest in (wanted.digest, receipt and receipt.written)
        is_shown = all(entry.mode & 0o044 for entry in (now, wanted) if entry)
        if not self.undo:
            if now is None or now.digest != wanted.digest:
                kept = receipt.before if receipt else None
                self._replace(place, now, wanted, kept if is_ours else now, is_shown)
        elif receipt and is_ours:
            self._replace(place, now, receipt.before, is_shown=is_shown)
        elif receipt:
            self.note(f"{place.path} has changed since it was set up, so it is left as it is.")

    def _replace(
        self,
        place: SettingsPath,
        now: FileContent | None,
        new: FileContent | None,
        before: FileContent | None = None,
        is_shown: bool = True,
    ) -> None:
        if new == now:
            return
        is_first = place.path not in self._planned
        self._planned[place.path] = new

        def make() -> None:
            if place.read() != now:
                raise Conflict(f"{place.path} changed meanwhile; run this again")
            if new is not None and not self.undo:
                earlier = None if is_first else self._receipts.get(place)
                self._receipts.put(place, earlier.before if earlier else before, new)
            place.write(new)
            if self.undo:
                self._receipts.drop(place)

        summary, detail = _described(place.path, now, new)
        self._changes.append(_Change(summary, detail if is_shown else [], make))


def _in_turn(*actions: Callable[[], object]) -> Callable[[], object]:
    return lambda: [action() for action in actions]


def _described(
    path: Path, now: FileContent | None, new: FileContent | None
) -> tuple[str, list[str]]:
    if new is None:
        return f"Remove {path}", []
    if new.link is not None:
        return f"Link {path} -> {new.link}{', in place of what was there' if now else ''}", []
    if now is not None and now.link is not None:
        return f"Replace the link {path} with a file", []
    old_text, new_text = (decode(entry.data) if entry else "" for entry in (now, new))
    diff = difflib.unified_diff(old_text.splitlines(), new_text.splitlines(), n=0, lineterm="")
    lines = [line for line in list(diff)[2:] if not line.startswith("@@")]
    return f"{'Change' if now else 'Create'} {path}", [] if "\0" in old_text + new_text else lines


def _edited(entry: FileContent | None, change: Callable[[str], str]) -> FileContent | None:
    data = entry.data if entry else b""
    text = decode(data)
    changed = change(text)
    if changed == text:
        return entry
    codec, mark = detect_encoding(data)
    if "\r\n" in data.decode(codec, errors="replace"):
        changed = changed.replace("\n", "\r\n")
    try:
        encoded = mark + changed.encode(codec)
    except UnicodeEncodeError:
        encoded = changed.encode(errors="replace")
    return FileContent(encoded, mode=entry.mode if entry else 0o644)


def _json_editor(path: Path, change: Callable[[Settings], object]) -> Callable[[str], str]:
    def edit(text: str) -> str:
        try:
            settings = json.loads(text) if text.strip() else {}
        except (ValueError, RecursionError) as error:
            raise InvalidRequest(f"{path} is not valid JSON ({error}); fix it first") from None
        if not isinstance(settings, dict):
            raise InvalidRequest(f"{path} does not hold a JSON object; fix it first")
        changed = copy.deepcopy(settings)
        try:
            change(changed)
        except (AttributeError, TypeError) as error:
            raise InvalidRequest(
                f"{path} has a setting of an unexpected type ({error}); fix it first"
            ) from None
        if changed == settings:
            return text
        indent = re.search(r'^([ \t]+)"', text, re.MULTILINE)
        text = json.dumps(changed, indent=indent[1] if indent else 2, ensure_ascii=False)
        # Half a surrogate pair has no encoding, so it stays an escape.
        return text.encode(errors="backslashreplace").decode() + "\n"

    return edit
