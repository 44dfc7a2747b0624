"""The real agents, each in a scratch home and talking only to the mock."""

import json
import socket
import subprocess
import uuid
from contextlib import contextmanager

from harness import wait_until
from hosts.mock_model import Call, Say

_KEPT_VARIABLES = ("HOME", "PATH", "LANG", "RECALLD_MODEL")


class Program:
    """One conversation at a time, in `folder`. Each turn is a run of the program."""

    name: str
    program: str
    settings: tuple[str, ...]
    """The files that `setup` changes, below the home."""

    def __init__(self, home, model, installed):
        self.home, self.model = home, model
        self.folder = home.path / "project"
        self.folder.mkdir(exist_ok=True)
        # No key or address of the user's own may reach the program.
        self.env = {name: home.env[name] for name in _KEPT_VARIABLES if name in home.env}
        self.env["PATH"] = f"{installed}:{self.env['PATH']}"
        self.env |= dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), model.url)
        self.env |= {"NO_PROXY": "127.0.0.1,localhost", "DO_NOT_TRACK": "1"}
        self.configure()

    def set_up(self, *args):
        return self.home.run("setup", self.name, *args, env={"PATH": self.env["PATH"]})

    def run(self, *args, script=()):
        """The requests of the agent's own turns, which offer tools."""
        self.model.script, self.model.requests = list(script), []
        self.done = subprocess.run(
            [self.program, *args],
            env=self.env,
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=400,
        )
        assert self.done.returncode == 0, self.done.stdout[-3000:] + self.done.stderr[-3000:]
        return [request for request in self.model.requests if request.body.get("tools")]


class ClaudeCode(Program):
    name, program = "claude-code", "claude"
    settings = (".claude/settings.json",)

    def configure(self):
        self.home.write(".claude/settings.json", '{"permissions": {"deny": ["WebFetch"]}}')
        self.env |= {"ANTHROPIC_BASE_URL": self.model.url, "ANTHROPIC_API_KEY": "none"}
        self.env |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1"}

    def start(self, prompt, *script):
        self.session = str(uuid.uuid4())
        return self.run("-p", prompt, "--session-id", self.session, script=script)

    def resume(self, prompt, *script):
        return self.run("-p", prompt, "--resume", self.session, script=script)

    def compact_and_resume(self, prompt, *script):
        self.resume("/compact")
        return self.resume(prompt, *script)

    def call(self, tool, **arguments):
        return Call(f"mcp__recall__{tool}", arguments)


class Codex(Program):
    name, program = "codex", "codex"
    settings = (".codex/config.toml", ".codex/hooks.json")

    def configure(self):
        config = f"""\
# Mine.
model = "mock"
model_provider = "mock"
model_auto_compact_token_limit = 150000
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false

[model_providers.mock]
name = "mock"
base_url = "{self.model.url}/v1"
wire_api = "responses"
supports_websockets = false
"""
        self.home.write(".codex/config.toml", config)

    def start(self, prompt, *script):
        return self.run("exec", "--skip-git-repo-check", prompt, script=script)

    def resume(self, prompt, *script):
        return self.run("exec", "--skip-git-repo-check", "resume", "--last", prompt, script=script)

    def compact_and_resume(self, prompt, *script):
        self.resume("Go on.", Say("That was long.", 200_000))
        return self.resume(prompt, *script)

    def call(self, tool, **arguments):
        return Call(tool, arguments, "mcp__recall")


class Gemini(Program):
    name, program = "gemini", "gemini"
    settings = (".gemini/settings.json", ".gemini/policies/recall.toml")

    def configure(self):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "model": {"name": "gemini-2.5-pro"},
        }
        self.home.write(".gemini/settings.json", f"// Mine.\n{json.dumps(settings, indent=2)}\n")
        self.env |= {"GOOGLE_GEMINI_BASE_URL": self.model.url, "GEMINI_API_KEY": "none"}
        self.env |= {"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_CLI_NO_RELAUNCH": "true"}

    def start(self, prompt, *script):
        return self.run("-p", prompt, script=script)

    def resume(self, prompt, *script):
        return self.run("--resume", "latest", "-p", prompt, script=script)

    def compact_and_resume(self, prompt, *script):
        """It forgets the count of tokens between runs, so this one has two steps."""
        self.resume("Go on.", Say("Word after word. " * 5000))
        return self.resume(prompt, self.call("status")._replace(input_tokens=900_000), *script)

    def call(self, tool, **arguments):
        return Call(f"mcp_recall_{tool}", arguments)


class OpenClaw(Program):
    name, program = "openclaw", "openclaw"
    settings = (".openclaw/openclaw.json",)

    def configure(self):
        self.folder = self.home.path / ".openclaw/workspace"
        self.folder.mkdir(parents=True, exist_ok=True)
        model = {"id": "mock", "name": "mock", "contextWindow": 200_000, "maxTokens": 4096}
        provider = {"baseUrl": self.model.url, "apiKey": "none", "api": "anthropic-messages"}
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        auth = {"mode": "token", "token": uuid.uuid4().hex}
        settings = {
            "gateway": {"mode": "local", "bind": "loopback", "port": self.port, "auth": auth},
            "update": {"checkOnStart": False},
            "logging": {"file": str(self.home.path / "openclaw.log")},
            "models": {"providers": {"mock": provider | {"models": [model]}}},
            "agents": {"defaults": {"model": {"primary": "mock/mock"}, "skipBootstrap": True}},
        }
        text = json.dumps(settings, indent=2).replace('"update"', "// Mine.\n  update")
        self.home.write(".openclaw/openclaw.json", text)
        self.env |= {"OPENCLAW_NO_AUTO_UPDATE": "1", "OPENCLAW_DISABLE_BONJOUR": "1"}

    @contextmanager
    def gateway(self):
        log = self.home.write("gateway.log", "")
        with open(log, "w") as output:
            pipes = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = subprocess.Popen([self.program, "gateway", "run"], env=self.env, **pipes)
        try:
            wait_until(lambda: "] ready" in log.read_text() or process.poll() is not None, 400)
            assert process.poll() is None, log.read_text()
            yield
        finally:
            process.terminate()
            process.wait()

    def start(self, prompt, *script):
        return self.resume(prompt, *script)

    def resume(self, prompt, *script):
        return self.run("agent", "--local", "--agent", "main", "--message", prompt, script=script)

    def compact_and_resume(self, prompt, *script):
        self.resume("Go on.", Say("Word after word. " * 5000, 195_000))
        return self.resume(prompt, *script)

    def call(self, tool, **arguments):
        return Call({"query": "memory_search"}.get(tool, f"memory_{tool}"), arguments)
