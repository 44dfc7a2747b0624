"""The public surface, described as lists of facts. A later version may only add to each list.

The exception is a list named `required`, which a later version may only shorten.
"""

import inspect
import json
import pkgutil
import shlex
from importlib import import_module

import msgspec
from msgspec import inspect as types

import recalld
import recalld.protocol
from recalld.protocol.base import Request, reply_type
from wire import exchange

_MAY_BE_EMPTY = ("warnings", "errors", "problems")


def run_over_socket(socket, *args):
    """The exit code and the output. This is all that `recall` does, without starting a process."""
    *frames, (_, last) = exchange(socket, {"op": "run", "args": args})
    return json.loads(last)["exit_code"], "".join(text for kind, text in frames if kind == "O")


def usage_of(socket, command):
    """The first line of its help; empty for an unknown command."""
    code, output = run_over_socket(socket, *command.split(), "--help")
    return output.partition("\n")[0] if code == 0 else ""


def flags_of(socket, command, candidates):
    """Those that it knows, as `--switch` or `--option VALUE`, whether its help lists them or not.

    Beside `--help` nothing runs, and only a known flag that is misused is an error.
    """
    known = []
    for flag in candidates:
        bare, valued = (
            run_over_socket(socket, *command.split(), "--help", spelling)[0] == 0
            for spelling in (flag, f"{flag}=1")
        )
        if bare != valued:
            known.append(flag if bare else f"{flag} VALUE")
    return known


def keys_of(value, path=""):
    """Each path through a JSON value, with the type at its end."""
    if isinstance(value, dict):
        found = set()
        for key, item in value.items():
            found |= {
                f"{path}.{key}",
                *keys_of([] if key in _MAY_BE_EMPTY else item, f"{path}.{key}"),
            }
        return found
    if isinstance(value, list):
        return {f"{path}: list"}.union(*(keys_of(item, f"{path}[]") for item in value))
    names = {bool: "boolean", int: "number", float: "number", str: "string"}
    return set() if value is None else {f"{path}: {names[type(value)]}"}


def command_keys(home, lines):
    """Runs each line, such as `hook stop < TEXT`. The later ones depend on the earlier."""
    keys, lesson = {}, ""
    for line in lines:
        command, _, stdin = line.partition(" < ")
        done = home.run(*shlex.split(command.replace("LESSON", lesson)), input=stdin, check=False)
        keys[line] = {f"exit code {done.returncode}"}
        if done.stdout.startswith(("{", "[")):
            reply = json.loads(done.stdout)
            keys[line] |= keys_of(reply)
            lesson = reply["id"] if command.startswith("lessons add") else lesson
    return keys


def socket_keys(socket, requests):
    keys = {}
    for request in requests:
        kind, payload = exchange(socket, json.loads(request))[-1]
        reply = json.loads(payload)
        keys[request] = keys_of(reply) | {f"frame {kind}"}
        if kind == "!":
            keys[request].add(f"code {reply['code']}")
    return keys


def mcp_tools(session):
    facts = {}
    for name, tool in session.tools().items():
        schema = tool.input_schema
        facts[name] = set(_schema_facts(schema, schema.get("$defs", {}), ""))
        facts[f"{name} required"] = set(schema.get("required", ()))
    return facts


def mcp_keys(session, calls):
    keys = {}
    for call in calls:
        tool, _, arguments = call.partition(" ")
        result = session.call(tool, **json.loads(arguments))
        keys[call] = keys_of(result.structured_content)
        keys[call] |= {f"content {block.type}" for block in result.content}
    return keys


def protocol():
    facts = {}
    for found in pkgutil.iter_modules(recalld.protocol.__path__):
        module = import_module(f"recalld.protocol.{found.name}")
        public = {name: value for name, value in vars(module).items() if name[0] != "_"}
        facts[found.name] = set(public)
        for name, value in public.items():
            if isinstance(value, bytes) or name == "PROTOCOL_VERSION":
                facts[found.name].add(f"{name} = {value!r}")
            elif inspect.isclass(value) and issubclass(value, msgspec.Struct):
                facts |= _struct_facts(f"{found.name}.{name}", value)
    return facts


def python_api():
    facts = {"__all__": set(recalld.__all__)}
    for name in recalld.__all__:
        kind = getattr(recalld, name)
        members = [each for each in dir(kind) if each[0] != "_" and not hasattr(Exception, each)]
        bases = [base.__name__ for base in kind.__mro__[1:]]
        facts[name] = {*members, *(f"is a {base}" for base in bases if base in recalld.__all__)}
        for member in members if issubclass(kind, Exception) else ["__init__", *members]:
            if inspect.isfunction(method := getattr(kind, member)):
                facts |= _signature_facts(f"{name}.{member}", inspect.signature(method))
    return facts


def broken_promises(recorded, now):
    broken = []
    for subject, facts in recorded.items():
        if subject not in now:
            broken.append(f"{subject}: is gone")
        elif subject.endswith(" required"):
            broken += (f"{subject}: now also {name}" for name in sorted({*now[subject]} - {*facts}))
        else:
            broken += (f"{subject}: lost {fact}" for fact in facts if fact not in now[subject])
    return broken


def _schema_facts(schema, definitions, path):
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    kinds = schema.get("type", [])
    yield from (f"{path}: {kind}" for kind in ([kinds] if isinstance(kinds, str) else kinds))
    yield from (f"{path} = {choice}" for choice in schema.get("enum", ()))
    for option in schema.get("anyOf", ()):
        yield from _schema_facts(option, definitions, path)
    for name, nested in schema.get("properties", {}).items():
        yield from _schema_facts(nested, definitions, f"{path}.{name}")
    if "items" in schema:
        yield from _schema_facts(schema["items"], definitions, f"{path}[]")


def _struct_facts(name, struct):
    """Callers construct requests and what goes into them, so there the order of fields counts."""
    is_request = issubclass(struct, Request) and struct is not Request
    is_constructed = is_request or struct.__name__ in ("Envelope", "SubQuery", "Summary", "Turn")
    fields, facts = types.type_info(struct).fields, set()
    for position, field in enumerate(fields):
        facts |= {f"{field.encode_name}: {option}" for option in _options(field.type)}
        if field.name != field.encode_name:
            facts.add(f"{field.encode_name} is the attribute {field.name}")
        if is_constructed:
            facts.add(f"{field.encode_name} is argument {position}")
    if is_request:
        facts.add(f"op {struct.__struct_config__.tag}")
        facts |= {f"reply is a {base.__name__}" for base in _structs_among(reply_type(struct))}
    required = {field.name for field in fields if field.required}
    return {name: facts} | ({f"{name} required": required} if is_constructed else {})


def _structs_among(struct):
    return [base for base in struct.__mro__ if base.__module__.startswith("recalld.")]


def _options(kind):
    match kind:
        case types.Metadata():
            return _options(kind.type)
        case types.UnionType():
            return [option for each in kind.types for option in _options(each)]
        case types.LiteralType():
            return [repr(value) for value in kind.values]
        case types.ListType():
            return [f"list of {option}" for option in _options(kind.item_type)]
        case types.StructType():
            return [base.__name__ for base in _structs_among(kind.cls)]
    return [type(kind).__name__.removesuffix("Type").lower()]


def _signature_facts(name, signature):
    facts, required = set(), set()
    for position, each in enumerate(list(signature.parameters.values())[1:]):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            facts.add(each.kind.description)
            continue
        if each.kind != each.POSITIONAL_ONLY:
            facts.add(f"{each.name}=")
        if each.kind != each.KEYWORD_ONLY:
            facts.add(f"{each.name} is argument {position}")
        if each.default is each.empty:
            required.add(each.name)
    return {name: facts, f"{name} required": required}
