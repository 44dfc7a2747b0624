"""Runs the same commands through qmd and through recalld, and compares what a caller sees.

It fails on a difference that is not declared, on a declared one that has gone, and on one that
docs/guides/qmd.md does not list.
"""

import asyncio
import difflib
import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from mcp import Client, StdioServerParameters

from peer import qmd_command
from qmd_cases import CASES, HTTP_CASES, MCP_CASES, NOTES, Case

DOCS = Path(__file__).resolve().parent.parent / "docs/guides/qmd.md"
MASKS = (
    (r"Score: [ \d]{3}%", "Score: N%"),
    (r"(?m)^(#\w{6} )\d+%", r"\1N%"),
    (r"(?m)(^|,)[01]\.(\d{2}|\d{4}),", lambda found: f"{found[1]}N.{'N' * len(found[2])},"),
    (r"\d+[smhd] ago", "N ago"),
    (r"\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}Z", "TIME"),
    (r"\nRun 'qmd embed' to update embeddings.*\n", ""),
)


class Seen(NamedTuple):
    exit: object
    stdout: str
    stderr: str


@dataclass
class Side:
    command: list[str]
    home: Path

    def __post_init__(self) -> None:
        for position, (name, text) in enumerate(NOTES.items()):
            file = self.home / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
            os.utime(file, (1_600_000_000 + position,) * 2)

    @property
    def env(self) -> dict[str, str]:
        dropped = ("XDG_", "QMD_", "RECALLD_", "INDEX_PATH")
        kept = {key: value for key, value in os.environ.items() if not key.startswith(dropped)}
        # qmd runs without its models here, so recalld does too.
        return kept | {"HOME": str(self.home), "PWD": str(self.home), "RECALLD_MODEL": "none"}

    def masked(self, text: str) -> str:
        text = text.replace(str(self.home), "~")
        for pattern, replacement in MASKS:
            text = re.sub(pattern, replacement, text)  # type: ignore[call-overload]
        return text

    def run(self, line: str) -> Seen:
        argv = [*self.command, *(w.replace("~", str(self.home)) for w in shlex.split(line))]
        done = subprocess.run(
            argv, env=self.env, cwd=self.home, input="", capture_output=True, text=True
        )
        return Seen(done.returncode, self.masked(done.stdout), self.masked(done.stderr))

    async def call_tools(self) -> list[Seen]:
        program, *args = [*self.command, "mcp"]
        server = StdioServerParameters(command=program, args=args, env=self.env, cwd=self.home)
        seen = []
        async with Client(server) as client:
            tools = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
            for case in MCP_CASES:
                name, _, arguments = case.line.partition(" ")
                failed, value = False, None
                if name == "schema":
                    value = _parameters(tools[arguments])
                else:
                    result = await client.call_tool(name, json.loads(arguments))
                    failed, value = result.is_error, result.model_dump(by_alias=True, mode="json")
                    value = {key: value[key] for key in ("content", "structuredContent")}
                seen.append(self._as_seen(failed, value, failed))
        return seen

    def send_requests(self) -> list[Seen]:
        seen = []
        with self._http_server() as address:
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            for case in HTTP_CASES:
                path, header, body = case.line.split(" | ")
                headers = dict([header.split(": ")] if header != "-" else [])
                data = None if body == "-" else body.encode()
                try:
                    answer = opener.open(urllib.request.Request(address + path, data, headers))
                except urllib.error.HTTPError as error:
                    answer = error
                seen.append(self._as_seen(answer.status, json.load(answer), answer.status != 200))
        return seen

    def _as_seen(self, status: object, value: object, failed: bool) -> Seen:
        text = json.dumps(_mapped(value, self.masked), indent=2)
        return Seen(status, "", text) if failed else Seen(status, text, "")

    @contextmanager
    def _http_server(self) -> Iterator[str]:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        argv = [*self.command, "mcp", "--http", "--host", "127.0.0.1", "--port", str(port)]
        with subprocess.Popen(
            argv, env=self.env, cwd=self.home, stderr=subprocess.PIPE, process_group=0
        ) as server:
            try:
                assert server.stderr and any(b"listening" in line for line in server.stderr)
                yield f"http://127.0.0.1:{port}"
            finally:
                os.killpg(server.pid, signal.SIGTERM)  # qmd's launcher leaves its child running.


def _mapped(value: Any, change: Any) -> Any:
    if isinstance(value, dict):
        return {key: _mapped(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_mapped(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _parameters(schema: dict[str, Any]) -> dict[str, Any]:
    required = schema.get("required", [])
    return {
        name: [each["type"].replace("integer", "number"), each.get("default"), name in required]
        for name, each in schema.get("properties", {}).items()
    }


def _comparable(theirs: Any, ours: Any) -> tuple[Any, Any]:
    """Both without their scores and times, and ours without the keys that follow qmd's."""
    if isinstance(theirs, dict) and isinstance(ours, dict):
        ours = dict(list(ours.items())[: len(theirs)])
        for key in theirs.keys() & ours.keys():
            theirs[key], ours[key] = _comparable(theirs[key], ours[key])
            if key in ("score", "uptime") and isinstance(ours[key], int | float):
                theirs[key] = ours[key] = "N"
    elif isinstance(theirs, list) and isinstance(ours, list):
        for position, pair in enumerate(zip(theirs, ours, strict=False)):
            theirs[position], ours[position] = _comparable(*pair)
    elif theirs == ours:
        ours = theirs  # 0 and 0.0.
    return theirs, ours


def _outputs(case: Case, theirs: Seen, ours: Seen) -> tuple[str, str]:
    pair = theirs.stdout, ours.stdout
    if case.only:
        first, second = ("\n".join(re.findall(case.only, text, re.MULTILINE)) for text in pair)
        return first or "(qmd printed nothing to compare)", second
    try:
        values = _comparable(*map(json.loads, pair))
    except ValueError:
        return pair
    return json.dumps(values[0], indent=2), json.dumps(values[1], indent=2)


def judge(case: Case, theirs: Seen, ours: Seen) -> bool:
    outputs = _outputs(case, theirs, ours)
    complaints = [
        case.says in text if case.says else bool(text) for text in (theirs.stderr, ours.stderr)
    ]
    same = {
        "exit": theirs.exit == ours.exit,
        "stdout": outputs[0] == outputs[1],
        "stderr": all(complaints) if case.says else complaints[0] == complaints[1],
    }
    differing = " ".join(aspect for aspect, is_same in same.items() if not is_same)
    is_listed = not case.difference or f"| {case.difference} |" in DOCS.read_text()
    is_fine = differing == case.differs_in and is_listed
    verdict = "FAILED" if not is_fine else "differs" if differing else "same"
    print(f"{verdict:8} {case.line[:90]!s:90} {case.difference}".replace("\n", "␊").rstrip())
    if not is_listed:
        print(f"  docs/guides/qmd.md does not list {case.difference!r}")
    if differing != case.differs_in:
        print(f"  differs in [{differing}], declared [{case.differs_in}]")
        print(f"  qmd:     exit {theirs.exit}, stderr {theirs.stderr[:300]!r}")
        print(f"  recalld: exit {ours.exit}, stderr {ours.stderr[:300]!r}")
        lines = difflib.unified_diff(*(text.split("\n") for text in outputs), "qmd", "recalld")
        print("".join(f"  {line.rstrip()}\n" for line in list(lines)[:40]), end="")
    return is_fine


def main() -> int:
    with tempfile.TemporaryDirectory(prefix="cq", dir="/tmp") as scratch:
        root = Path(scratch).resolve()
        (root / "qmd").symlink_to(Path(sys.executable).with_name("recall"))
        theirs, ours = Side(qmd_command(), root / "a"), Side([str(root / "qmd")], root / "b")
        try:
            ours.run("collection remove memory")  # qmd starts with no collection.
            fine = [judge(case, theirs.run(case.line), ours.run(case.line)) for case in CASES]
            answers = (asyncio.run(side.call_tools()) for side in (theirs, ours))
            fine += map(judge, MCP_CASES, *answers)
            fine += map(judge, HTTP_CASES, theirs.send_requests(), ours.send_requests())
        finally:
            ours.run("daemon stop")
            ours.run("--index work daemon stop")
    declared = sum(bool(case.difference) for case in (*CASES, *MCP_CASES, *HTTP_CASES))
    print(f"\n{len(fine)} cases, {declared} of them declared to differ; {fine.count(False)} failed")
    return int(not all(fine))


if __name__ == "__main__":
    sys.exit(main())
