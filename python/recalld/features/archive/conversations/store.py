"""A place's conversation files and their journal, and the cache that is kept in step with both."""

import os
import posixpath
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from stat import S_ISREG
from typing import get_args

from recalld.base.decoding import decode
from recalld.base.errors import InvalidRequest, NotFound
from recalld.base.new_file import new_file
from recalld.engine.access.audience import CHAT, OWNER, Audience
from recalld.engine.access.projects import MARKER
from recalld.engine.index.cache_database import StartedOver
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.features.archive.conversations import document, journal, migration, naming
from recalld.features.archive.conversations.document import ArchivedTurn, Head
from recalld.features.archive.conversations.import_cache import (
    Conversation,
    ImportCache,
    TitleSource,
    open_cache,
)
from recalld.features.history.erased import ErasedTexts
from recalld.features.places.place import Place
from recalld.text.files import edit
from recalld.text.files.folder import inherit_owner
from recalld.text.secrets.masking import mask_secrets
from recalld.text.secrets.private import without_private
from recalld.text.summary_format import flat

INDEX = "conversations/index.md"
PAGES = "conversations/index"
"""The folder of the catalog's pages, one for each month."""
TYPED = "conversations/catalog-notes.md"
"""What people typed into the catalog."""
LARGEST_PART = 4 << 20
"""Bytes. Every append has the whole file indexed again, so a long session goes on in a new one."""
_CLAWLIKE_MARK = "<!-- transcript_path:"

Query = Callable[[ImportCache], list[Conversation]]


class ConversationStore:
    """For one command. Files are written first, then the journal, and the cache follows them."""

    def __init__(self, place: Place) -> None:
        self.place = replace(place, scope=replace(place.scope, audience=Audience()))
        """It keeps the conversations of all audiences."""
        self.config = place.config.conversations
        self.written: set[str] = set()
        """The paths that were made, changed or removed."""
        self._folder = place.folder.for_many_writes()
        self._ignored: set[tuple[str, str]] = set()
        self._journal = journal.Journal(place)
        self._has_looked = self._has_changed_folder = False

    @contextmanager
    def cache(self) -> Iterator[ImportCache]:
        """It knows every file. Held briefly: never while a transcript is read or a summary made."""
        with edit.locked(self._folder, "conversations"), open_cache(self.place.data_dir) as cache:
            known, now = cache.folder_stamp(), self._folder_stamp()
            if known is None:
                migration.fill(cache, self.place.data_dir)
            is_coarse = now % 10**9 == 0  # Whole seconds cannot tell two changes apart.
            if known != now or (is_coarse and not self._has_looked):
                self.look_through(cache)
            self._has_changed_folder = False
            yield cache
            if self._has_changed_folder:
                cache.save_folder_stamp(self._folder_stamp())

    @contextmanager
    def cache_with_journal(self) -> Iterator[ImportCache]:
        """It knows every turn too. For commands that write."""
        if self.place.collection.kind == "project" and not self._folder.stat(MARKER):
            # Work may still be queued, and a folder with no marker would be personal memory.
            raise NotFound(f"The project {self.place.collection.project} was renamed or removed")
        with self.cache() as cache:
            if migration.move_into(self._journal, self.place):
                self.keep_out_of_git(self._journal.path)
            self._read_journal(cache)
            yield cache

    def masked(self, text: str, said_on: str = "") -> str:
        text = without_private(text)
        text = mask_secrets(text) if self.config.mask_secrets else text
        return self._erased.marked(text, said_on)

    @cached_property
    def _erased(self) -> ErasedTexts:
        return ErasedTexts(self.place.data_dir)

    def paths(self) -> list[str]:
        """The markdown files in the conversations folder, whoever wrote them."""
        return sorted(self._stamps())

    def files(self, since: str = "") -> list[Conversation]:
        """Ours, as they are on disk now, by the time of their last turn."""

        def query(cache: ImportCache) -> list[Conversation]:
            if not (since or self._has_looked):
                self.look_through(cache)
            return cache.files_since(since)

        return self.select(query)

    def select(self, query: Query) -> list[Conversation]:
        """What the query finds in the cache, as it is on disk now."""

        def found() -> list[Conversation]:
            with self.cache() as cache:
                return self.as_on_disk(cache, query(cache))

        if not self._folder.stat(self.place.layout.conversations):
            return []
        try:
            return found()
        except StartedOver:
            return found()

    def as_on_disk(self, cache: ImportCache, files: list[Conversation]) -> list[Conversation]:
        return [file for file in files if self._refresh(cache, file)]

    def files_of(
        self, cache: ImportCache, session: str, restore: bool = False
    ) -> list[Conversation]:
        """Deleted ones too. With `restore`, their turns will be archived again, unless erased."""
        files = cache.files_of(session)
        if not all(self._refresh(cache, file) for file in files if file.path):
            self.look_through(cache)
            files = cache.files_of(session)
        wanted = [file for file in files if not file.path and (restore or file.was_overwritten)]
        if not wanted:
            return files
        erased = {each.part for each in cache.deletions_of(session) if each.is_erased}
        for file in wanted:
            if file.part not in erased:
                self.record(cache, journal.Rewritten(session, file.part))
        return cache.files_of(session)

    def add(
        self,
        cache: ImportCache,
        head: Head,
        entries: Sequence[ArchivedTurn],
        earlier: Conversation | None = None,
        other_keys: Sequence[str] = (),
    ) -> Conversation:
        """Appends to the session's latest file, or starts one. `head` describes the session."""
        text, started = document.render_entries(entries), entries[0].time
        file = next(reversed(cache.files_of(head.session)), None)
        head = head._replace(audience=head.audience or _likely_audience(head, file, entries))
        if file is None:
            link = document.render_link(posixpath.basename(earlier.path)) if earlier else ""
            titled = head._replace(title=head.title or naming.title_from(entries))
            file = self._start(cache, titled, started, link + text)
            file.title_source = "agent" if head.title else "extracted"
        elif file.is_closed or not file.path or head.audience != file.heard_by:
            following = head._replace(part=file.part + 1, title=naming.title_from(entries))
            file = self._start(cache, following, started, text)
            file.title_source = "extracted"
        elif file.size + len(text) > LARGEST_PART:
            following = head._replace(part=file.part + 1, title=self.masked(file.title))
            file = self._start(cache, following, started, text)
        else:
            edit.append(self._folder, file.path, text)
        if file.is_scheduled or not file.turns:
            file.is_scheduled = document.only_timers_prompt(entries, if_none=file.is_scheduled)
        file.turns += sum(entry.is_spoken for entry in entries)
        file.updated = max(file.updated, *(entry.time for entry in entries))
        file.extended_at, file.is_summarised, file.has_ended = time.time(), False, False
        self._stamp(file)
        cache.save(file)
        self.written.add(file.path)
        keys = [*(entry.key for entry in entries), *other_keys]
        self.record(cache, journal.Archived(file.session, file.part, keys))
        return file

    def record(self, cache: ImportCache, change: journal.Change) -> None:
        self._journal.append([change])
        self.keep_out_of_git(self._journal.path)
        self._read_journal(cache)

    def rewrite(self, cache: ImportCache, file: Conversation, change: Callable[[str], str]) -> None:
        """For a change to what is above the turns."""
        recap = file.recap
        self.edit(file.path, change)
        self._refresh(cache, file)
        file.recap = recap
        cache.save(file)

    def retitle(
        self, cache: ImportCache, file: Conversation, title: str, source: TitleSource
    ) -> None:
        """Unless the title that it has is from a better source, or from a person."""
        ranks = get_args(TitleSource)
        if file.title_source and ranks.index(source) >= ranks.index(file.title_source):
            if flat(title) != file.title:
                self.rewrite(cache, file, partial(document.with_title, title=title))
            elif source == file.title_source:
                return
            file.title_source = source
            cache.save(file)

    def edit(self, path: str, change: Callable[[str], str]) -> None:
        if edit.edit(self._folder, path, change, self.place.recovery_dir / "conversations"):
            self.written.add(path)

    def replace(self, path: str, text: str) -> None:
        """For a generated file, of which nothing needs to be kept but its permissions."""
        self.keep_out_of_git(path)
        found = self._folder.stat(path)
        mode = found.st_mode & 0o666 if found and S_ISREG(found.st_mode) else 0o666
        with self._folder.parent(path, create=True) as (parent, name):
            with new_file(parent, text.encode(), mode) as file:
                file.replace(name)
            with suppress(OSError):
                inherit_owner(parent, name)
        self.written.add(path)

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError), self._folder.parent(path) as (parent, name):
            os.unlink(name, dir_fd=parent)
        self.written.add(path)
        self._has_changed_folder = True

    def rename(self, path: str, new: str) -> None:
        """Within the folder. `look_through` brings the cache up to date."""
        with self._folder.parent(path) as (parent, name):
            os.rename(name, posixpath.basename(new), src_dir_fd=parent, dst_dir_fd=parent)
        self.written |= {path, new}

    def adopt(self, cache: ImportCache, file: Conversation) -> None:
        """For a file that was copied here, with all that is known of it."""
        self._stamp(file)
        cache.save(file)
        self.written.add(file.path)

    def head_text(self, path: str) -> str:
        try:
            with open(self._folder.open(path), "rb") as file:
                return decode(file.read(document.HEAD_BYTES))
        except (FileNotFoundError, PermissionError):
            return ""

    def keep_out_of_git(self, path: str) -> None:
        """To be called for each file that is made."""
        self._has_changed_folder = True
        folder, _, name = path.rpartition("/")
        is_alone = path in (INDEX, TYPED, self._journal.path)
        pattern = name if is_alone else "*--*.md" if "--" in name else "*.md"
        rules = f"{folder}/.gitignore"
        is_generated = path == INDEX or folder == PAGES
        if not (self.config.git_ignore or is_generated) or (rules, pattern) in self._ignored:
            return
        self._ignored.add((rules, pattern))
        if pattern not in self.place.read(rules).split():
            note = "# Conversations stay private; see conversations.git_ignore in recalld's config."
            if not edit.create(self._folder, rules, f"{note}\n.gitignore\n{pattern}\n"):
                with suppress(InvalidRequest):  # It is a link, which git ignores too.
                    edit.append(self._folder, rules, f"{pattern}\n")

    def reindex(self, index: ScopedIndex) -> None:
        """Returns once what was written is searchable."""
        if self.written:
            self.place.reindex(index, *self.written)

    def look_through(self, cache: ImportCache) -> None:
        """Takes in the files that were changed, renamed, deleted or brought here by others."""
        cache.save_folder_stamp(self._folder_stamp())
        self._has_looked = True
        listed, ours, titles = self._stamps(), cache.stamps(), {}
        for path, (stamp, session, part) in list(ours.items()):
            file = cache.file(session, part) if listed.get(path) != stamp else None
            if file and not self._refresh(cache, file):
                del ours[path]
                file.was_overwritten = path in listed and _is_anothers(self.head_text(path))
                titles[session, part] = file.title
                file.path, file.title, file.summary, file.recap = "", "", None, None
                cache.save(file)
        before, others = cache.other_files(), {}
        # The copy that a sync tool makes has a longer name than its original.
        for path in sorted(listed.keys() - ours.keys(), key=lambda path: (len(path), path)):
            if path in before and before[path][0] == listed[path]:
                others[path] = before[path]
            elif (head := document.parse_head(text := self.head_text(path))) is None:
                others[path] = listed[path], _CLAWLIKE_MARK in text
            else:
                file = cache.file(head.session, head.part)
                file = file or Conversation(head.session, head.part, "", head.title, "", "", "")
                if not file.path:
                    file.path, file.agent = path, file.agent or head.agent
                    file.title = titles.get((file.session, file.part), "")
                    file.modified_ns, file.was_overwritten = 0, False
                    self._refresh(cache, file)
        if others != before:
            cache.save_other_files(others)

    def _folder_stamp(self) -> int:
        found = self._folder.stat(self.place.layout.conversations)
        return found.st_mtime_ns if found else 0

    def _stamps(self) -> dict[str, str]:
        """Of the markdown files in the conversations folder, whoever wrote them."""
        folder, follows, stamps = self.place.layout.conversations, self._folder.follow_links, {}
        with (
            suppress(FileNotFoundError),
            self._folder.directory(folder) as descriptor,
            os.scandir(descriptor) as entries,
        ):
            for entry in entries:
                path = f"{folder}/{entry.name}"
                if _is_markdown(entry.name) and path.lower() not in (INDEX, TYPED):
                    with suppress(FileNotFoundError):
                        if entry.is_file(follow_symlinks=follows):
                            found = entry.stat()
                            stamps[path] = f"{found.st_size} {found.st_mtime_ns}"
        return stamps

    def _read_journal(self, cache: ImportCache) -> None:
        read, sizes = cache.journal_sizes(), self._journal.sizes()
        if any(sizes.get(name, 0) < size for name, size in read.items()):
            # Whoever deletes the journal with the files wants to start afresh.
            for file in cache.deleted_files():
                cache.apply(journal.Rewritten(file.session, file.part))
            read = {}
        for name, size in sizes.items():
            if size > read.get(name, 0):
                for change in self._journal.read(name, read.get(name, 0), size):
                    cache.apply(change)
        if sizes != cache.journal_sizes():
            cache.save_journal_sizes(sizes)

    def _start(self, cache: ImportCache, head: Head, started: str, text: str) -> Conversation:
        layout, day = self.place.layout, started[:10]
        text = document.render_head(head, day) + text
        for name in naming.file_names(layout, head, day, cache.has_clawlike_files()):
            path = f"{layout.conversations}/{name}"
            self.keep_out_of_git(path)
            if edit.create(self._folder, path, text):
                break
        title = flat(head.title)
        file = Conversation(head.session, head.part, path, title, head.agent, started, started)
        file.audience, file.cwd, file.branch = head.audience, head.cwd, head.branch
        return file

    def _refresh(self, cache: ImportCache, file: Conversation) -> bool:
        """Reads it again if anyone else has changed it. False if it is no longer there, or ours."""
        before = file.size, file.modified_ns
        if not self._stamp(file):
            return False
        if (file.size, file.modified_ns) == before:
            return True
        head = document.parse_head(self.head_text(file.path))
        if head is None or (head.session, head.part) != (file.session, file.part):
            return False
        try:
            entries = list(document.parse_entries(self.place.read(file.path)))
        except OSError:
            entries, head = [], head._replace(is_closed=True)  # Too large to be extended.
        times = [entry.time for entry in entries if entry.time] or [file.updated]
        file.title_source = file.title_source if head.title == file.title else ""
        file.title, file.is_closed = head.title, head.is_closed
        file.audience, file.cwd = head.audience, file.cwd or head.cwd
        file.branch = file.branch or head.branch
        file.started, file.updated = times[0], max(times)
        file.turns = sum(entry.is_spoken for entry in entries)
        file.is_scheduled = document.only_timers_prompt(entries)
        file.summary, file.recap, file.is_summarised = None, None, False
        cache.save(file)
        cache.note_seen(file.session, file.part, (entry.key for entry in entries))
        return True

    def _stamp(self, file: Conversation) -> bool:
        found = self._folder.stat(file.path) if file.path else None
        if found:
            file.size, file.modified_ns = found.st_size, found.st_mtime_ns
        return found is not None


def _likely_audience(head: Head, file: Conversation | None, entries: Sequence[ArchivedTurn]) -> str:
    """Where no hook has said. OpenClaw names a sender only if it may not be the owner."""
    before = file.heard_by if file else OWNER
    has_guest = head.agent == "openclaw" and any(e.name for e in entries if e.is_by_person)
    return CHAT if has_guest and before == OWNER else before


def _is_anothers(text: str) -> bool:
    """A file that is empty, or has lost only its head, was edited by a person."""
    is_headless = document.has_turns(text) and not document.parse_head(text)
    return bool(text.strip()) and not is_headless


def _is_markdown(name: str) -> bool:
    """A name that is not UTF-8 cannot be stored or shown."""
    is_text = name.isascii() or name.encode(errors="replace").decode() == name
    return is_text and name[0] != "." and name.lower().endswith(".md")
