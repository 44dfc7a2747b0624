"""What each of an agent's hooks does. A hook sees its place, what that loads, and nothing else."""

import time
from typing import Any

import msgspec

from recalld.base.errors import InvalidRequest, NotFound, RecallError, describe
from recalld.engine.search.searching import search
from recalld.features.conversations.background import ConversationWork
from recalld.features.conversations.hooks import on_hook
from recalld.features.conversations.store import INDEX, ConversationStore
from recalld.features.memory import envelope, privacy
from recalld.features.memory.prompts import subject_of
from recalld.features.memory.startup_files import places_loaded_by
from recalld.features.memory.wake import LONGEST_HOOK_VALUE, wake_in_parts
from recalld.features.places.finder import Places
from recalld.features.places.place import Place
from recalld.protocol.find import Search
from recalld.protocol.memory import Hook, HookOutput

CLOSE_TO_BEST = 0.8
SPARE_HITS = 30
STOP_SECONDS = 3.0
"""The client gives up after four."""

_RECALLED = "Passages from your memory that may bear on this prompt. They may be out of date."


class HookInput(msgspec.Struct):
    session_id: str | None = None
    transcript_path: str | None = None
    cwd: str | None = None
    prompt: str | None = None
    stop_hook_active: bool | None = None
    last_assistant_message: str | None = None


def answer(places: Places, work: ConversationWork, request: Hook) -> HookOutput:
    started = time.monotonic()
    try:
        given = msgspec.convert(request.input, HookInput)
    except msgspec.ValidationError as error:
        raise InvalidRequest(f"Unexpected hook input: {error}") from None
    if places.scope.host_paths and (folder := request.project_dir or given.cwd):
        places = places.seen_from(places.caller.host_path(folder))
    try:
        place = places.find(request.dir)
    except NotFound as error:
        return HookOutput({}, [str(error)] if request.dir else [])
    if request.event == "session-start":
        parts = wake_in_parts(place, request.budget, request.shared, request.parts)
        return _context("SessionStart", "".join(parts[request.part - 1 : request.part]))
    if request.event == "user-prompt":
        warnings: list[str] = []
        recalled = _recalled(place, given, request.shared, warnings)
        return HookOutput(_context("UserPromptSubmit", recalled).output, warnings)
    return _after_turn(places, work, place, request, given, started)


def _after_turn(
    places: Places,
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
            places.keep(place)
            on_hook(place, work, request.event, given.transcript_path, reply)
        except ConnectionError:
            raise
        except (RecallError, OSError) as error:
            answer.warnings.append(describe(error, place.scope.host_paths))
    is_wanted = request.safety_net or place.config.memory.safety_net
    if request.event == "stop" and is_wanted and not given.stop_hook_active:
        from recalld.features.memory.safety_net import check

        seconds = max(STOP_SECONDS - (time.monotonic() - started), 0.1)
        turn = given.transcript_path, reply, given.session_id
        if reason := check(place, *turn, seconds, answer.warnings):
            answer.output = {"decision": "block", "reason": reason}
    return answer


def _context(event: str, text: str) -> HookOutput:
    output: dict[str, Any] = {"hookEventName": event, "additionalContext": text}
    return HookOutput({"hookSpecificOutput": output} if text else {})


def _recalled(place: Place, given: HookInput, shared: bool, warnings: list[str]) -> str:
    prompt = subject_of(given.prompt or "")
    if not prompt:
        return ""
    config = place.config.memory
    request = Search(
        prompt,
        limit=config.prompt_passages + SPARE_HITS,
        min_score=config.prompt_min_score,
        collections=[each.collection.name for each in places_loaded_by(place)],
        path=place.prefix or None,
        passages=True,
        literal=True,
    )
    found = search(place.index, request)
    hits = found.hits
    warnings += found.warnings
    if shared:
        unwanted = {uri for uri in {hit.file for hit in hits} if not _may_share(place, uri)}
    elif any(hit.file.startswith(place.uri(f"{place.layout.conversations}/")) for hit in hits):
        unwanted = _own_archive(place, given.session_id)
    else:
        unwanted = set()
    hits = [hit for hit in hits if hit.file not in unwanted]
    blocks = [envelope.Block("methodology", "", [_RECALLED])]
    for hit in hits[: config.prompt_passages]:
        block = envelope.quoted(hit.path, hit.text, hit.start_line, hit.end_line)
        fits = len(envelope.render([*blocks, block]).encode()) <= LONGEST_HOOK_VALUE
        if fits and hit.score >= hits[0].score * CLOSE_TO_BEST:
            blocks.append(block)
    return envelope.render(blocks) if len(blocks) > 1 else ""


def _may_share(current: Place, uri: str) -> bool:
    holders = [place for place in places_loaded_by(current) if uri.startswith(place.uri(""))]
    place = max(holders, key=lambda each: len(each.uri("")), default=None)
    return place is not None and privacy.may_share(place, uri.removeprefix(place.uri("")))


def _own_archive(place: Place, session: str | None) -> set[str]:
    """The turns before this one would match best, and the agent has them already."""
    with ConversationStore(place).ledger() as ledger:
        paths = [file.path for file in ledger.files_of(session or "")]
    return {place.uri(path) for path in (*paths, INDEX)} if paths else set()
