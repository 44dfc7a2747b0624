"""Makes the notes that Claude Code keeps on a project searchable from that project."""

import re
from contextlib import suppress
from pathlib import Path

from recalld.base.errors import RecallError
from recalld.base.worktrees import project_of
from recalld.features.agents.table import CLAUDE_CODE
from recalld.features.places.finder import Places


def watch_claude_memory(places: Places, transcript: str | None) -> None:
    """Claude Code's own `transcript` shows where its projects are, whatever its environment."""
    if places.caller.cwd is None:
        return
    project = project_of(places.caller.cwd)
    projects = Path(transcript).parent.parent if transcript else CLAUDE_CODE.folder() / "projects"
    folder = projects / re.sub("[^A-Za-z0-9]", "-", str(project)) / "memory"
    with suppress(RecallError, OSError, ValueError):
        if folder.is_absolute() and any(folder.glob("*.md")):
            places.watch_for_project(folder, project, f"claude-{project.name}")
