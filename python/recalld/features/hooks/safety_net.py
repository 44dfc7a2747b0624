"""At the end of a turn: proposing what the agent meant to remember, and did not write down."""

import re
from dataclasses import replace
from functools import partial

from msgspec import Struct

from recalld.base.errors import RecallError
from recalld.engine.access.nanoclaw import CONTAINER_GLOBAL_FOLDER, without_container_folder
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.features.archive.summaries.model_server import ModelFailure, ask
from recalld.features.archive.transcripts.jsonl import LastTurn, read_last_turn
from recalld.features.facts.similarity import is_covered
from recalld.features.history.recording import History
from recalld.features.hooks.promises import LONGEST_SENTENCE, Promise, find_promise, gist
from recalld.features.lessons import lessons
from recalld.features.places.place import Place
from recalld.features.places.startup_files import is_markdown, startup_files_of, startup_places
from recalld.protocol.history import Author
from recalld.text.secrets.masking import mask_secrets

LONGEST_SIDE = 3000

_INSTRUCTIONS = (
    "You read one exchange between a user and an assistant. Decide whether the user stated a "
    "lasting preference, rule or personal fact, or the assistant promised to remember or to do "
    "something from now on. A request for this one task does not count. If so, set `found` and "
    "give the `lesson` as one short sentence. Otherwise leave `lesson` empty."
)
_OUR_TOOL = r"(?:^|__|\.|^mcp_recall[^_]*_)(?:remember|log)$"
_OUR_COMMAND = (
    r"\b(?:recall|qmd)\b[^\n;|&]{0,200}?\s(?:remember|log|note|lessons (?:add|promote))\b"
)
_REDIRECT = r"""(?:>\s*+|\btee(?: -a)?\s++)["']?([^\s"';|&>]+\.md)\b"""
_ARGUMENT = r"""\s["']?([^\s"';|&>]+\.md)\b"""


class Verdict(Struct):
    found: bool
    lesson: str


def check(
    index: ScopedIndex,
    history: History,
    place: Place,
    transcript: str | None,
    last_reply: str | None,
    session: str | None,
    seconds: float,
    warnings: list[str],
) -> str | None:
    """Files a proposal, and returns the reason to block the stop. `seconds` is for a model."""
    turn = LastTurn()
    if transcript:
        try:
            turn = read_last_turn(transcript, partial(index.caller.peer.read, transcript))
        except RecallError as error:
            warnings.append(f"The safety net sees only the last reply: {error}")
    if last_reply and last_reply not in turn.reply:
        turn.reply = f"{turn.reply}\n\n{last_reply}".strip()
    if _wrote_memory(index, place, turn) or not (
        promise := _promise_in(place, turn, seconds, warnings)
    ):
        return None
    text = mask_secrets(promise.text)
    files = [file for each in startup_places(place) for file in startup_files_of(each)]
    known = [fact.text for file in files for fact in file.facts]
    known += [lesson.text for lesson in (*lessons.pending(place), *lessons.settled(place))]
    if is_covered(gist(text), known):
        return None
    by_hook = replace(history, author=Author("hook", "stop", place.scope.group))
    lesson = lessons.add(index, by_hook, place, text, None, promise.reason, session)
    return (
        f"Nothing in this turn wrote this to memory ({promise.reason}): {lesson.text}\n"
        f"It waits as proposal {lesson.id}, for {lesson.target}. If it should last, run "
        f"`recall lessons promote {lesson.id}`; if not, `recall lessons reject {lesson.id}`. "
        "To word it better, reject it and use `recall remember`."
    )


def _promise_in(
    place: Place, turn: LastTurn, seconds: float, warnings: list[str]
) -> Promise | None:
    config = place.config.summariser
    if config.kind != "extractive" and (turn.prompt or turn.reply):
        exchange = f"User: {turn.prompt[-LONGEST_SIDE:]}\n\nAssistant: {turn.reply[-LONGEST_SIDE:]}"
        try:
            verdict = ask(config, _INSTRUCTIONS, exchange, Verdict, seconds)
        except ModelFailure as failure:
            why = failure if place.scope.host_paths else "failed"
            warnings.append(f"The summariser's server {why}; the safety net used its rules")
        else:
            lesson = verdict.lesson.strip()[:LONGEST_SENTENCE]
            return Promise(lesson, "noticed by the model") if verdict.found and lesson else None
    return find_promise(turn.prompt, turn.reply)


def _wrote_memory(index: ScopedIndex, place: Place, turn: LastTurn) -> bool:
    commands = [str((call.arguments or {}).get("command", ""))[:20_000] for call in turn.tool_calls]
    if any(re.search(_OUR_TOOL, call.name) for call in turn.tool_calls):
        return True
    if any(re.search(_OUR_COMMAND, command) for command in commands):
        return True
    redirected = [path for command in commands for path in re.findall(_REDIRECT, command)]
    edited = [path for command in commands for path in _edited_by_sed(command)]
    return any(
        _is_memory(index, place, path) for path in (*turn.written_files, *redirected, *edited)
    )


def _edited_by_sed(command: str) -> list[str]:
    arguments = re.findall(r"\bsed -i(.*)", command)
    return [path for line in arguments for path in re.findall(_ARGUMENT, line)]


def _is_memory(index: ScopedIndex, place: Place, path: str) -> bool:
    """By its spelling alone, since the path may be a container's."""
    if not is_markdown(path):
        return False
    if path.rpartition("/")[2] in ("CLAUDE.md", "CLAUDE.local.md") or "/.claude/" in path:
        return True
    is_in_group = not without_container_folder(path).startswith(("/", "~"))
    if place.group and (is_in_group or path.startswith(f"{CONTAINER_GLOBAL_FOLDER}/")):
        return True
    if not place.scope.host_paths or "\0" in path:
        return False
    return index.caller.host_path(path).resolve().is_relative_to(place.root)
