"""The table of tools as a server of the MCP SDK."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import anyio
import msgspec
from mcp import MCPError, types
from mcp.server import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.message import SessionMessage

from recalld.base.errors import Forbidden, InvalidRequest, RecallError
from recalld.base.version import VERSION
from recalld.client import Client
from recalld.frontends.mcp import find
from recalld.frontends.mcp.arguments import parse_arguments
from recalld.frontends.mcp.table import TOOLS, review_prompt
from recalld.frontends.mcp.tools import Answer, Resource, Tool

MARKDOWN = "text/markdown"
MOST_CALLS_AT_ONCE = 8
INSTRUCTIONS = (
    "Searches and reads the user's notes and memory, which are markdown files. Ask `query` in "
    "plain words; a note is found as soon as it is saved. Read around a hit with `get`. A score "
    "of 0.5 and up is a confident hit, and one under 0.3 is weak. `status` lists the collections."
)

_NAMED_IN_GUIDE = ("query", "get", "remember", "log")

T = TypeVar("T")
Context = ServerRequestContext[Any, Any]


class Requester:
    """Whoever a request is from. Each has threads of its own, so a flood stalls nobody else."""

    def __init__(
        self, client: Client, may_write: bool, threads: anyio.CapacityLimiter | None = None
    ) -> None:
        """Without `threads`, the event loop serves this request alone."""
        self.client, self.may_write, self._threads = client, may_write, threads

    async def run(self, work: Callable[[Client], T]) -> T:
        if self._threads is None:
            return work(self.client)
        return await anyio.to_thread.run_sync(
            work, self.client, abandon_on_cancel=True, limiter=self._threads
        )


def offered(may_write: bool) -> dict[str, Tool]:
    return {tool.name: tool for tool in TOOLS if may_write or not tool.writes}


def answer_request(name: str, client: Client, request: str, opening: str | None) -> str:
    """One request of a session that the SDK does not hold, so it is shown the `opening` again."""
    try:
        lines = filter(None, (opening, request))
        requests = [types.JSONRPCRequest.model_validate_json(line) for line in lines]
    except ValueError:
        raise InvalidRequest("Not a valid JSON-RPC request") from None
    server = build_server(name, lambda _: Requester(client, may_write=True))
    answer = anyio.run(_last_answer, server, requests)
    return answer.message.model_dump_json(by_alias=True, exclude_unset=True)


async def _last_answer(server: Server[Any], requests: list[types.JSONRPCRequest]) -> SessionMessage:
    to_server, incoming = anyio.create_memory_object_stream[SessionMessage | Exception](1)
    outgoing, from_server = anyio.create_memory_object_stream[SessionMessage](1)
    async with from_server, anyio.create_task_group() as tasks, to_server:
        tasks.start_soon(server.run, incoming, outgoing, server.create_initialization_options())
        for request in requests:
            await to_server.send(SessionMessage(request))
            answer = await from_server.receive()
    return answer


def build_server(name: str, caller_of: Callable[[Context], Requester]) -> Server[Any]:
    async def list_tools(context: Context, _: object) -> types.ListToolsResult:
        tools = offered(caller_of(context).may_write).values()
        return types.ListToolsResult(tools=[_declared(each) for each in tools])

    async def call_tool(
        context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        caller, tool = caller_of(context), offered(may_write=True).get(params.name)
        if tool is None:
            raise MCPError(types.INVALID_PARAMS, f"Unknown tool: {params.name}")
        try:
            if tool.writes and not caller.may_write:
                raise Forbidden(f"Not allowed here: {tool.name} needs a group's token")
            given, warnings = parse_arguments(params.arguments or {}, tool.parameters)
            opening = context.session.client_params
            name = opening.client_info.name if opening else None
            answer = await caller.run(lambda client: tool.handler(client.named(name, "mcp"), given))
        except RecallError as error:
            return types.CallToolResult(content=[_content(str(error))], is_error=True)
        content, structured = answer if isinstance(answer, Answer) else Answer([answer])
        result = types.CallToolResult(content=[_content(part) for part in (*content, *warnings)])
        if structured is not None:
            result.structured_content = msgspec.to_builtins(structured)
            if warnings:  # Some agents show their model only this form.
                result.structured_content["warnings"] = warnings
        return result

    async def list_resources(context: Context, _: object) -> types.ListResourcesResult:
        return types.ListResourcesResult(resources=[])

    async def list_templates(context: Context, _: object) -> types.ListResourceTemplatesResult:
        template = types.ResourceTemplate(
            name="document",
            uri_template="qmd://{+path}",
            description="A file, as COLLECTION/PATH",
            mime_type=MARKDOWN,
        )
        return types.ListResourceTemplatesResult(resource_templates=[template])

    async def read_resource(
        context: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        try:
            document = await caller_of(context).run(lambda client: client.get(params.uri))
        except RecallError as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from None
        return types.ReadResourceResult(
            contents=[_text_of(find.as_resource(document, document.text))]
        )

    async def list_prompts(context: Context, _: object) -> types.ListPromptsResult:
        prompt = review_prompt()
        declared = types.Prompt(name=prompt.name, description=prompt.description)
        return types.ListPromptsResult(prompts=[declared] * caller_of(context).may_write)

    async def get_prompt(_: Context, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        if params.name != (prompt := review_prompt()).name:
            raise MCPError(types.INVALID_PARAMS, f"Unknown prompt: {params.name}")
        message = types.PromptMessage(role="user", content=_content(prompt.text))
        return types.GetPromptResult(description=prompt.description, messages=[message])

    return Server(
        name,
        version=VERSION,
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_prompts=list_prompts,
        on_get_prompt=get_prompt,
        on_list_resources=list_resources,
        on_list_resource_templates=list_templates,
        on_read_resource=read_resource,
    )


@cache
def _declared(tool: Tool) -> types.Tool:
    schema = msgspec.json.schema(tool.parameters)
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=_flat(schema, schema.pop("$defs")),
        annotations=types.ToolAnnotations(
            read_only_hint=not tool.writes, destructive_hint=tool.may_lose, open_world_hint=False
        ),
        # Claude Code otherwise makes the model look a tool up before it can call it.
        _meta={"anthropic/alwaysLoad": True} if tool.name in _NAMED_IN_GUIDE else None,
    )


def _flat(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Without `$ref` and `anyOf [T, null]`, which some models' tool calling does not take."""
    schema = dict(schema)
    options = [option for option in schema.get("anyOf", ()) if option != {"type": "null"}]
    if len(options) == 1:
        del schema["anyOf"]
        schema = options[0] | schema
    if reference := schema.pop("$ref", None):
        definition = definitions[reference.rpartition("/")[2]]
        schema = {k: v for k, v in definition.items() if k not in ("title", "description")} | schema
    if schema.get("default", "") is None:
        del schema["default"]
    if all(isinstance(choice, str) for choice in schema.get("enum", [None])):
        schema["type"] = "string"
    if "items" in schema:
        schema["items"] = _flat(schema["items"], definitions)
    if "properties" in schema:
        schema["properties"] = {k: _flat(v, definitions) for k, v in schema["properties"].items()}
    return schema


def _text_of(resource: Resource) -> types.TextResourceContents:
    return types.TextResourceContents(uri=resource.uri, mime_type=MARKDOWN, text=resource.text)


def _content(part: str | Resource) -> types.ContentBlock:
    if isinstance(part, Resource):
        return types.EmbeddedResource(resource=_text_of(part))
    return types.TextContent(text=part)
