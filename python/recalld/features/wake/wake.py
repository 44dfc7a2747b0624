"""`wake`: the memory that a conversation starts with."""

import shlex

from recalld.base.errors import InvalidRequest
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.features.changes.as_of import past_of
from recalld.features.folders.endpoints import CONTAINER_PATH
from recalld.features.history.moments import local_time
from recalld.features.history.recording import History
from recalld.features.places.finder import Places
from recalld.features.places.place import Place
from recalld.features.review.reminder import reminder
from recalld.features.wake import envelope
from recalld.features.wake.quotes import gather, gather_past
from recalld.protocol.memory import SMALLEST_BUDGET, Wake, Woken
from recalld.text.tokens import estimate_tokens

LONGEST_HOOK_VALUE = 10_000

_GUIDE = """\
This is your memory from earlier conversations. Today is {today:%A, %Y-%m-%d}. Each layer is a \
file; its contract says what belongs there.
- Before you answer about the past, or say that you don't know: `recall search "QUESTION"`, then \
`recall get FILE` to read on.
- When you learn a lasting fact, preference or rule, write it down at once: `recall remember \
"FACT"`. A promise to remember is not kept otherwise.
- Record what happened and what was decided: `recall log "TEXT"`.
- When a fact changes: `recall remember "NEW" --replaces "OLD"`. To remove one: `recall forget \
FILE:LINE "TEXT"`. If two hits conflict: `recall review --help`."""
_CHAT_GUIDE = """\
Other people are in this chat, so this is only the part of your memory that is meant for it. Today \
is {today:%A, %Y-%m-%d}."""
_CHAT_COMMANDS = """\
- Before you answer about the past: `recall --chat {chat} search "QUESTION"`, then `get FILE`.
- Record what was decided here: `recall --chat {chat} log "TEXT"`."""
_GUIDE_TO_PAST = (
    "This is your memory as it was on {then:%A, %Y-%m-%d at %H:%M}. It may not hold now."
)


def wake(places: Places, history: History, request: Wake) -> Woken:
    return wake_text(
        places.index,
        history,
        places.find(request.dir),
        request.budget,
        request.as_of,
    )


def wake_text(
    index: ScopedIndex,
    history: History,
    place: Place,
    budget: int | None,
    as_of: str | None = None,
) -> Woken:
    budget = budget_of(place, budget)
    if as_of is None:
        guide, (quotes, problems) = command_guide(place), gather(index, place)
        if history.author.kind != "program":  # The viewer would use up the one line of the day.
            guide += reminder(index, place)
    else:
        past = past_of(history, place, as_of)
        guide = _GUIDE_TO_PAST.format(then=local_time(past.moment))
        quotes, problems = gather_past(place, past), past.problems
        problems = problems if place.scope.audience.chat is None else []
    fitted = envelope.fit(guide, quotes, problems, budget)
    text = envelope.render(fitted.blocks)
    return Woken(text, place.layout.name, estimate_tokens(text), fitted.layers, budget)


def command_guide(place: Place) -> str:
    if (chat := place.scope.audience.chat) is not None:
        return chat_guide(place, _CHAT_COMMANDS.format(chat=shlex.quote(chat)))
    guide, instance = _GUIDE.format(today=place.today()), place.instance
    if place.scope.group is not None:
        return f"{guide}\nIf `recall` is not on the PATH, it is {CONTAINER_PATH}/recall."
    guide += project_guide(place, "`--global`", "`--all-projects`")
    return guide if instance.is_default else f"{guide}\nAlways add `--index {instance.name}`."


def project_guide(place: Place, to_personal: str, to_all: str) -> str:
    if place.personal is None:
        return ""
    return (
        f"\n- You are in the project {place.collection.project}, and what you write stays in it. "
        f"For what holds for the user in every project, add {to_personal}. A search leaves other "
        f"projects out; add {to_all} only if the user asks about them."
    )


def chat_guide(place: Place, tools: str) -> str:
    return f"{_CHAT_GUIDE.format(today=place.today())}\n{tools}"


def budget_of(place: Place, asked: int | None) -> int:
    if asked is not None and asked < SMALLEST_BUDGET:
        raise InvalidRequest(f"A budget is at least {SMALLEST_BUDGET} tokens; got {asked}")
    return place.config.memory.budget if asked is None else min(asked, 1 << 30)
