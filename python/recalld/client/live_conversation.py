"""A conversation that never outgrows its context, for people who build agents."""

import logging

from recalld.base.errors import InvalidRequest
from recalld.client import Client
from recalld.client.conversations import Location, pinned
from recalld.protocol.conversations import Compacted, Summarise, Summary, Turn, Usage
from recalld.protocol.memory import Log
from recalld.text.secrets.masking import mask_secrets
from recalld.text.secrets.private import without_private
from recalld.text.sentences import cut
from recalld.text.summary_format import (
    compacted_text,
    count_recent,
    summary_message,
)
from recalld.text.tokens import estimate_tokens

log = logging.getLogger(__name__)

_LONGEST_ENTRY = 50_000
_LONGEST_REQUEST = 500_000
"""Characters. Even if each needs an escape, a request stays within its limit."""
_KEPT_IN = "the daily log"


class Conversation:
    """Each turn goes to the daily log first, so whatever is compacted stays searchable.

    For one thread at a time. Token counts are estimates.
    """

    def __init__(
        self,
        client: Client | None = None,
        *,
        dir: Location | None = None,
        max_tokens: int = 40_000,
        keep: int = 6,
        mask_secrets: bool = True,
    ) -> None:
        if max_tokens < 500 or keep < 0:
            raise InvalidRequest("max_tokens must be at least 500, and keep at least 0")
        self.summary: Summary | None = None
        self._client, self._dir = client or Client(), pinned(dir)
        self._max_tokens, self._keep, self._masks = max_tokens, keep, mask_secrets
        self._turns: list[Turn] = []
        self._count = self._compactions = 0

    @property
    def messages(self) -> list[dict[str, str]]:
        """What to send to the model: the summary, if there is one yet, and the turns since."""
        earlier = [Turn("user", summary_message(self.summary, _KEPT_IN))] if self.summary else []
        return [{"role": turn.role, "content": turn.content} for turn in (*earlier, *self._turns)]

    def add(self, role: str, content: str) -> Compacted | None:
        """Logs a turn. If that fills the context, compacts it and returns the result."""
        if role not in ("user", "assistant") or not isinstance(content, str):
            raise InvalidRequest("A turn is text, and its role is 'user' or 'assistant'")
        for piece in filter(str.strip, cut(self._stored(content), _LONGEST_ENTRY)):
            gap = "\n" if piece.lstrip().startswith(("```", "~~~")) else " "
            self._client.call(Log(f"**{role.capitalize()}:**{gap}{piece}", dir=self._dir))
        self._turns.append(Turn(role, content))
        self._count += 1
        return self.compact() if self.usage().tokens >= self._max_tokens else None

    def usage(self) -> Usage:
        tokens = sum(estimate_tokens(message["content"]) for message in self.messages)
        percent = round(100 * tokens / self._max_tokens, 1)
        return Usage(tokens, self._max_tokens, percent, True, self._count, self._compactions)

    def compact(self) -> Compacted:
        """Replaces all but the latest turns with a summary. If that fails, nothing changes."""
        before = self.usage().tokens
        count = len(self._turns) - count_recent(self._turns, self._keep, self._max_tokens // 4)
        summary, warnings = self.summary, []
        for batch in self._batches(self._turns[:count]):
            reply = self._client.call(Summarise(batch, summary, min(2000, self._max_tokens // 5)))
            summary = reply.summary
            warnings += reply.warnings
        for warning in warnings:
            log.warning("%s", warning)
        self.summary, self._turns = summary, self._turns[count:]
        self._compactions += count > 0
        summary, recent, after = summary or Summary(), list(self._turns), self.usage().tokens
        text = compacted_text(summary, _KEPT_IN, recent)
        return Compacted(text, summary, recent, count, before, after, None, warnings)

    def _batches(self, turns: list[Turn]) -> list[list[Turn]]:
        batches: list[list[Turn]] = []
        room = 0
        for turn in turns:
            for piece in cut(self._stored(turn.content), _LONGEST_REQUEST - 10):
                if (room := room - len(piece) - 10) < 0:
                    batches.append([])
                    room = _LONGEST_REQUEST - len(piece) - 10
                batches[-1].append(Turn(turn.role, piece))
        return batches

    def _stored(self, content: str) -> str:
        text = content.encode(errors="replace").decode().replace("\0", "")
        text = without_private(text)
        return mask_secrets(text) if self._masks else text
