"""The memory tools. Each tool costs an agent context, so the rarer operations are commands only."""

from typing import Annotated

from msgspec import Meta

from recalld.client import Client
from recalld.frontends.integrations.mcp.tools import Parameters, Tool


class RememberParameters(Parameters, rename={"global_": "global"}):
    text: Annotated[str, Meta(description="One fact, clear without this conversation")]
    to: Annotated[str | None, Meta(description="A file; by default the one that fits")] = None
    section: Annotated[str | None, Meta(description="A heading in that file")] = None
    global_: Annotated[bool, Meta(description="For all groups or projects")] = False


class LogParameters(Parameters):
    text: Annotated[str, Meta(description="What happened or was decided")]


class WakeParameters(Parameters):
    budget: Annotated[int | None, Meta(description="Most tokens to return")] = None
    shared: Annotated[bool, Meta(description="Others are in this chat: omit private files")] = False


def remember(client: Client, given: RememberParameters) -> str:
    done = client.remember(given.text, global_=given.global_, to=given.to, section=given.section)
    reason = f" ({done.reason})" if done.reason and done.added else ""
    lines = [f"{'Remembered' if done.added else 'Already'} in {done.path}:{done.line}{reason}"]
    lines += [f"Similar, maybe outdated: {s.text} ({s.path}:{s.line})" for s in done.similar]
    return "\n".join([*lines, *done.warnings])


def log(client: Client, given: LogParameters) -> str:
    done = client.log(given.text)
    return "\n".join([f"Logged in {done.path}:{done.line}", *done.warnings])


def wake(client: Client, given: WakeParameters) -> str:
    return client.wake(budget=given.budget, shared=given.shared).text


TOOLS = [
    Tool(
        "remember",
        "Save a lasting fact, preference or rule to long-term memory, as soon as you learn it.",
        RememberParameters,
        remember,
        writes=True,
    ),
    Tool("log", "Add an event or a decision to today's log.", LogParameters, log, writes=True),
    Tool(
        "wake",
        "Load long-term memory and the last two days. Call it once, at the start of a "
        "conversation, unless <persistent-memory> is already there.",
        WakeParameters,
        wake,
    ),
]
