"""`setup openclaw`: watches the workspace, and prints the entry for OpenClaw's own config."""

import json
import os
import shlex
from pathlib import Path

from recalld.base.errors import NotFound
from recalld.client import Client
from recalld.config.store import ConfigStore, Table, load_config
from recalld.engine.access.collections import resolve
from recalld.frontends.integrations.setup.plan import Plan, client_path
from recalld.protocol.folders import RemoveCollection

SERVER_NAME = "recall"


def set_up(plan: Plan) -> None:
    words, instance = plan.ctx.words(0, 1), plan.ctx.instance
    workspace = resolve(words[0]) if words else _usual_workspace()
    config = load_config(instance.config_file)
    is_registered = config.memory.places.get(str(workspace)) == "openclaw"
    client = Client(index=instance.name)
    if plan.undo:
        names = [name for name, c in config.collections.items() if resolve(c.path) == workspace]

        def unregister() -> None:
            for name in names:
                client.call(RemoveCollection(name))
            ConfigStore(instance.config_file).edit(lambda d: _forget(d, workspace))

        if is_registered:
            plan.step(f"Stop watching {workspace}; its files stay", unregister)
        plan.note(f"To remove the MCP server: openclaw mcp unset {SERVER_NAME}")
        return
    if not workspace.is_dir():
        raise NotFound(f"No OpenClaw workspace at {workspace}; name it: recall setup openclaw DIR")
    if not is_registered:
        plan.step(f"Watch {workspace}", lambda: client.init(workspace, layout="openclaw"))
    # The server's working directory is what makes the workspace its memory.
    server = {
        "command": str(client_path()),
        "args": [*plan.index_flags, "mcp"],
        "cwd": str(workspace),
    }
    entry = json.dumps({"mcp": {"servers": {SERVER_NAME: server}}}, indent=2, ensure_ascii=False)
    command = shlex.join(["openclaw", "mcp", "set", SERVER_NAME, json.dumps(server)])
    plan.note(f"Add this to openclaw.json:\n{entry}")
    plan.note(f"Or run:\n{command}")


def _usual_workspace() -> Path:
    if named := os.environ.get("OPENCLAW_WORKSPACE_DIR"):
        return resolve(named)
    profile = os.environ.get("OPENCLAW_PROFILE", "default")
    return resolve("~/.openclaw/workspace" + ("" if profile in ("", "default") else f"-{profile}"))


def _forget(document: Table, workspace: Path) -> None:
    document.get("memory", {}).get("places", {}).pop(str(workspace), None)
