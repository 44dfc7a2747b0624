"""The memory cycle. `dir` is a folder on the host, or `qmd://COLLECTION`."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from recalld.protocol.base import Request

LONGEST_FACT = 10_000
LONGEST_LOG_ENTRY = 100_000
LARGEST_NOTE = 4 << 20
SMALLEST_BUDGET = 50
MOST_PARTS = 64

LayoutName = Literal["plain", "nanoclaw", "openclaw", "clawlike"]
HookEvent = Literal["session-start", "user-prompt", "stop", "pre-compact", "session-end"]


class Line(Struct):
    """Some text, and where it stands."""

    text: str
    file: str
    """`qmd://COLLECTION/PATH`."""
    path: str
    line: int
    date: str | None = None


class Initialised(Struct):
    layout: LayoutName
    path: str
    collection: str | None
    """None for a folder of groups."""
    created: list[str]
    groups: list[str] = []


class Init(Request[Initialised], tag="init"):
    dir: str | None = None
    layout: LayoutName | None = None
    main: str | None = None


class Written(Struct):
    file: str
    path: str
    line: int


class Remembered(Written):
    added: bool
    """False for a repeat; the location is then that of the earlier copy."""
    reason: str | None = None
    """Why this file, when contracts decided."""
    similar: list[Line] = []
    warnings: list[str] = []


class Remember(Request[Remembered], tag="remember"):
    text: str
    dir: str | None = None
    global_: bool = field(default=False, name="global")
    to: str | None = None
    section: str | None = None


class Logged(Written):
    warnings: list[str] = []


class Log(Request[Logged], tag="log"):
    text: str
    dir: str | None = None


class CreateNote(Request[Written], tag="note"):
    name: str
    text: str
    dir: str | None = None


class Forgotten(Written):
    id: str
    text: str
    copies: list[Line] = []


class Forget(Request[Forgotten], tag="forget"):
    ref: str
    """A file, optionally with `:LINE`, `:LINE:COUNT` or `:FIRST-LAST`."""
    text: str
    dir: str | None = None


class UndoForget(Request[Forgotten], tag="forget_undo"):
    id: str | None = None
    """None for the latest."""


class LayerInfo(Struct):
    name: str
    file: str
    path: str
    contract: str | None
    tokens: int
    """Of the whole layer; an estimate."""
    omitted_lines: int = 0


class Woken(Struct):
    text: str
    layout: LayoutName
    tokens: int
    layers: list[LayerInfo]


class Wake(Request[Woken], tag="wake"):
    dir: str | None = None
    budget: int | None = None
    shared: bool = False


class Briefing(Struct):
    profile: list[Line]
    recent: list[Line]
    tasks: list[Line]
    deadlines: list[Line]
    related: list[Line]
    """Passages about the topic."""
    warnings: list[str] = []


class Brief(Request[Briefing], tag="brief"):
    topic: str | None = None
    dir: str | None = None
    days: Annotated[int, Meta(ge=1, le=3660)] = 7


class Lesson(Struct):
    id: str
    text: str
    time: str | None
    """UTC, as `YYYY-MM-DD HH:MM`."""
    target: str | None
    reason: str | None
    session: str | None
    state: Literal["pending", "promoted", "rejected"] = "pending"
    at: Written | None = None
    """Where it waits, or where it was promoted to."""


class Lessons(Struct):
    lessons: list[Lesson]


class AddLesson(Request[Lesson], tag="lessons_add"):
    text: str
    dir: str | None = None
    to: str | None = None
    reason: str | None = None
    session: str | None = None


class ListLessons(Request[Lessons], tag="lessons_list"):
    dir: str | None = None
    settled: bool = False
    """Also those that were promoted or rejected lately."""


class PromoteLesson(Request[Lesson], tag="lessons_promote"):
    id: str
    dir: str | None = None
    to: str | None = None


class RejectLesson(Request[Lesson], tag="lessons_reject"):
    id: str
    dir: str | None = None


class Reviewed(Struct):
    duplicates: list[tuple[Line, Line]]
    stale: list[Line]
    oversized: list[LayerInfo]
    no_contract: list[LayerInfo]
    lessons: list[Lesson]
    warnings: list[str] = []


class Review(Request[Reviewed], tag="review"):
    dir: str | None = None
    days: Annotated[int, Meta(ge=0, le=36500)] = 90


class HookOutput(Struct):
    output: dict[str, Any]
    """In Claude Code's format; empty when there is nothing to say."""
    warnings: list[str] = []


class Hook(Request[HookOutput], tag="hook"):
    event: HookEvent
    input: dict[str, Any]
    """What Claude Code passes to a hook."""
    dir: str | None = None
    project_dir: str | None = None
    part: Annotated[int, Meta(ge=1, le=MOST_PARTS)] = 1
    parts: Annotated[int, Meta(ge=1, le=MOST_PARTS)] = 1
    budget: int | None = None
    shared: bool = False
    safety_net: bool = False
