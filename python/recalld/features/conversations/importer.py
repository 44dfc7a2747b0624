"""From a transcript to the archive, a batch at a time, starting where the last reading ended."""

import hashlib
import json
import os
import re
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from datetime import datetime

from recalld.base.errors import Conflict
from recalld.engine.index.cache_database import StartedOver
from recalld.features.conversations import naming
from recalld.features.conversations.document import ASSISTANT, USER, ArchivedTurn, Head, minute
from recalld.features.conversations.read_positions import Cursor, ThreadFile
from recalld.features.conversations.store import ConversationStore
from recalld.features.transcripts.formats import tidy_text
from recalld.features.transcripts.jsonl import Transcript
from recalld.features.transcripts.record import Kind, Part, Record
from recalld.features.transcripts.wrappers import assistant_parts
from recalld.protocol.conversations import Extra

BATCH_CHARACTERS = 1 << 20
_MOST_TITLE_IDS = 10_000
_KINDS: dict[Kind, tuple[str, Extra | None]] = {
    "user": (USER, None),
    "assistant": (ASSISTANT, None),
    "thinking": ("Thinking", "thinking"),
    "tool_call": ("Tool call", "tools"),
    "tool_result": ("Tool result", "tools"),
    "injected": ("Injected", "injected"),
}


class _Overwritten(Conflict):
    """Another program replaced a file of this session while the transcript was being read."""


class Importer:
    """One reading of one transcript. Several may run at once: each turn is written only once."""

    def __init__(
        self,
        store: ConversationStore,
        transcript: Transcript,
        include: Collection[Extra] = (),
        host_path: str = "",
    ) -> None:
        self.new_turns = 0
        self.files: list[ThreadFile] = []
        """All of the session's, once it has been read."""
        self.cursor = Cursor()
        self._store, self._transcript, self._host_path = store, transcript, host_path
        self._include = {None, *store.config.include, *include}
        self._name = _key(host_path or transcript.name)
        self._batch: list[tuple[ArchivedTurn, str]] = []
        self._characters = 0
        self._time = minute(datetime.now())
        self._titles: dict[str, str] = {}
        self._ids: set[str] = set()
        self._restore = self._has_cursor = False

    def run(
        self,
        *,
        restore: bool = False,
        seconds: float = float("inf"),
        last_reply: str | None = None,
        on_batch: Callable[[], None] = lambda: None,
    ) -> bool:
        """False if time ran out. `last_reply` is one that the transcript may not have yet."""
        deadline, self._restore = time.monotonic() + seconds, restore
        try:
            return self._read(deadline, last_reply, on_batch)
        except (_Overwritten, StartedOver):
            self.cursor, self._batch, self._characters = Cursor(), [], 0
            return self._read(deadline, last_reply, on_batch)

    def _read(self, deadline: float, last_reply: str | None, on_batch: Callable[[], None]) -> bool:
        self._resume()
        for record, position in self._transcript.records(self.cursor.position):
            self._take(record)
            self.cursor.position = position
            if time.monotonic() > deadline:
                self._flush()
                return False
            if self._characters > BATCH_CHARACTERS:
                self._flush()
                on_batch()
        if last_reply and self.cursor.awaits_reply:
            self._take_early(last_reply)
        self._flush()
        return True

    def _resume(self) -> None:
        with self._store.ledger() as ledger:
            if session := ledger.cursor(self._name).session:
                self._store.files_of(ledger, session, self._restore)
            saved = ledger.cursor(self._name)
        if saved.position and saved.fingerprint == self._transcript.fingerprint(saved.position):
            self.cursor = saved
        self._has_cursor = bool(saved.session)

    def _take(self, record: Record) -> None:
        cursor = self.cursor
        cursor.records += 1
        self._note_title(record)
        if record.time:
            self._time = minute(record.time)
        if record.session:
            cursor.resume_id = naming.safe_id(record.session)
        cursor.cwd = cursor.cwd or record.cwd[:1000]
        cursor.agent = cursor.agent if cursor.agent == "nanoclaw" else record.agent
        if record.parts and not cursor.session:
            stem = os.path.basename(self._transcript.name).partition(".jsonl")[0]
            cursor.session = cursor.resume_id or naming.safe_id(stem)
        if record.is_sidechain and "sidechains" not in self._include:
            return
        identity = f"{record.id or cursor.records} {record.time and record.time.timestamp()}"
        counts: Counter[str] = Counter()
        for part in record.parts:
            label, extra = _KINDS[part.kind]
            counts[label] += 1
            if not record.is_sidechain and part.kind != "injected":
                cursor.awaits_reply = part.kind != "assistant"
            if extra not in self._include:
                continue
            text = _fenced(part) if extra == "tools" else part.text
            key = _key(identity, label, str(counts[label]), text)
            if record.is_sidechain:
                self._add(ArchivedTurn(key, "Side chain", text, self._time, label.lower()))
            elif part.kind == "assistant":
                cursor.reply_key = _key(cursor.prompt_key, text)
                self._add(ArchivedTurn(key, label, text, self._time), alias=cursor.reply_key)
            else:
                cursor.prompt_key = key if part.kind == "user" else cursor.prompt_key
                self._add(ArchivedTurn(key, label, text, self._time, part.name))

    def _take_early(self, reply: str) -> None:
        """Its key is the alias that the transcript's own copy will have."""
        *_, said = assistant_parts(reply)
        text = tidy_text(said.text)
        if text and (key := _key(self.cursor.prompt_key, text)) != self.cursor.reply_key:
            self._add(ArchivedTurn(key, ASSISTANT, text, self._time))

    def _note_title(self, record: Record) -> None:
        """A title with an id counts only if that message is in this transcript."""
        cursor, title = self.cursor, record.title
        if record.id and len(self._ids) + len(self._titles) < _MOST_TITLE_IDS:
            if title:
                self._titles[record.id] = title
            else:
                self._ids.add(record.id)
        if record.id:
            title = self._titles.get(record.id, "") if record.id in self._ids else ""
        if title.strip() and (record.title_is_chosen or not cursor.title_is_chosen):
            cursor.title = " ".join(self._store.masked(title).split())[:200]
            cursor.title_is_chosen = record.title_is_chosen

    def _add(self, entry: ArchivedTurn, alias: str = "") -> None:
        entry.text, entry.name = map(self._store.masked, (entry.text, entry.name))
        self._batch.append((entry, alias))
        self._characters += len(entry.text) + 64

    def _flush(self) -> None:
        cursor, store = self.cursor, self._store
        cursor.fingerprint = self._transcript.fingerprint(cursor.position)
        with store.ledger() as ledger:
            store.files_of(ledger, cursor.session, self._restore)
            if self._has_cursor and not ledger.cursor(self._name).session:
                raise _Overwritten("The conversation's file keeps being replaced; try again")
            entries = list(self._unseen(lambda key: ledger.has_seen(cursor.session, key)))
            if entries:
                file = store.add(
                    ledger, Head(cursor.session, 1, cursor.agent, cursor.title), entries
                )
                file.resume_id, file.cwd = cursor.resume_id, cursor.cwd
                file.transcript = self._host_path
                ledger.save(file)
            ledger.save_cursor(self._name, cursor)
            self.files = [file for file in ledger.files_of(cursor.session) if file.path]
        self._has_cursor = bool(cursor.session)
        self.new_turns += sum(entry.is_spoken for entry in entries)
        self._batch, self._characters = [], 0

    def _unseen(self, has_seen: Callable[[str], bool]) -> Iterator[ArchivedTurn]:
        keys = set()
        for entry, alias in self._batch:
            if entry.key not in keys and not has_seen(entry.key) and not has_seen(alias):
                keys.add(entry.key)
                yield entry


def _key(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:12]


def _fenced(part: Part) -> str:
    text = part.text if part.arguments is None else json.dumps(part.arguments, ensure_ascii=False)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("```+", text))])
    return f"{fence}\n{tidy_text(text)}\n{fence}"
