"""`recall sync setup` and `recall sync off`."""

import os
import re
import secrets
import shlex
import socket
from collections.abc import Iterator, Sequence

from recalld.base.errors import InvalidRequest, NotFound
from recalld.engine.access.projects import list_projects
from recalld.features.folders.client_binary import find_client
from recalld.features.history.eraser import Store
from recalld.features.history.recording import History
from recalld.features.places.finder import Places
from recalld.features.places.place import Place
from recalld.features.places.unsettled import SYNC_FOLDER
from recalld.features.sync import folding, settings
from recalld.features.sync.exchange import MERGED
from recalld.features.sync.git import Entry, GitFailed, Repository, without_password
from recalld.features.sync.project_folders import is_derived
from recalld.features.sync.settings import Remote, Settings
from recalld.features.sync.syncing import memory_of, outgoing_of, run_round
from recalld.protocol.sync import SetUpSync, StopSync, SyncPlan, SyncState

_ATTRIBUTES = f"*.md merge=recall\n*.markdown merge=recall\n**/{SYNC_FOLDER}/** merge=union\n"
_MACHINE = re.compile(r"\w[\w-]{0,39}")


def set_up(
    places: Places, history: History, stores: Sequence[Store], request: SetUpSync
) -> SyncPlan:
    place = memory_of(places, request.dir)
    if place.in_root.is_in_groups:  # Its agent can write there, and git runs what `.git` names.
        raise InvalidRequest("A group's memory cannot be synced by recalld; `recall merge` works")
    with settings.locked(place):
        own = _settings_for(place, request)
        url = request.url and _checked_url(places, request.url)
        repository = Repository(place.root, request.ssh_auth_sock)
        branches = _branches(repository, url) if url else []
        own.remote = Remote("", "", "") if url else None
        plan = SyncPlan(str(place.root), list(_sentences(places, place, own, url, branches)))
        if request.dry_run:
            return plan
        place.root.mkdir(parents=True, exist_ok=True)
        places.keep(place)
        own.remote = _connect(repository, url, branches) if url else None
        own.state.remote = url and without_password(url)
        settings.write(place, own)
        plan.synced = run_round(places, history, stores, place)
    return plan


def stop(places: Places, request: StopSync) -> SyncState:
    """A folder that is gone is named by its path alone."""
    data_dir = places.registry.instance.data_dir
    named = request.dir and str(places.caller.host_path(request.dir))
    for file in settings.files_in(data_dir) if named and not os.path.isdir(named) else ():
        if (own := settings.read(file)) and own.state.dir == named:
            file.unlink()
            return own.state
    place = memory_of(places, request.dir)
    with settings.locked(place):
        if (own := settings.read(settings.file_of(place))) is None:
            raise NotFound(f"Sync is not set up for {place.root}")
        settings.file_of(place).unlink()
    return own.state


def _settings_for(place: Place, request: SetUpSync) -> Settings:
    old = settings.read(settings.file_of(place))
    host = re.sub(r"[^\w-]", "", socket.gethostname().partition(".")[0])[:40].strip("-")
    name = request.machine or (old and old.state.machine) or host or "machine"
    if not _MACHINE.fullmatch(name):
        raise InvalidRequest(f"Cannot call a machine {name[:100]!r}: use letters, digits, - or _")
    is_same = old is not None and old.state.machine == name
    return Settings(
        SyncState(str(place.root), name, None),
        old.machine_id if old and is_same else f"{name}-{secrets.token_hex(3)}",
        None,
        request.conversations,
        request.private_projects,
        request.ssh_auth_sock,
    )


def _checked_url(places: Places, url: str) -> str:
    if url.startswith("-") or not url.isprintable() or not url.strip():
        raise InvalidRequest(f"Not the URL of a git repository: {url[:100]!r}")
    is_path = not re.match(r"[^/]+:", url)
    return str(places.caller.host_path(url)) if is_path else url


def _branches(repository: Repository, url: str) -> list[str]:
    """The remote's, with its default first."""
    folder = next(each for each in (repository.root, *repository.root.parents) if each.is_dir())
    try:
        listed = Repository(folder, repository.ssh_auth_sock).run("ls-remote", "--symref", url)
    except GitFailed as error:
        raise GitFailed(f"Cannot reach {without_password(url)}; nothing changed. {error}") from None
    return list(dict.fromkeys(re.findall(r"refs/heads/(\S+)", listed)))


def _sentences(
    places: Places, place: Place, own: Settings, url: str | None, branches: list[str]
) -> Iterator[str]:
    history = "the history of your facts, with those that you replaced or forgot"
    if url is None:
        yield f"recalld will write into {place.root / SYNC_FOLDER} {history}."
        yield "Your sync tool sends all that is in the folder, private projects too."
        yield "Conflict copies will be folded into their files in the background."
        return
    outgoing, repository = outgoing_of(places, place, own), Repository(place.root)
    paths = list(filter(outgoing.is_memory, folding.notes_in(place, set())))
    talks = sum(map(outgoing.is_conversation, paths))
    yield f"These will leave this machine for {without_password(url)}, now and as they change:"
    yield f"  the markdown files in {place.root} that git does not ignore ({len(paths) - talks})"
    yield f"  the archived conversations ({talks})" if own.conversations else "  no conversations"
    yield f"  {history}"
    if repository.exists and repository.resolve("HEAD"):
        yield "  every other file that its repository tracks, and the commits of its branch"
    if private := [each.name for each in list_projects([place.root]) if each.is_private]:
        fate = "go too" if own.private_projects else "stay here"
        yield f"Private projects {fate}: {', '.join(private)}."
    if branches:
        yield "What the remote holds will be merged with this memory."
    yield "Git keeps every commit, so what you erase later stays in its past. Use a private remote."


def _connect(git: Repository, url: str, branches: list[str]) -> Remote:
    if not git.exists:
        git.run("init", "--quiet", *([f"--initial-branch={branches[0]}"] if branches else []))
    local = git.ask("symbolic-ref", "--quiet", "--short", "HEAD")
    if local is None:
        raise InvalidRequest(f"{git.root} is on no branch; end what git has under way there first")
    branch = local if local in branches or not branches else branches[0]
    urls = {name: git.run("config", f"remote.{name}.url") for name in git.run("remote").split()}
    name = next((name for name, each in urls.items() if each == url), None)
    if name is None:
        name = "recall" if urls else "origin"
        git.run("remote", "set-url" if name in urls else "add", name, url)
    values = {
        "merge.recall.name": "recalld's merge by fact",
        "merge.recall.driver": f"{shlex.quote(str(find_client()))} merge -- %O %A %B %P",
    }
    if not git.ask("config", f"branch.{local}.remote"):
        values |= {f"branch.{local}.remote": name, f"branch.{local}.merge": f"refs/heads/{branch}"}
    for key, value in values.items():
        git.run("config", key, value)
    attributes = git.root / git.run("rev-parse", "--git-path", "info/attributes")
    attributes.parent.mkdir(exist_ok=True)
    if not attributes.exists() or _ATTRIBUTES.encode() not in attributes.read_bytes():
        with open(attributes, "a") as file:
            file.write(f"\n{_ATTRIBUTES}")
    tracked = git.tree(git.resolve("HEAD"))
    git.stage(Entry(path, "0", entry.blob) for path, entry in tracked.items() if is_derived(path))
    git.run("update-ref", "-d", MERGED)
    return Remote(name, branch, local)
