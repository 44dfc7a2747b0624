"""Looking through memory a screen at a time, as the viewer does."""

from typing import Annotated

from msgspec import Meta, Struct

from recalld.protocol.base import Request
from recalld.protocol.find import FileEntry


class Section(Struct):
    """Markdown that can be rendered on its own."""

    line: int
    text: str
    speaker: str | None = None
    """For a turn of a conversation: `User`, `Assistant`, or what else the archive calls it."""
    name: str = ""
    time: str = ""
    """Local, as `2026-02-26 14:03`."""


class Heading(Struct):
    line: int
    level: int
    title: str


class Page(Struct):
    file: str
    path: str
    title: str
    date: str
    stamp: str
    """What `stamp` answers for this file until it is saved again."""
    fields: dict[str, str]
    """The frontmatter."""
    is_conversation: bool
    sections: list[Section]
    headings: list[Heading]
    """Of this page, without those of turns."""
    number: int
    starts: list[int]
    """The first line of each of the file's pages."""
    clipped_lines: list[int] = []
    """Lines of this page that were too long to send whole."""


class GetPage(Request[Page], tag="page"):
    """The part of a file that holds `line`. A long file is cut between its blocks."""

    ref: str
    line: int = 1


class Stamp(Struct):
    stamp: str


class GetStamp(Request[Stamp], tag="stamp"):
    """A text that changes whenever the file does. It is cheap enough to poll."""

    file: str
    """A URI."""


class RecentFiles(Struct):
    files: list[FileEntry]
    total: int


class ListRecent(Request[RecentFiles], tag="recent"):
    """The file that was saved last comes first."""

    collections: list[str] = []
    offset: Annotated[int, Meta(ge=0)] = 0
    limit: Annotated[int, Meta(ge=1, le=1000)] = 20
