"""The memory as one agent gets it: with a guide to its own tools, and in parts if it must be."""

from dataclasses import dataclass, replace

from recalld.engine.access import nanoclaw
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.features.agents.table import CLAUDE_CODE, OPENCLAW, Agent, server_name
from recalld.features.hooks import sent
from recalld.features.hooks.deliveries import Parcel
from recalld.features.places import layouts
from recalld.features.places.place import Place
from recalld.features.places.startup_files import StartupFile, load, long_term_file
from recalld.features.review.reminder import reminder
from recalld.features.wake import envelope
from recalld.features.wake.quotes import Quote, gather, quote_of
from recalld.features.wake.wake import (
    LONGEST_HOOK_VALUE,
    budget_of,
    chat_guide,
    command_guide,
    project_guide,
)
from recalld.protocol.memory import SMALLEST_BUDGET, Hook
from recalld.text.tokens import estimate_tokens

_TODAY = "Today is {today:%A, %Y-%m-%d}."
_OPENING = (
    f"This is your memory from earlier conversations. {_TODAY} Each layer is a file; its contract "
    "says what belongs there."
)
_MCP_GUIDE = """\
Use the tools of the MCP server `{server}`. They also work where a sandbox stops the `recall` \
command.
- Before you answer about the past, or say that you don't know: `query`, then `get` to read on.
- When you learn a lasting fact, preference or rule, write it down at once: `remember`. A promise \
to remember is not kept otherwise. If it replaces a stored fact, name that one in `replaces`.
- Record what happened and what was decided: `log`.
- Remove what is no longer true: `forget`. If a later hit of a search makes an earlier one \
untrue, record that with `review`."""
_OWN_MEMORY = """\
- Your own memory folder is only for notes on this project's code. What concerns the user, or \
should reach other projects and agents, goes to `remember`. Write nothing in both; `query` \
searches both."""
_OPENCLAW_GUIDE = """\
- Before you answer about the past, or say that you don't know: `memory_search`, then `memory_get` \
to read on.
- Record what happened and what was decided: `memory_log`."""
_OPENCLAW_WRITING = """\
- When you learn a lasting fact, preference or rule, write it down at once: `memory_remember`. A \
promise to remember is not kept otherwise."""
_CHANGES = f"Your memory has changed since it was given to you in this conversation. {_TODAY}"


@dataclass(frozen=True)
class StartText:
    index: ScopedIndex
    place: Place
    agent: Agent
    request: Hook
    session: str | None

    def whole(self) -> str:
        """For an agent that is given it anew with each request."""
        quotes, problems = self._gather(self.session)
        return "".join(self._fitted(self._guide(), quotes, problems, in_parts=False))

    def parcel(self, source: str | None) -> Parcel:
        """For an agent that keeps it in the conversation. `source` says how that began."""
        place, session = self.place, self._record_name
        quotes, problems = self._gather(self.session if source == "resume" else None)
        if not (quotes or problems or place.is_initialised):
            return Parcel([])
        before = sent.last_sent(place, session) if session and source == "resume" else None

        def record() -> None:
            if session and place.is_writable:
                sent.record(place, session, quotes)

        in_parts = self.agent is CLAUDE_CODE
        if source == "fork":  # It is a copy of a conversation that has the memory.
            record()
            return Parcel([])
        if before is None:
            if session:  # After a compaction, the agent no longer has what it was told.
                sent.forget(place, session)
            guide = self._guide() + reminder(self.index, place)
            return Parcel(self._fitted(guide, quotes, problems, in_parts), record)
        changed = sent.changes(before, quotes)
        guide = _CHANGES.format(today=place.today())
        return Parcel(self._fitted(guide, changed, [], in_parts) if changed else [], record)

    def send_again_unless_in(self, messages: list[str]) -> None:
        """For an agent that compacts a conversation with no event to say so."""
        opening = _OPENING.partition(".")[0]
        if self._record_name and not any(opening in message for message in messages):
            sent.forget(self.place, self._record_name)

    @property
    def _record_name(self) -> str | None:
        chat = self.place.scope.audience.chat
        return self.session and f"{self.session} {False if chat is None else f'chat:{chat}'}"

    def _gather(self, running: str | None) -> tuple[list[Quote], list[str]]:
        place = self.place
        quotes, problems = gather(self.index, place, beside_agent=True, running=running)
        if self.agent is OPENCLAW and place.layout is layouts.OPENCLAW:
            loaded = place.uri(long_term_file(place))
            quotes = [quote for quote in quotes if quote.file != loaded]
        if place.layout is layouts.NANOCLAW_2_LATER:
            quotes[:0] = _past_limit(load(place, long_term_file(place)))
        return quotes, problems

    def _guide(self) -> str:
        is_shared = self.place.scope.audience.chat is not None
        if is_shared and self.agent is OPENCLAW:
            return chat_guide(self.place, _OPENCLAW_GUIDE)
        if is_shared or self.place.scope.group is not None:
            return command_guide(self.place)
        if self.agent is OPENCLAW:
            lines = [_OPENCLAW_GUIDE, _OPENCLAW_WRITING]
        else:
            lines = [_MCP_GUIDE, *[_OWN_MEMORY] * (self.agent is CLAUDE_CODE)]
        guide = "\n".join([_OPENING, *lines])
        guide = guide.format(today=self.place.today(), server=server_name(self.place.instance))
        return guide + project_guide(self.place, "`global: true`", "`allProjects: true`")

    def _fitted(
        self, guide: str, quotes: list[Quote], problems: list[str], in_parts: bool
    ) -> list[str]:
        budget, most = budget_of(self.place, self.request.budget), self.request.parts
        if not (quotes or problems or self.place.is_initialised):
            return []
        while True:
            blocks = envelope.fit(guide, quotes, problems, budget).blocks
            if not in_parts:
                return [envelope.render(blocks)]
            for tight in (False, True):
                parts = envelope.in_parts(blocks, LONGEST_HOOK_VALUE, tight=tight)
                if len(parts) <= most or budget <= SMALLEST_BUDGET:
                    return parts
            used = estimate_tokens(envelope.render(blocks))
            fits = most * LONGEST_HOOK_VALUE / sum(map(len, parts))
            budget = int(min(budget, used) * min(fits, 1) * 0.97)


def _past_limit(file: StartupFile) -> list[Quote]:
    """The lines of its memory file that NanoClaw cuts off."""
    quote, loaded = quote_of(file), nanoclaw.lines_loaded(file.outline.text)
    rows = [row for row in quote.rows if row[0] > loaded]
    contract = "The rest of this file, which is too long for NanoClaw to load whole."
    return [replace(quote, rows=rows, contract=contract)] if rows else []
