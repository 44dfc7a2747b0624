"""Collections, their contexts, and groups."""

from msgspec import Struct

from recalld.protocol.base import Done, Request


class CollectionInfo(Struct):
    name: str
    path: str | None
    """None without host paths."""
    pattern: str
    ignore: list[str]
    documents: int
    updated: float | None
    include_by_default: bool
    contexts: dict[str, str]
    update: str | None


class Collections(Struct):
    collections: list[CollectionInfo]


class ListCollections(Request[Collections], tag="collection_list"):
    pass


class AddCollection(Request[CollectionInfo], tag="collection_add"):
    path: str
    name: str | None = None
    pattern: str | None = None
    ignore: list[str] = []
    follow_symlinks: bool = False
    wait: bool = True
    """Return only when its files are searchable."""
    gitignore: bool = True
    """Leave out what the folder's `.gitignore` files name, except a memory's own files."""


class RemoveCollection(Request[CollectionInfo], tag="collection_remove"):
    name: str


class RenameCollection(Request[CollectionInfo], tag="collection_rename"):
    name: str
    new_name: str


class ConfigureCollection(Request[CollectionInfo], tag="collection_configure"):
    name: str
    include_by_default: bool | None = None
    update: str | None = None
    """A shell command for `update` to run first; empty for none."""


class Context(Struct):
    collection: str | None
    """None for the global context."""
    prefix: str
    text: str


class Contexts(Struct):
    contexts: list[Context]


class ListContexts(Request[Contexts], tag="context_list"):
    pass


class AddContext(Request[Context], tag="context_add"):
    target: str
    """`/`, a URI or a folder on disk."""
    text: str


class RemoveContext(Request[Done], tag="context_remove"):
    target: str


class GroupInfo(Struct):
    name: str
    collection: str
    path: str
    main: bool
    documents: int
    endpoint: str | None


class Groups(Struct):
    path: str | None
    groups: list[GroupInfo]


class AddGroups(Request[Groups], tag="groups_add"):
    path: str
    main: str | None = None


class RemoveGroups(Request[Done], tag="groups_remove"):
    pass


class ListGroups(Request[Groups], tag="groups_list"):
    pass


class Endpoint(Struct):
    group: str
    path: str
    container_path: str


class OpenEndpoint(Request[Endpoint], tag="groups_endpoint"):
    name: str


class CloseEndpoint(Request[Done], tag="groups_endpoint_remove"):
    name: str


class Token(Struct):
    group: str
    token: str | None
    listen: str | None


class IssueToken(Request[Token], tag="groups_token"):
    """A group has one token: issuing revokes the one before."""

    name: str
    revoke: bool = False
