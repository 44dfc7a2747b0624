"""What each of an agent's hooks does. A hook sees its place, what that loads, and nothing else."""

import re
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from recalld.base.errors import InvalidRequest, NotFound, RecallError, describe
from recalld.base.worktrees import project_of
from recalld.features.agents import activity, gemini
from recalld.features.agents.table import AGENTS, CLAUDE_CODE, CURSOR, GEMINI, Agent
from recalld.features.archive.conversations.background import ConversationWork
from recalld.features.archive.conversations.hooks import on_hook
from recalld.features.history.recording import History
from recalld.features.hooks.deliveries import Deliveries
from recalld.features.hooks.prompt_passages import recalled
from recalld.features.hooks.start_text import StartText
from recalld.features.places.finder import Places
from recalld.features.places.place import Place
from recalld.protocol.base import Done
from recalld.protocol.memory import ConfirmHook, Hook, HookOutput

STOP_SECONDS = 3.0
"""The client gives up after four."""


class _Message(msgspec.Struct):
    role: str
    content: str


class _ModelRequest(msgspec.Struct):
    messages: list[_Message] = []


class HookInput(msgspec.Struct):
    session_id: str | None = None
    transcript_path: str | None = None
    cwd: str | None = None
    source: str | None = None
    reason: str | None = None
    prompt: str | None = None
    stop_hook_active: bool | None = None
    last_assistant_message: str | None = None
    llm_request: _ModelRequest | None = None
    cursor_version: str | None = None
    """Cursor runs the hooks in Claude Code's settings too, with the next two fields of its own."""
    conversation_id: str | None = None
    workspace_roots: list[str] | None = None


def answer(
    places: Places, history: History, work: ConversationWork, deliveries: Deliveries, request: Hook
) -> HookOutput:
    started, agent = time.monotonic(), AGENTS.get(request.agent)
    if agent is None:
        raise InvalidRequest(f"Unknown agent; use one of {', '.join(AGENTS)}")
    try:
        given = msgspec.convert(request.input, HookInput)
    except msgspec.ValidationError as error:
        raise InvalidRequest(f"Unexpected hook input: {error}") from None
    caller = CURSOR if given.cursor_version else agent
    if caller is CURSOR:
        given.session_id = given.session_id or given.conversation_id
        given.cwd = next(iter(given.workspace_roots or ()), given.cwd)
    if request.part == 1:
        name = activity.NANOCLAW if places.scope.group else caller.name
        activity.note_hook(places.registry.instance, name)
    if places.scope.host_paths and (folder := request.project_dir or given.cwd):
        places = places.seen_from(places.caller.host_path(folder))
        if request.part == 1:
            watch_claude_memory(places, given.transcript_path if caller is CLAUDE_CODE else None)
    try:
        place = places.find(request.dir)
    except NotFound as error:
        return HookOutput({}, [str(error)] if request.dir else [])
    start = StartText(places.index, place, agent, request, given.session_id)
    if agent is GEMINI and request.event in ("session-start", "before-model") and not given.source:
        is_on_host = places.scope.host_paths
        hooks = gemini.before_model_hooks(given.cwd, given.transcript_path) if is_on_host else set()
        if request.event == "before-model":
            return HookOutput(_in_request(given, start, gemini.are_rivals(hooks)))
        if hooks and not gemini.are_rivals(hooks):
            return HookOutput({})
        given.source = "resume"  # It runs at each prompt.
    if request.event == "session-start":
        key = place.root, place.scope.group, place.scope.audience, given.session_id, given.source
        make = partial(start.parcel, given.source)
        text, receipt = deliveries.take((*key, request.parts), request.part, make)
        return HookOutput(_context(agent, request, text), receipt=receipt)
    if request.event == "before-model":
        return HookOutput(_context(agent, request, start.whole()))
    if request.event == "user-prompt":
        warnings: list[str] = []
        text = recalled(places.index, place, given.prompt or "", given.session_id, warnings)
        return HookOutput(_context(agent, request, text), warnings)
    return _after_turn(places, history, work, place, request, given, started)


def confirm(deliveries: Deliveries, request: ConfirmHook) -> Done:
    deliveries.confirm(request.receipt)
    return Done()


def _after_turn(
    places: Places,
    history: History,
    work: ConversationWork,
    place: Place,
    request: Hook,
    given: HookInput,
    started: float,
) -> HookOutput:
    """Archives, then checks. A failure of the one must not cost the other."""
    answer, reply = HookOutput({}), given.last_assistant_message
    if not place.is_writable:
        return answer
    if place.is_initialised and given.transcript_path:
        try:
            path, is_reset = given.transcript_path, given.reason == "reset"
            on_hook(places, place, work, request.event, path, reply, given.session_id, is_reset)
        except ConnectionError:
            raise
        except (RecallError, OSError) as error:
            answer.warnings.append(describe(error, place.scope.host_paths))
    is_wanted = request.safety_net or place.config.memory.safety_net
    is_wanted &= place.scope.audience.chat is None  # A stranger's wish is no lesson.
    may_block = AGENTS[request.agent].hooks is not None and not given.stop_hook_active
    if request.event == "stop" and is_wanted and may_block:
        from recalld.features.hooks.safety_net import check

        seconds = max(STOP_SECONDS - (time.monotonic() - started), 0.1)
        turn = given.transcript_path, reply, given.session_id
        if reason := check(places.index, history, place, *turn, seconds, answer.warnings):
            answer.output = {"decision": "block", "reason": reason}
    return answer


def _context(agent: Agent, request: Hook, text: str) -> dict[str, Any]:
    name = agent.hooks.events.get(request.event) if agent.hooks else None
    output = {"hookEventName": name or request.event, "additionalContext": text}
    return {"hookSpecificOutput": output} if text else {}


def _in_request(given: HookInput, start: StartText, has_rivals: bool) -> dict[str, Any]:
    """Gemini CLI replaces as many messages as it gets back, in this one request."""
    messages = given.llm_request.messages if given.llm_request else []
    if has_rivals and any("<state_snapshot>" in message.content for message in messages):
        start.send_again_unless_in([message.content for message in messages])
    if has_rivals or not messages or not (text := start.whole()):
        return {}
    first = messages[0]
    message = {"role": first.role, "content": f"{text}\n\n{first.content}"}
    changes = {"hookEventName": "BeforeModel", "llm_request": {"messages": [message]}}
    return {"hookSpecificOutput": changes}


def watch_claude_memory(places: Places, transcript: str | None) -> None:
    """Makes the notes that Claude Code keeps on a project searchable from that project.

    Its own `transcript` shows where its projects are, whatever its environment.
    """
    if places.caller.cwd is None:
        return
    project = project_of(places.caller.cwd)
    projects = Path(transcript).parent.parent if transcript else CLAUDE_CODE.folder() / "projects"
    folder = projects / re.sub("[^A-Za-z0-9]", "-", str(project)) / "memory"
    with suppress(RecallError, OSError, ValueError):
        if folder.is_absolute() and any(folder.glob("*.md")):
            places.watch_for_project(folder, project, f"claude-{project.name}")
