"""Which repository a working directory is in. It reads git's files: a hook has no time for git."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from recalld.base.decoding import decode
from recalld.base.worktrees import git_folders

ROOT_MARKER = ".recall-project"
"""Makes a project of its folder. It may hold the project's name."""
CLAWLIKE_FOLDER = ".clawlike"

_LARGEST_READ = 1 << 20
_REMOTE = re.compile(r"""(?m)^\s*\[(?i:remote)\s+"origin"\]((?:.|\n(?!\s*\[))*)""")
_URL = re.compile(r"""(?im)^\s*url\s*=\s*(?:"([^"\n]+)"|([^#;\n]+))""")
_ADDRESS = re.compile(
    r"[\w+.-]+://(?:[^/]*@)?([^/]+?)(?::\d*)?/(.+)"  # https://user@host:port/path
    r"|(?:[^/@]*@)?([^/:]+):(?!//)(.+)"  # user@host:path
)


class Checkout(NamedTuple):
    folder: Path
    ids: tuple[str, ...]
    """What it is known by, and then what it was known by before it had an origin."""
    name: str
    """What its project would be called."""


def checkout_around(folder: Path) -> Checkout | None:
    """The home folder is none, though people keep their dotfiles in git."""
    home, marked = os.path.realpath(os.path.expanduser("~")), None
    for each in takewhile(home.__ne__, upwards(folder)):
        if not marked and (
            os.path.isfile(f"{each}/{ROOT_MARKER}") or os.path.isdir(f"{each}/{CLAWLIKE_FOLDER}")
        ):
            marked = Path(each)
        if folders := git_folders(each):
            repository = _repository(Path(each), folders.common)
            return _part_of(repository, marked) if marked else repository
    return _marked_folder(marked) if marked else None


def upwards(folder: Path) -> Iterator[str]:
    """Its real path and those of its parents but `/`. As text, since every request asks."""
    path = os.path.realpath(folder).rstrip("/")
    while path:
        yield path
        path = path.rpartition("/")[0]


def former_checkout(folder: Path, url: str) -> Checkout:
    """One that is no longer there. Without its origin's `url`, only its path tells it apart."""
    if origin := normalised_origin(url):
        return Checkout(folder, (origin,), _name_of(origin))
    return Checkout(folder, (_path_id(folder),), folder.name)


def branch_at(folder: Path) -> str:
    """Empty outside git, and for a detached head."""
    folders = next(filter(None, map(git_folders, (folder, *folder.parents))), None)
    head = _read(folders.own / "HEAD") if folders else ""
    return head.partition("ref: refs/heads/")[2].strip()


def normalised_origin(url: str) -> str | None:
    """The same over SSH and HTTPS, and without any password. None for a path on this machine."""
    found = None if url.startswith("file:") else _ADDRESS.fullmatch(url)
    if found is None:
        return None
    host, path = found[1] or found[3], unquote(found[2] or found[4])
    path = " ".join(path.lower().strip("/").removesuffix(".git").split())
    return f"{host.lower().removeprefix('www.').removeprefix('ssh.')}/{path}"


def _repository(top: Path, common: Path, most_hops: int = 4) -> Checkout:
    main = common.parent if common.name == ".git" else common
    # `git init` writes this file, and nothing changes it.
    local = _local_id(common, common / "description")
    section = _REMOTE.search(_read(common / "config"))
    if not (found := section and _URL.search(section[1])):
        return Checkout(top, (local,), main.name.removesuffix(".git"))
    url = (found[1] or found[2]).strip()
    if origin := normalised_origin(url):
        return Checkout(top, (origin, local), _name_of(origin))
    source = Path(os.path.realpath(main / url.removeprefix("file://")))
    cloned = git_folders(source.parent if source.name == ".git" else source)
    if cloned and most_hops:
        original = _repository(source, cloned.common, most_hops - 1)
        return Checkout(top, (*original.ids, local), original.name)
    return Checkout(top, (_path_id(source), local), source.name.removesuffix(".git"))


def _name_of(origin: str) -> str:
    return "-".join(origin.split("/")[1:][-2:])


def _part_of(repository: Checkout, folder: Path) -> Checkout:
    """The name is only a proposal here: a cloned file must not open another project's memory."""
    name = _name_in(folder)
    if folder == repository.folder:
        return repository._replace(name=name or repository.name)
    inner = " ".join(str(folder.relative_to(repository.folder)).split())
    ids = tuple(f"{each}#{inner}" for each in repository.ids)
    return Checkout(folder, ids, name or f"{repository.name}-{folder.name}")


def _marked_folder(folder: Path) -> Checkout:
    local, name = _local_id(folder, folder / ROOT_MARKER), _name_in(folder)
    return Checkout(folder, (f"folder:{name}", local) if name else (local,), name or folder.name)


def _local_id(folder: Path, file: Path) -> str:
    """A move keeps both numbers. An inode alone would pass to the next folder that is made."""
    try:
        numbers = f"{folder.stat().st_ino} {file.stat().st_mtime_ns}"
    except OSError:
        return _path_id(folder)
    return f"local:{hashlib.sha256(numbers.encode()).hexdigest()[:16]}"


def _path_id(path: Path) -> str:
    return f"path:{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}"


def _name_in(folder: Path) -> str:
    return " ".join(_read(folder / ROOT_MARKER).strip().partition("\n")[0][:100].split())


def _read(file: Path) -> str:
    with suppress(OSError):
        if file.is_file():
            with open(file, "rb") as opened:
                return decode(opened.read(_LARGEST_READ))
    return ""
