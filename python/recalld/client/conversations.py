"""The client's methods for conversations and tiers (docs/reference/python.md)."""

import os
from collections.abc import Sequence

from recalld.client.connection import Connector
from recalld.protocol import conversations, tiers

Location = str | os.PathLike[str]


def _text(path: Location | None) -> str | None:
    return None if path is None else os.fspath(path)


def _texts(texts: Sequence[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


class ConversationMethods(Connector):
    """`dir` names the place; without it, that of the working directory, or the group's own."""

    def import_transcripts(
        self,
        *transcripts: Location,
        dir: Location | None = None,
        include: Sequence[conversations.Extra] = (),
        skip_llm: bool = False,
    ) -> conversations.Imported:
        """`recall import`."""
        paths = [os.fspath(path) for path in transcripts]
        return self.call(conversations.Import(paths, _text(dir), list(include), skip_llm))

    def sessions(self, *, dir: Location | None = None) -> list[conversations.Session]:
        return self.call(conversations.ListSessions(_text(dir))).sessions

    def checkpoint(
        self,
        topic: str | None = None,
        *,
        session: str | None = None,
        dir: Location | None = None,
        skip_llm: bool = False,
        summary: str | None = None,
        decisions: Sequence[str] = (),
        open_items: Sequence[str] = (),
    ) -> conversations.Closed:
        """`topic` is the title."""
        given = summary, _texts(decisions), _texts(open_items)
        return self.call(conversations.Checkpoint(topic, session, _text(dir), skip_llm, *given))

    def thread(
        self, query: str, *, budget: int = 8000, dir: Location | None = None
    ) -> conversations.Thread:
        return self.call(conversations.FindThread(query, budget, _text(dir)))

    def usage(self, transcript: Location, *, window: int | None = None) -> conversations.Usage:
        return self.call(conversations.GetUsage(os.fspath(transcript), window))

    def compact(
        self,
        transcript: Location,
        *,
        keep: int = 6,
        keep_tokens: int = 10_000,
        dir: Location | None = None,
        skip_llm: bool = False,
    ) -> conversations.Compacted:
        path = os.fspath(transcript)
        return self.call(conversations.Compact(path, keep, keep_tokens, _text(dir), skip_llm))

    def archive(
        self,
        *,
        dir: Location | None = None,
        days: int | None = None,
        dry_run: bool = False,
        skip_llm: bool = False,
    ) -> tiers.Moved:
        return self.call(tiers.Archive(_text(dir), days, dry_run, skip_llm))

    def archived(
        self,
        text: str | None = None,
        *,
        date: str | None = None,
        limit: int | None = None,
        dir: Location | None = None,
    ) -> tiers.ArchivedLogs:
        """`recall archive --list`, or with `text`, `--search`."""
        return self.call(tiers.ListArchived(_text(dir), text, date, limit))

    def restore(self, date: str, *, dir: Location | None = None) -> tiers.Moved:
        """`recall archive --restore`."""
        return self.call(tiers.Restore(date, _text(dir)))

    def import_archive(self, database: Location, *, dir: Location | None = None) -> tiers.TakenOver:
        """`recall archive --import-db`."""
        return self.call(tiers.ImportArchive(os.fspath(database), _text(dir)))


def pinned(directory: Location | None) -> str | None:
    """For an object that outlives a change of the working directory."""
    text = _text(directory)
    if text is None or text.startswith("qmd:"):
        return text
    return os.path.abspath(os.path.expanduser(text))
