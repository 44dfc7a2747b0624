"""A request's filters, in the form that the core applies before it picks the best."""

import os
from datetime import date
from typing import NamedTuple

from recalld.base.days import day_number
from recalld.engine.search.documents import split_span
from recalld.engine.search.file_kinds import FileKinds, kinds_in
from recalld.engine.search.scoped_index import ScopedIndex, ScopedRoot, split_uri
from recalld.protocol.find import Search
from recalld.text.periods import parse_period


class Filter(NamedTuple):
    prefixes: list[str | None]
    days: tuple[int, int] | None
    tags: list[str]
    cold: bool | None
    hot_since: int
    kinds: list[FileKinds | None]


def build_filter(
    index: ScopedIndex, request: Search, roots: list[ScopedRoot], today: date
) -> Filter:
    days = None
    if request.since is not None or request.until is not None:
        first, last = _period(request, today)
        days = day_number(first), day_number(last)
    prefixes = [path_prefix(index, request.path, scoped) for scoped in roots]
    cold = None if request.tier is None else request.tier == "cold"
    hot_since = day_number(today) - index.config.archive.days
    kinds = [kinds_in(scoped.shard) for scoped in roots]
    return Filter(prefixes, days, request.tags, cold, hot_since, kinds)


def is_within(request: Search, day: str, today: date) -> bool:
    first, last = _period(request, today)
    return first <= date.fromisoformat(day) <= last


def _period(request: Search, today: date) -> tuple[date, date]:
    first = date.min if request.since is None else parse_period(request.since, today).first
    return first, date.max if request.until is None else parse_period(request.until, today).last


def path_prefix(index: ScopedIndex, path: str | None, scoped: ScopedRoot) -> str | None:
    """`path` is a URI, a folder or file on disk, or the start of paths within a collection."""
    if not path:
        return ""
    if path.startswith(("/", "~", "./", "../")) or path in (".", ".."):
        wanted = index.caller.host_path(path).resolve()
        if scoped.root.path.is_relative_to(wanted):
            return ""
        if not wanted.is_relative_to(scoped.root.path):
            return None
        return str(wanted.relative_to(scoped.root.path)) + ("/" if os.path.isdir(wanted) else "")
    path, name = split_span(path)[0], f"{scoped.collection.name}/"
    if path.startswith(name) and not any(f.path.startswith(path) for f in scoped.files(name[:-1])):
        path = path.removeprefix(name)  # As a hit prints it.
    elif path.startswith("qmd:"):
        collection, path = split_uri(path)
        if index.scope.collection(collection) != scoped.collection:
            return None
    return "" if scoped.root.prefix.startswith(path) else scoped.inner(path)
