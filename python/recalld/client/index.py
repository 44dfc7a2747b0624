"""The client's methods for searching, folders and the index."""

import os
from collections.abc import Iterable, Sequence
from datetime import date
from typing import Literal

from recalld.client.connection import Connector
from recalld.protocol import find, folders, upkeep

PathLike = str | os.PathLike[str]
Names = str | Iterable[str]
"""One name, or several."""


def listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _day(day: str | date | None) -> str | None:
    return day.isoformat()[:10] if isinstance(day, date) else day


class IndexMethods(Connector):
    def search(
        self,
        query: str = "",
        *,
        mode: find.Mode = "hybrid",
        searches: Sequence[tuple[Literal["lex", "vec", "hyde"], str]] = (),
        intent: str | None = None,
        limit: int = 10,
        min_score: float = 0.0,
        collections: Names = (),
        path: str | None = None,
        since: str | date | None = None,
        until: str | date | None = None,
        tags: Names = (),
        tier: find.Tier | None = None,
        passages: bool = False,
        full: bool = False,
        explain: bool = False,
        rerank: bool = True,
        candidate_limit: int | None = None,
        literal: bool = False,
    ) -> find.Hits:
        """Mode `vector` is `recall vsearch`; `deep` is `recall query`, and so are `searches`."""
        request = find.Search(
            query=query,
            mode="deep" if searches else mode,
            searches=[find.SubQuery(*search) for search in searches],
            intent=intent,
            limit=limit,
            min_score=min_score,
            collections=listed(collections) or self._envelope.collections or [],
            path=path,
            since=_day(since),
            until=_day(until),
            tags=listed(tags),
            tier=tier,
            passages=passages,
            full=full,
            explain=explain,
            rerank=rerank,
            candidate_limit=candidate_limit,
            literal=literal,
        )
        return self.call(request)

    def get(
        self, ref: PathLike, *, from_line: int | None = None, max_lines: int | None = None
    ) -> find.Document:
        return self.call(find.Get(os.fspath(ref), from_line, max_lines))

    def multi_get(
        self, pattern: str, *, max_lines: int | None = None, max_bytes: int = 65536
    ) -> find.Documents:
        return self.call(find.MultiGet(pattern, max_lines, max_bytes))

    def links(self, ref: PathLike) -> find.Links:
        """The notes that one links to, and those that link to it."""
        return self.call(find.GetLinks(os.fspath(ref)))

    def ls(self, prefix: str) -> list[find.FileEntry]:
        """The files in `COLLECTION[/FOLDER]`."""
        return self.call(find.ListFiles(prefix)).files

    def collections(self) -> list[folders.CollectionInfo]:
        return self.call(folders.ListCollections()).collections

    def add_collection(
        self,
        path: PathLike,
        *,
        name: str | None = None,
        pattern: str | None = None,
        ignore: Names = (),
        follow_symlinks: bool = False,
        wait: bool = True,
        gitignore: bool = True,
    ) -> folders.CollectionInfo:
        """With `wait`, it returns when the folder's files are searchable."""
        settings = name, pattern, listed(ignore), follow_symlinks, wait, gitignore
        return self.call(folders.AddCollection(os.fspath(path), *settings))

    def remove_collection(self, name: str) -> folders.CollectionInfo:
        return self.call(folders.RemoveCollection(name))

    def rename_collection(self, name: str, new_name: str) -> folders.CollectionInfo:
        return self.call(folders.RenameCollection(name, new_name))

    def configure_collection(
        self, name: str, *, include_by_default: bool | None = None, update: str | None = None
    ) -> folders.CollectionInfo:
        """`update` is a shell command for `update()` to run first; an empty one clears it."""
        return self.call(folders.ConfigureCollection(name, include_by_default, update))

    def contexts(self) -> list[folders.Context]:
        return self.call(folders.ListContexts()).contexts

    def add_context(self, target: PathLike, text: str) -> folders.Context:
        return self.call(folders.AddContext(os.fspath(target), text))

    def remove_context(self, target: PathLike) -> None:
        self.call(folders.RemoveContext(os.fspath(target)))

    def groups(self) -> folders.Groups:
        return self.call(folders.ListGroups())

    def add_groups(self, path: PathLike, *, main: str | None = None) -> folders.Groups:
        return self.call(folders.AddGroups(os.fspath(path), main))

    def remove_groups(self) -> None:
        self.call(folders.RemoveGroups())

    def open_endpoint(self, group: str) -> folders.Endpoint:
        return self.call(folders.OpenEndpoint(group))

    def close_endpoint(self, group: str) -> None:
        self.call(folders.CloseEndpoint(group))

    def issue_token(self, group: str) -> folders.Token:
        """Revokes the group's earlier token."""
        return self.call(folders.IssueToken(group))

    def revoke_token(self, group: str) -> None:
        self.call(folders.IssueToken(group, revoke=True))

    def status(self) -> upkeep.Status:
        return self.call(upkeep.GetStatus())

    def update(self, collections: Names = ()) -> upkeep.Updated:
        return self.call(upkeep.Update(listed(collections)))

    def embed(self, collections: Names = (), *, force: bool = False) -> upkeep.Embedded:
        return self.call(upkeep.Embed(listed(collections), force))

    def touch(self, *paths: PathLike) -> list[upkeep.FileState]:
        """Index these now. The reply says why each is or is not indexed."""
        return self.call(upkeep.Touch([os.fspath(path) for path in paths])).files

    def cleanup(self) -> upkeep.Cleaned:
        return self.call(upkeep.Cleanup())

    def model(self) -> upkeep.ModelInfo:
        return self.call(upkeep.GetModel())

    def set_model(self, name: PathLike) -> upkeep.ModelInfo:
        return self.call(upkeep.SetModel(os.fspath(name)))

    def ping(self) -> upkeep.Pong:
        return self.call(upkeep.Ping())

    def shutdown(self) -> None:
        self.call(upkeep.Shutdown())
