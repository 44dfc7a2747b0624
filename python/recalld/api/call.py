"""Running a request for a caller. This is the one place where rights are checked."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from recalld.api.operations import FOR_SHARED_CHATS, find_operation, name_of
from recalld.api.parts import Parts
from recalld.base.errors import Forbidden
from recalld.base.instance import Instance
from recalld.config.schema import Config
from recalld.engine.access.caller import Caller, Peer
from recalld.engine.access.narrowing import narrowed
from recalld.engine.access.scope import Right, Scope
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.protocol.base import Envelope, ReplyT, Request


@dataclass(frozen=True)
class Call:
    """What an adapter inside the daemon is given."""

    _parts: Parts
    caller: Caller

    @property
    def scope(self) -> Scope:
        return self.caller.scope

    @property
    def is_owner(self) -> bool:
        return Right.ADMIN in self.scope.rights

    @property
    def peer(self) -> Peer:
        return self.caller.peer

    @property
    def cwd(self) -> Path | None:
        return self.caller.cwd

    @property
    def instance(self) -> Instance:
        return self._parts.registry.instance

    @property
    def config(self) -> Config:
        return self._parts.registry.config

    @property
    def config_error(self) -> str | None:
        return self._parts.registry.config_store.error

    @property
    def index(self) -> ScopedIndex:
        return self._parts.index(narrowed(self._parts.registry.current, self.caller))

    def run(self, request: Request[ReplyT]) -> ReplyT:
        name = name_of(type(request))
        found = find_operation(name)
        caller = self.caller
        if caller.chat is None and getattr(request, "shared", False):
            caller = replace(caller, chat="")
        if caller.chat is not None and type(request) not in FOR_SHARED_CHATS:
            raise Forbidden(f"Not allowed in a shared chat: {name.replace('_', ' ')}")
        caller = narrowed(self._parts.registry.current, caller)
        if found.right not in caller.scope.rights:
            who = (
                "the owner, on the host" if found.right is Right.ADMIN else "callers that may write"
            )
            raise Forbidden(f"Not allowed here: {name.replace('_', ' ')} is for {who}")
        arguments = (make(self._parts, caller) for make in found.arguments)
        return cast(ReplyT, found.handler(*arguments, request))

    def with_caller(self, caller: Caller) -> "Call":
        return Call(self._parts, caller)

    def as_group(self, group: str | None) -> "Call":
        """Exactly that group's view. A group can only name itself."""
        if group is None or group == self.scope.group:
            return self
        if not self.is_owner:
            raise Forbidden("Not allowed here: only the owner can act as another group")
        scope = self._parts.registry.current.scope_of(group)
        return self.with_caller(replace(self.caller, scope=scope, cwd=None))

    def narrowed(self, envelope: Envelope) -> "Call":
        """For an adapter that has a caller of its own."""
        scope = self._parts.registry.current.narrow(self.scope, envelope)
        return self.with_caller(replace(self.caller, scope=scope))

    def refreshed(self) -> "Call":
        """The owner's view after a change of config; anyone else's view stays as it is."""
        scope = self._parts.registry.current.renewed(self.scope)
        return self.with_caller(replace(self.caller, scope=scope))
