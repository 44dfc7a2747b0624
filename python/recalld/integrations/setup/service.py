"""`setup service`: a systemd user unit, or a launchd agent."""

import os
import plistlib
import shlex
import subprocess
import sys
from pathlib import Path

from recalld.errors import RecallError
from recalld.integrations.setup.plan import Plan, client_path, xdg_folder

_INHERITED = (
    # These choose the instance, so the service must agree with the shell.
    "RECALLD_HOME",
    "XDG_CONFIG_HOME",
    "XDG_CACHE_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "RECALLD_MODEL",
    "HF_ENDPOINT",
    # For update commands and summarisers.
    "PATH",
)
_MANAGER_SECONDS = 60


def set_up(plan: Plan) -> None:
    plan.ctx.words(0, 0)
    instance, client = plan.ctx.instance, client_path()
    name = "recalld" if instance.is_default else f"recalld-{instance.name}"
    # A client may have started a daemon already; the service takes over from it.
    stop = [str(client), *plan.index_flags, "daemon", "stop"]
    run = [str(client.with_name("recalld")), "run", *plan.index_flags]
    environment = {key: os.environ[key] for key in _INHERITED if os.environ.get(key)}
    if "RECALLD_HOME" in environment:
        environment["RECALLD_HOME"] = os.path.abspath(environment["RECALLD_HOME"])
    if sys.platform == "darwin":
        _launchd(plan, name, launchd_agent(name, stop, run, environment))
    else:
        _systemd(plan, f"{name}.service", systemd_unit(stop, run, environment))


def systemd_unit(stop: list[str], run: list[str], environment: dict[str, str]) -> str:
    settings = "".join(f"Environment={_quoted(f'{k}={v}')}\n" for k, v in environment.items())
    return f"""\
# From `recall setup service`.
[Unit]
Description=recalld memory search

[Service]
ExecStartPre=-{" ".join(map(_quoted, stop))}
ExecStart={" ".join(map(_quoted, run))}
{settings}Restart=always
RestartSec=3

[Install]
WantedBy=default.target
"""


def launchd_agent(name: str, stop: list[str], run: list[str], environment: dict[str, str]) -> str:
    agent = {
        "Label": name,
        "ProgramArguments": ["/bin/sh", "-c", f"{shlex.join(stop)}; exec {shlex.join(run)}"],
        "EnvironmentVariables": environment,
        "RunAtLoad": True,
        "KeepAlive": True,
    }
    return plistlib.dumps(agent).decode()


def _systemd(plan: Plan, unit: str, text: str) -> None:
    folder = xdg_folder("XDG_CONFIG_HOME", ".config") / "systemd/user"
    systemctl = ["systemctl", "--user"]
    has_manager = _output([*systemctl, "show-environment"]) is not None
    is_active = has_manager and _output([*systemctl, "is-active", unit]) is not None
    if plan.undo and is_active:
        _run(plan, [*systemctl, "stop", unit])
    plan.write(folder / unit, text)
    plan.link(folder / "default.target.wants" / unit, folder / unit)
    if has_manager and plan.has_changes:
        _run(plan, [*systemctl, "daemon-reload"])
    if plan.undo:
        return
    if not has_manager:
        start = f"systemctl --user daemon-reload && systemctl --user start {unit}"
        plan.note(f"No systemd user manager answers here. Once one does, run:\n  {start}")
    elif plan.has_changes or not is_active:
        _run(plan, [*systemctl, "restart", unit])
    lingers = _output(["loginctl", "show-user", str(os.getuid()), "--property=Linger", "--value"])
    if lingers != "yes":
        plan.note(
            "The service runs only while you are logged in. On a server, also run:\n"
            "  loginctl enable-linger"
        )


def _launchd(plan: Plan, name: str, text: str) -> None:
    file, domain = Path.home() / "Library/LaunchAgents" / f"{name}.plist", f"gui/{os.getuid()}"
    is_loaded = _output(["launchctl", "print", f"{domain}/{name}"]) is not None
    plan.write(file, text)
    if is_loaded and (plan.undo or plan.has_changes):
        _run(plan, ["launchctl", "bootout", f"{domain}/{name}"])
    if not plan.undo and (plan.has_changes or not is_loaded):
        _run(plan, ["launchctl", "bootstrap", domain, str(file)])


def _quoted(word: str) -> str:
    for special, escaped in (("\\", "\\\\"), ('"', '\\"'), ("%", "%%"), ("\n", "\\n")):
        word = word.replace(special, escaped)
    return f'"{word}"'


def _finished(argv: list[str]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            argv,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_MANAGER_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(argv, 1, "", str(error))


def _output(argv: list[str]) -> str | None:
    """None if it fails."""
    finished = _finished(argv)
    return None if finished.returncode else finished.stdout.strip()


def _run(plan: Plan, argv: list[str]) -> None:
    def run() -> None:
        if (finished := _finished(argv)).returncode:
            reason = " ".join(finished.stderr.split())
            raise RecallError(f"`{shlex.join(argv)}` failed ({reason}); fix that and run it again")

    plan.step(f"Run {shlex.join(argv)}", run)
