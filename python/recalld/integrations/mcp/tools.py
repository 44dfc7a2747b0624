"""Declaring MCP tools. A tool is an adapter over `Client`, whose daemon enforces the rights."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

from msgspec import Struct

from recalld.client import Client

MODULES: tuple[str, ...] = (
    # Beside this one. Their order is the order of `tools/list`.
    "find",
    "openclaw",
    "memory",
    "conversations",
)


class Parameters(Struct, rename="camel"):
    """Subclass for a tool's arguments. Describe each with `Annotated[T, Meta(description=…)]`."""


class Resource(NamedTuple):
    uri: str
    text: str


class Answer(NamedTuple):
    content: list[str | Resource]
    structured: object = None
    """A Struct or a dict, sent as `structuredContent`."""


HandlerT = TypeVar("HandlerT", bound=Callable[[Client, Any], Answer | str])


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: type[Parameters]
    handler: Callable[[Client, Any], Answer | str]
    writes: bool


_TOOLS: dict[str, Tool] = {}


def tool(
    name: str, description: str, parameters: type[Parameters], *, writes: bool = False
) -> Callable[[HandlerT], HandlerT]:
    """Register a handler. A `RecallError` that it raises becomes the tool's error.

    A tool that `writes` is neither listed for nor callable by a read-only caller.
    """

    def register(handler: HandlerT) -> HandlerT:
        _TOOLS[name] = Tool(name, description, parameters, handler, writes)
        return handler

    return register


def offered(may_write: bool) -> dict[str, Tool]:
    for module in MODULES:
        import_module(f"{__package__}.{module}")
    return {name: found for name, found in _TOOLS.items() if may_write or not found.writes}
