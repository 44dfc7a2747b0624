"""`setup nanoclaw`: watch the groups, and mount each one's endpoint into its containers."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from recalld.base.errors import Conflict, InvalidRequest, NotFound, RecallError, describe
from recalld.client import Client
from recalld.config.parse import split_address
from recalld.config.schema import GroupsConfig
from recalld.config.store import load_config
from recalld.engine.access.collections import resolve
from recalld.engine.access.nanoclaw import (
    Registration,
    find_groups_folder,
    has_egress_lockdown,
    is_version_2,
    list_groups,
    registrations,
    store,
    uses_apple_container,
)
from recalld.features.agents.table import CLAUDE_CODE
from recalld.features.folders.endpoints import CONTAINER_PATH, MARK, mount_entry
from recalld.frontends.setup.agent_hooks import OurHooks
from recalld.frontends.setup.plan import Plan, Step
from recalld.frontends.setup.settings_formats import Settings
from recalld.protocol.folders import Endpoint

# A container is new at every start, so its links are made at every start.
PATH_HOOK = (
    f"mkdir -p ~/.local/bin && ln -sf {CONTAINER_PATH}/qmd {CONTAINER_PATH}/recall ~/.local/bin/; "
    f"""echo 'export PATH={CONTAINER_PATH}:"$PATH"' >> "${{CLAUDE_ENV_FILE:-/dev/null}}\""""
)
_LOCKDOWN = (
    "NanoClaw's egress lockdown is on, so its containers cannot reach groups.listen. They can use "
    "only the socket in their endpoint, which does not cross into Docker Desktop."
)
_NEVER_MOUNTED = (".ssh", ".gnupg", ".aws", ".docker", ".env", ".secret", "credentials")

Mounts = list[dict[str, Any]]
KEY = "additionalMounts"


def set_up(plan: Plan) -> None:
    config = load_config(plan.ctx.instance.config_file).groups
    _set_up_groups(plan, _groups_folder(plan, config), config)


def undo_everywhere(plan: Plan, changed_files: list[Path]) -> None:
    """In the checkout that is watched, and in any other that holds one of those files."""
    config = load_config(plan.ctx.instance.config_file).groups
    above = {parent for file in changed_files for parent in file.parents}
    found = [resolve(config.path) if config.path else None, *map(find_groups_folder, sorted(above))]
    folders = list(dict.fromkeys(filter(None, found)))
    if not folders:
        _allow_mounts(plan, plan.ctx.instance.data_dir / "endpoints", None, ())
        return
    _set_up_groups(plan, folders[0], config)
    for folder in folders[1:]:
        _connect_containers(plan, folder, ())


def _set_up_groups(plan: Plan, folder: Path, config: GroupsConfig) -> None:
    groups = () if plan.undo and not folder.exists() else list_groups(folder)
    client = Client(index=plan.ctx.instance.name)
    endpoints = plan.ctx.instance.data_dir / "endpoints"
    if not plan.undo:
        _watch(plan, client, folder, config)
    former = [path.name for path in endpoints.glob("*")] if plan.undo else []
    for group in sorted({*groups, *former}):
        _open_endpoint(plan, client, endpoints / group, config)
    _allow_mounts(plan, endpoints, folder, groups)
    registered = _connect_containers(plan, folder, groups)
    if plan.undo:
        _watch(plan, client, folder, config)
    else:
        unknown = sorted(set(groups) - {registration.folder for registration in registered})
        _advise(plan, [endpoints / group for group in unknown], config, folder.parent)
        if has_egress_lockdown(folder.parent) and (config.listen or sys.platform == "darwin"):
            plan.note(_LOCKDOWN)
    if plan.has_changes:
        plan.note("Restart NanoClaw, which reads its mount allowlist only once.")


def _connect_containers(plan: Plan, folder: Path, groups: tuple[str, ...]) -> list[Registration]:
    """Mounts and hooks, for the groups that NanoClaw knows, which it returns."""
    endpoints = plan.ctx.instance.data_dir / "endpoints"
    registered: list[Registration] = []
    with _left_to_the_user(plan, "NanoClaw's groups"):
        registered = [r for r in registrations(folder.parent) if plan.undo or r.folder in groups]
    for registration in registered:
        with _left_to_the_user(plan, f"The mount of {registration.folder}"):
            _mount(plan, folder.parent, registration, endpoints / registration.folder)
        with _left_to_the_user(plan, f"The hooks of {registration.folder}"):
            _add_hooks(plan, registration)
    return registered


def _groups_folder(plan: Plan, config: GroupsConfig) -> Path:
    named = [Path(os.path.expanduser(word)).resolve() for word in plan.ctx.words(0, 1)]
    watched = Path(os.path.expanduser(config.path)).resolve() if config.path else None
    start = named[0] if named else Path.cwd()
    found = find_groups_folder(start)
    if found is None and start.name == "groups":
        found = find_groups_folder(start.parent)
    if found is None and (named or watched is None):
        raise NotFound(f"{start} is not a NanoClaw checkout; run `recall setup nanoclaw DIR`")
    if found is not None and watched not in (None, found.resolve()):
        raise Conflict(
            f"Already watching the groups in {watched}; "
            "run `recall groups remove` first, or give this checkout its own --index"
        )
    return found or watched or start


def _watch(plan: Plan, client: Client, folder: Path, config: GroupsConfig) -> None:
    main = plan.ctx.args.text("main")
    if main is not None and not plan.undo and main not in list_groups(folder):
        raise NotFound(f"Group not found: {main}; --main takes a folder in {folder}")
    if plan.undo and config.share:
        plan.note("The groups stay watched, since groups.share refers to them.")
        return
    add = partial(client.add_groups, folder, main=main)
    plan.reversible(
        "watch",
        config.path is not None,
        Step(f"Watch the groups in {folder}", add),
        Step(f"Stop watching the groups in {folder}", client.remove_groups),
    )
    if config.path is not None and main not in (None, config.main) and not plan.undo:
        plan.step(f"Make {main} the main group", add)


def _open_endpoint(plan: Plan, client: Client, endpoint: Path, config: GroupsConfig) -> None:
    group = endpoint.name
    opening = partial(
        plan.reversible,
        f"endpoint-{group}",
        (endpoint / MARK).exists(),
        Step(f"Open the endpoint {endpoint}", partial(client.open_endpoint, group)),
        Step(f"Close the endpoint {endpoint}", partial(client.close_endpoint, group)),
    )
    token = partial(
        plan.reversible,
        f"token-{group}",
        (endpoint / "token").exists(),
        Step(f"Issue a token to {group}", partial(client.issue_token, group)),
        Step(f"Revoke the token of {group}", partial(client.revoke_token, group)),
    )
    for change in [token, opening] if plan.undo else [opening, *[token] * bool(config.listen)]:
        change()


def _allow_mounts(
    plan: Plan, endpoints: Path, folder: Path | None, groups: tuple[str, ...]
) -> None:
    root = {"path": str(endpoints), "allowReadWrite": False, "description": "recalld endpoints"}
    blocked = list(_NEVER_MOUNTED)

    def add(allowlist: Settings) -> None:
        roots = allowlist.setdefault("allowedRoots", [])
        if all(entry.get("path") != root["path"] for entry in roots):
            roots.append(root)
        # NanoClaw refuses an allowlist that lacks this.
        blocked.extend(map(str, allowlist.setdefault("blockedPatterns", [])))
        # Version 1 also needs this key. Later ones warn about it.
        if folder and not is_version_2(folder):
            allowlist.setdefault("nonMainReadOnly", True)
        elif allowlist["allowedRoots"] == [root]:  # An earlier `setup` wrote it, or it is idle.
            allowlist.pop("nonMainReadOnly", None)

    def remove(allowlist: Settings) -> None:
        if root in allowlist.get("allowedRoots", []):
            allowlist["allowedRoots"].remove(root)

    file = Path.home() / ".config/nanoclaw/mount-allowlist.json"
    plan.edit_settings(file, add, remove)
    for group in () if plan.undo else groups:
        path = os.path.realpath(endpoints / group)
        if pattern := next((pattern for pattern in blocked if pattern in path), None):
            plan.note(
                f"NanoClaw will refuse to mount {path}, since it contains {pattern!r}. "
                f"Change blockedPatterns in {file}, or the name in that path."
            )


def _entry(endpoint: Path) -> dict[str, object]:
    return mount_entry(Endpoint(endpoint.name, str(endpoint), CONTAINER_PATH))


def _mount(plan: Plan, checkout: Path, group: Registration, endpoint: Path) -> None:
    entry = _entry(endpoint)

    def remove(mounts: Mounts) -> Mounts:
        """Any endpoint, since a renamed or copied group may have another's."""
        return [m for m in mounts if Path(str(m.get("hostPath"))).parent != endpoint.parent]

    def add(mounts: Mounts) -> Mounts:
        others = remove(mounts)
        if any(mount.get("containerPath") == entry["containerPath"] for mount in others):
            raise Conflict(f"something else is mounted at {CONTAINER_PATH}; move that")
        return mounts if entry in mounts and len(others) == len(mounts) - 1 else [*others, entry]

    change_mounts(plan, checkout, group, add, remove)


def _add_hooks(plan: Plan, group: Registration) -> None:
    file = group.claude_dir / "settings.json"
    if not os.path.lexists(file):
        # NanoClaw writes its own defaults only where there is no file yet.
        if not plan.undo:
            plan.note(f"{group.folder} has not run yet; once it has, run this again for its hooks.")
        return
    ours = {"hooks": [{"type": "command", "command": PATH_HOOK}]}

    def add(settings: Settings) -> None:
        entries = settings.setdefault("hooks", {}).setdefault("SessionStart", [])
        if ours not in entries:
            entries.append(ours)

    def remove(settings: Settings) -> None:
        hooks = settings.get("hooks", {})
        if ours in hooks.get("SessionStart", []):
            hooks["SessionStart"].remove(ours)
            if not hooks["SessionStart"]:
                del hooks["SessionStart"]
            if not hooks:
                del settings["hooks"]

    plan.edit_settings(file, add, remove, group.claude_dir)
    assert CLAUDE_CODE.hooks
    hooks = OurHooks(CLAUDE_CODE, CLAUDE_CODE.hooks, [f"{CONTAINER_PATH}/recall"])
    plan.edit_settings(file, hooks.add, hooks.remove, group.claude_dir)


def _advise(plan: Plan, unmounted: list[Path], config: GroupsConfig, checkout: Path) -> None:
    for endpoint in unmounted:
        plan.note(
            f"NanoClaw's database has no settings for {endpoint.name}. Run this again once it "
            f"has, or add this to that group's additionalMounts:\n  {json.dumps(_entry(endpoint))}"
        )
    host, port = split_address(config.listen or "7878")
    if uses_apple_container(checkout) and host in ("127.0.0.1", "localhost", "::1"):
        # The bridge exists only while a container runs, so its own address cannot be bound.
        plan.note(
            f"Apple Container cannot reach loopback. In {plan.ctx.instance.config_file}, set "
            f'listen = "0.0.0.0:{port}" under [groups], and run this again to issue the tokens. '
            "That opens the port to your network, where it answers only to a group's token."
        )
    elif sys.platform == "darwin" and not config.listen:
        plan.note(
            f"Sockets do not cross into Docker Desktop. In {plan.ctx.instance.config_file}, set "
            'listen = "7878" under [groups], and run this again to issue the tokens.'
        )
    plan.note(
        "A hook puts `qmd` and `recall` on the agent's PATH. For an agent other than Claude Code, "
        f"add this to container/Dockerfile, before its USER line, and rebuild the image:\n"
        f"  RUN ln -s {CONTAINER_PATH}/qmd {CONTAINER_PATH}/recall /usr/local/bin/"
    )


@contextmanager
def _left_to_the_user(plan: Plan, what: str) -> Iterator[None]:
    """An agent can spoil its own group's files, which must not hold up the other groups."""
    try:
        yield
    except (RecallError, OSError) as error:
        plan.note(f"{what} could not be {'undone' if plan.undo else 'set up'}: {describe(error)}")
        plan.has_failed = True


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
        plan.edit_settings(
            folder / "container.json", _in_settings(add), _in_settings(remove), folder
        )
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
        plan.step(summary, lambda: store(cell, text))


def _in_settings(change: Callable[[Mounts], Mounts]) -> Callable[[Settings], None]:
    def apply(settings: Settings) -> None:
        old = settings.get(KEY) or []
        if new := change(old):
            settings[KEY] = new
        elif old:
            del settings[KEY]

    return apply
