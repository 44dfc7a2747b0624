"""Checking the text and the file names that a caller wants written."""

import re
from dataclasses import replace

from recalld.base.errors import InvalidRequest
from recalld.engine.access.nanoclaw import without_container_folder
from recalld.engine.index import skip_reasons
from recalld.engine.search.scoped_index import ScopedIndex, split_uri
from recalld.features.places.finder import Places
from recalld.features.places.layouts import CLAWLIKE_FOLDER, NANOCLAW
from recalld.features.places.place import Place
from recalld.features.places.startup_files import PENDING_HEADING, is_markdown
from recalld.text.files.folder import split_relative
from recalld.text.outline import single_line

LONGEST_NAME = 200
LONGEST_HEADING = 200

_SKIPPED_BY_NAME = ("gitignored", "ignored", "too_deep")
_CONTROLS = re.compile("[\x00-\x1f\x7f]")


def checked_text(text: str, what: str, limit: int) -> str:
    if len(text) > limit:
        hint = "" if what == "note" else "; put longer text in a note with `recall note NAME`"
        raise InvalidRequest(f"A {what} has at most {limit:,} characters{hint}")
    if "\0" in text:
        raise InvalidRequest(f"A {what} cannot contain a NUL character; is it text?")
    if not text.strip():
        raise InvalidRequest(f"The {what} is empty")
    return re.sub(r"\r\n?", "\n", text)


def checked_section(section: str) -> str:
    section = single_line(checked_text(section.strip("# "), "heading", LONGEST_HEADING))
    if section.casefold() == PENDING_HEADING.casefold():
        raise InvalidRequest("That section is for proposals; use `recall lessons add`")
    return section


def existing_file(place: Place, name: str) -> str | None:
    """The file of this place that `name` means, with or without its folder and `.md`."""
    for path in possible_files(place, name):
        if place.folder.stat(path := place.spelled(path)):
            return path
    return None


def possible_files(place: Place, name: str) -> list[str]:
    layout, relative = place.layout, _with_extension("/".join(split_relative(name)))
    relative = relative.removeprefix(f"{CLAWLIKE_FOLDER}/")
    folders = ("",) if "/" in relative else (layout.context, "", layout.notes)
    paths = (f"{folder}/{relative}".lstrip("/") for folder in folders if folder is not None)
    return [path for path in paths if not place.is_fenced_off(path)]


def target_file(places: Places, place: Place, name: str) -> tuple[Place, str]:
    """Where `--to` leads. A URI may lead to another place; the file need not exist."""
    if name.startswith("qmd:"):
        collection, path = split_uri(name)
        other = places.of(place.scope.collection(collection))
        roots = [each for each in other.collection.roots if path.startswith(each.prefix)]
        root = max(roots, key=lambda each: len(each.prefix))
        other = replace(other, in_root=root, prefix="")
        other.require_writable()
        return other, indexable(places.index, other, path.removeprefix(root.prefix))
    if place.scope.host_paths and name.startswith(("/", "~/")):
        on_disk = places.index.caller.host_path(name)
        for spelling in (on_disk, on_disk.parent.resolve() / on_disk.name):
            if spelling.is_relative_to(place.root):
                return place, indexable(places.index, place, str(spelling.relative_to(place.root)))
        raise InvalidRequest(f"{name} is outside of {place.root}; pass its memory folder as --dir")
    name = without_container_folder(name) if place.group else name
    name = indexable(
        places.index, place, name.removeprefix("./").removeprefix(f"{CLAWLIKE_FOLDER}/")
    )
    is_new_context = place.layout.loads_whole_context and "/" not in name
    new = f"{place.layout.context}/{name}" if is_new_context else name
    return place, existing_file(place, name) or new


def indexable(index: ScopedIndex, place: Place, name: str) -> str:
    """`name` as a markdown file that a search would find. Nothing else is ever written."""
    parts = split_relative(name)
    if not parts or _CONTROLS.search(name) or max(len(p.encode()) for p in parts) > LONGEST_NAME:
        raise InvalidRequest(f"A file's name takes 1 to {LONGEST_NAME} bytes, on one line")
    relative = _with_extension("/".join(parts))
    for scoped in index.roots_of([place.collection]):
        skip = scoped.watched.shard.why_skipped(place.prefix + relative)
        if scoped.root == place.in_root and skip and skip[0] in _SKIPPED_BY_NAME:
            reason = skip_reasons.explain(*skip)
            raise InvalidRequest(f"{relative} would not be indexed, since it {reason}")
    if not place.is_indexed(relative):
        raise InvalidRequest(f"{relative} would not be indexed; choose another name")
    is_composed = place.layout.name == "nanoclaw" and place.layout is not NANOCLAW
    if is_composed and relative.casefold() == NANOCLAW.long_term.casefold():
        raise generated_error(place, relative)
    return relative


def generated_error(place: Place, relative: str) -> InvalidRequest:
    return InvalidRequest(
        f"NanoClaw generates {place.shown(relative)} at every start; write to another file"
    )


def _with_extension(name: str) -> str:
    return name if is_markdown(name) else f"{name}.md"
