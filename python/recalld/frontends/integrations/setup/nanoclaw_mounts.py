"""Where each version of NanoClaw keeps a group's additional mounts, and changing them there."""

import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from recalld.base.errors import Conflict, InvalidRequest
from recalld.frontends.integrations.setup.plan import Plan, Settings

Mounts = list[dict[str, Any]]
KEY = "additionalMounts"


class Registration(NamedTuple):
    """A group that NanoClaw knows."""

    folder: str
    claude_dir: Path
    """What its containers see as ~/.claude."""
    cell: "Cell | None"
    """None where the mounts are in the group's container.json."""


class Cell(NamedTuple):
    """One value in NanoClaw's database."""

    database: Path
    table: str
    column: str
    key_column: str
    key: str
    text: str | None
    is_list: bool


def registrations(checkout: Path) -> list[Registration]:
    if (database := checkout / "data/v2.db").is_file():
        return list(_of_version_2(checkout, database))
    if (database := checkout / "store/messages.db").is_file():
        return list(_of_version_1(checkout, database))
    return []


def change_mounts(
    plan: Plan,
    checkout: Path,
    group: Registration,
    add: Callable[[Mounts], Mounts],
    remove: Callable[[Mounts], Mounts],
) -> None:
    cell = group.cell
    if cell is None:
        folder = checkout / "groups" / group.folder
        plan.edit_json(folder / "container.json", _in_settings(add), _in_settings(remove), folder)
        return
    change = remove if plan.undo else add
    try:
        old: Any = json.loads(cell.text or "null") or ([] if cell.is_list else {})
        new = change(old) if cell.is_list else dict(old)
        if isinstance(new, dict):
            _in_settings(change)(new)
    except (ValueError, TypeError, AttributeError) as error:
        raise InvalidRequest(f"{cell.column} in {cell.database} is malformed ({error})") from None
    if new != old:
        text = json.dumps(new) if new or cell.is_list else None
        verb = "Remove" if plan.undo else "Add"
        summary = f"{verb} the mount of {group.folder} in {cell.database} ({cell.table})"
        plan.step(summary, lambda: _store(cell, text))


def _in_settings(change: Callable[[Mounts], Mounts]) -> Callable[[Settings], None]:
    def apply(settings: Settings) -> None:
        old = settings.get(KEY) or []
        if new := change(old):
            settings[KEY] = new
        elif old:
            del settings[KEY]

    return apply


def _of_version_1(checkout: Path, database: Path) -> Iterator[Registration]:
    with _opened(database, "ro") as db:
        rows = db.execute("SELECT jid, folder, container_config FROM registered_groups").fetchall()
    for jid, folder, text in rows:
        cell = Cell(database, "registered_groups", "container_config", "jid", jid, text, False)
        yield Registration(folder, checkout / "data/sessions" / folder / ".claude", cell)


def _of_version_2(checkout: Path, database: Path) -> Iterator[Registration]:
    table, column = "container_configs", "additional_mounts"
    with _opened(database, "ro") as db:
        groups = db.execute("SELECT id, folder FROM agent_groups").fetchall()
        has_table = db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (table,)).fetchone()
        rows = db.execute(f"SELECT agent_group_id, {column} FROM {table}") if has_table else ()
        texts = dict(rows)
    for key, folder in groups:
        claude_dir = checkout / "data/v2-sessions" / key / ".claude-shared"
        if not has_table:
            yield Registration(folder, claude_dir, None)
        elif key in texts:
            cell = Cell(database, table, column, "agent_group_id", key, texts[key], True)
            yield Registration(folder, claude_dir, cell)


def _store(cell: Cell, text: str | None) -> None:
    statement = (
        f"UPDATE {cell.table} SET {cell.column} = ? "
        f"WHERE {cell.key_column} = ? AND {cell.column} IS ?"
    )
    with _opened(cell.database, "rw") as db, db:
        if not db.execute(statement, (text, cell.key, cell.text)).rowcount:
            raise Conflict(f"{cell.database} changed meanwhile; run this again")


@contextmanager
def _opened(database: Path, mode: str) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?mode={mode}", uri=True)) as db:
            yield db
    except sqlite3.Error as error:
        raise Conflict(f"Cannot use NanoClaw's database {database} ({error})") from None
