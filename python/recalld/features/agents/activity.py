"""When each agent's hooks last ran. It is the time of an empty file."""

from contextlib import suppress
from pathlib import Path

from recalld.base.instance import Instance

NANOCLAW = "nanoclaw"
"""Stands for the agents of all groups."""


def note_hook(instance: Instance, agent: str) -> None:
    with suppress(OSError):
        _file(instance, agent).touch()


def last_hook(instance: Instance, agent: str) -> float | None:
    try:
        return _file(instance, agent).stat().st_mtime
    except OSError:
        return None


def _file(instance: Instance, agent: str) -> Path:
    return instance.lock_file.with_suffix(f".{agent}.hook")
