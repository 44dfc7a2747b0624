"""The Rust extension. Days count from 1970-01-01; paths are relative to a shard's root."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float32]
_Scales: TypeAlias = Sequence[tuple[float, float]]
_SegmentFiles: TypeAlias = tuple[str, str | None]
_Reason: TypeAlias = tuple[str, str]

@final
class Globs:
    def __new__(cls, patterns: Sequence[str]) -> Globs: ...
    def matches(self, path: str) -> bool: ...

@final
class Passage:
    text: str
    start_line: int
    end_line: int
    heading: str
    table_header: str | None
    day: int | None
    is_frontmatter: bool
    is_bare: bool
    """It has headings or rules, and no text."""
    is_assistants: bool

@final
class Note:
    title: str | None
    day: int | None
    tags: list[str]
    """Those of the frontmatter."""
    inline_tags: list[str]
    aliases: list[str]
    passages: list[Passage]

def chunk(text: str) -> Note:
    """`text` must have line feeds only."""

@final
class Outline:
    """Lines count from 0, and an end is the line after the last."""

    fields: dict[str, str]
    is_private: bool
    body: int
    headings: list[tuple[int, int, int, str]]
    """Start, end, level, and the title as written."""
    facts: list[tuple[int, int]]
    code: list[tuple[int, int]]
    """Fenced blocks and comments."""
    conflicts: list[list[int]]
    """The lines of git's first three markers, and the one after the last."""
    marker_lines: list[int]

def outline(text: str) -> Outline:
    """`text` must have line feeds only."""

@final
class Link:
    line: int
    target: str
    """Empty for a link within the note."""
    section: str | None
    is_wikilink: bool

def links(text: str) -> list[Link]:
    """Those to files, in order, outside code. `text` must have line feeds only."""

def wikilink(inside: str) -> Link | None:
    """From what stands between the brackets."""

def inode_and_birth(path: str) -> tuple[int, int] | None:
    """None if it is missing. The birth is in nanoseconds, and 0 if the file system keeps none."""

def is_never_entered(folder_name: str) -> bool:
    """Whether such a folder is skipped in every collection."""

def audience_of(text: str) -> str:
    """Whom it says it is for: `unmarked`, `owner`, `shared` or `chat:NAME`."""

def nfkc(text: str) -> str:
    """`unicodedata.normalize` takes quadratic time on a long run of combining marks."""

def json5_to_json(text: str) -> str:
    """Raises `ValueError`, with the line and the column."""

def patch_json5(text: str, json: str) -> str:
    """`text`, changed as little as it must be to hold the object `json`."""

def decode_lossy(data: bytes) -> str:
    """Without a byte order mark, and with every line ending in a line feed."""

def detect_encoding(data: bytes) -> tuple[str, int]:
    """The encoding's WHATWG name, and the length of the byte order mark."""

def decode(data: bytes) -> str | None:
    """The text that the index sees; None for binary data."""

def find_date(text: str) -> int | None:
    """The first whole, unambiguous date in a name or a heading."""

@final
class DateMention:
    """A day, a month or a year at `text[start:end]`. What it does not state is None."""

    start: int
    end: int
    year: int | None
    month: int | None
    day: int | None

def date_mentions(text: str) -> list[DateMention]: ...
def terms(text: str) -> list[str]:
    """The index terms of `text`, stemmed and without stop words."""

def limit_spare_memory() -> None: ...
def release_memory() -> None: ...

@final
class File:
    path: str
    docid: str
    title: str
    aliases: list[str]
    tags: list[str]
    audience: str
    size: int
    modified: float
    day: int
    lines: int

@final
class Counts:
    documents: int
    passages: int
    vectors: int
    unembedded: int
    newest: float

@final
class Embedding:
    def texts(self, most: int) -> list[str]: ...
    def extend(
        self, table: TokenTable, tokens: NDArray[np.int32], offsets: NDArray[np.int64]
    ) -> None: ...

@final
class Watches:
    """One tree's watches. `Shard.scan` keeps them in step with its folders."""

    id: int
    def shortfall(self) -> tuple[bool, str] | None:
        """If a folder got no watch: whether the tree's own limit is why, or else the error."""
    def close(self) -> None: ...

@final
class Watcher:
    """An inotify queue. Raises `OSError` where there is none to be had."""

    def add_tree(self, most_folders: int) -> Watches: ...
    def changes(self) -> list[tuple[int, list[str]]]:
        """By `Watches.id`, the paths of all events since the last call."""

@final
class MappedFiles:
    """The index files that shards read in place."""

    def are_intact(self) -> bool:
        """False once another program has written to one. Deleting one does no harm."""

@final
class Shard:
    def __new__(
        cls,
        root: Path,
        include: Globs,
        ignore: Globs,
        archived: Globs,
        ageing: Globs,
        follow_links: bool,
        fence: Path | None,
        largest_file: int,
        gitignore_but: Globs | None = None,
    ) -> Shard:
        """With `gitignore_but`, it honours `.gitignore` files, except for those paths."""
    def scan(
        self, paths: Sequence[str], watches: Watches | None = None
    ) -> tuple[int, list[str], int]:
        """Queues what differs. Returns the folders' number, hard-linked files, the queue's size."""
    def differing(self, files: Sequence[str]) -> list[str]:
        """Those that are not on disk as the index has them, by `stat`."""
    def unread(self) -> list[str]:
        """Where a failed read may have left the index behind the disk."""
    def absorb(self, budget: int) -> tuple[int, int, int, int, int]:
        """Files new, updated, removed and still queued, and the segments added."""
    def begin_embedding(self, model: str, dimensions: int, largest: int) -> Embedding | None: ...
    def end_embedding(self, embedding: Embedding) -> int: ...
    def segment_count(self) -> int: ...
    def has_dead_units(self) -> bool: ...
    def drop_vectors(self) -> None: ...
    def merge(self, largest: int, thorough: bool) -> bool: ...
    def build_graph(self, smallest: int) -> bool: ...
    def save(
        self, folder: Path, all: bool, mapped: MappedFiles
    ) -> tuple[list[_SegmentFiles], list[tuple[str, bytes | None]], int]: ...
    def load(
        self,
        folder: Path,
        segments: list[_SegmentFiles],
        records: list[bytes],
        checksum: int,
        mapped: MappedFiles,
    ) -> list[str]: ...
    def counts(self, model: str) -> Counts: ...
    def file(self, path: str) -> File | None: ...
    def files(self, folder: str) -> list[File]: ...
    def has_chats(self) -> bool: ...
    def may_have_name(self, name: str) -> bool:
        """In any folder. Rarely, it says so of a name that no file has."""

    def only(self, files: Sequence[File]) -> Shard:
        """For reading: as if the folder held no others. It does not follow later changes."""

    def files_named(self, names: Sequence[str]) -> list[File]:
        """All whose file name, alias or title may be one of these. Punctuation is not compared."""
    def files_linking_to(self, names: Sequence[str]) -> list[File]:
        """All that may hold a link to one of these names."""
    def skipped(self) -> list[tuple[str, _Reason]]: ...
    def why_skipped(self, path: str) -> _Reason | None: ...

@final
class Query:
    text: str
    words: list[str]
    exclusions: list[str]
    """As they were written, with the dash and any quotes."""
    def __new__(cls, text: str, literal: bool) -> Query: ...
    def matches(self, text: str) -> list[tuple[int, int]]:
        """The slices of `text` that are the query's words in some form, ascending and apart."""

@final
class BertEncoder:
    """It takes summed embeddings, a row for each token, and gives float32 states."""

    def __new__(
        cls, tensor: Callable[[str], _Floats], layers: int, heads: int, epsilon: float, threads: int
    ) -> BertEncoder: ...
    def encode(self, batches: Sequence[_Floats], length: int) -> bytes:
        """The state of every token. Each text of each batch has `length` tokens."""
    def encode_first(self, texts: Sequence[_Floats]) -> bytes:
        """The state of each text's first token."""

@final
class UnigramTokenizer:
    def __new__(cls, vocabulary: Sequence[tuple[str, float]], unknown: int) -> UnigramTokenizer: ...
    def tokenize(self, texts: Sequence[str], limit: int) -> list[list[int]]:
        """The first `limit` tokens of each."""

def read_pieces(file: int, offsets: Sequence[int], size: int) -> bytes:
    """`size` bytes from each offset of an open file, joined."""

MONTH_NAMES: list[str]
"""In English and in lower case, whole and abbreviated."""

def english_month(word: str) -> str | None:
    """The English name, in lower case, of a month that `word` names in any language."""

@final
class KeyRules:
    def __new__(cls, rules: Sequence[tuple[str, Sequence[str], float]]) -> KeyRules:
        """Each is its pattern, its keywords, and the entropy that a key must exceed."""

    def find(self, data: bytes) -> list[tuple[int, int]]:
        """The span of each key, in no order. They may overlap."""

def is_english(text: str) -> bool:
    """True unless its start shows another language. A foreign name or symbol is not enough."""

@final
class TokenTable:
    def __new__(
        cls, model: str, rows: bytes, weights: _Floats, knows_grams: bool
    ) -> TokenTable: ...
    def embed(self, tokens: NDArray[np.int32], offsets: NDArray[np.int64]) -> bytes: ...

@final
class Pattern:
    """A regular expression in the syntax of Rust's `regex`; its classes are ASCII."""

    def __new__(cls, pattern: str) -> Pattern: ...
    def is_in(self, text: str) -> bool: ...

@final
class Pick:
    index: int
    shard: int
    file: File
    text: str
    heading: str
    table_header: str | None
    """For a slice of a table, the header row that it lacks."""
    start_line: int
    end_line: int
    best_line: int
    copies: int
    """How many better picks say nearly the same."""

@final
class Candidates:
    unknown_share: float
    def __len__(self) -> int: ...
    def signal(self, name: str) -> list[float] | None:
        """A value for each candidate. None if the core does not measure that."""
    def points(self, weights: dict[str, float], added: dict[str, list[float]]) -> list[float]:
        """The weighted sums of its own signals and of those `added`. Any other counts as 0."""
    def newness(self, points: list[float], by: str) -> list[float]:
        """From -1 to 1: whether each is newer than the leaders, as far as both have that signal."""
    def agreement(self, points: list[float]) -> list[float]:
        """Up to 0: each one's likeness to the leaders."""
    def pick(self, scores: list[float], limit: int) -> list[Pick]:
        """The best first. A negative score leaves a candidate out."""
    def below(self, shard: int, prefix: str) -> list[bool]:
        """Which candidates are in that shard, at a path that starts so."""
    def prose(self, index: int, room: int = ...) -> str:
        """Its heading path, and `room` bytes of its text around the match, without markup."""

class _Filter(Protocol):
    @property
    def prefixes(self) -> list[str | None]: ...
    @property
    def days(self) -> tuple[int, int] | None: ...
    @property
    def tags(self) -> list[str]: ...
    @property
    def cold(self) -> bool | None: ...
    @property
    def hot_since(self) -> int: ...
    @property
    def kinds(self) -> Sequence[tuple[Pattern, Pattern, Pattern] | None]: ...

def search(
    shards: Sequence[Shard],
    query: Query,
    filter: _Filter,
    quotas: tuple[int, int, int],
    reading: tuple[TokenTable, _Scales, NDArray[np.int32], NDArray[np.int64]] | None,
    periods: Sequence[tuple[int, int]],
    answer: Pattern | None,
    forgive_typos: bool,
    exact_vectors: bool,
) -> Candidates: ...
