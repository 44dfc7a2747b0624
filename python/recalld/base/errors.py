"""Errors that a caller sees. Each message names the cause and, where there is one, the fix."""


class RecallError(Exception):
    code = "failed"


class InvalidRequest(RecallError):
    """The arguments or the input are wrong, or past a limit."""

    code = "invalid"


class NotFound(RecallError):
    """It does not exist, or the caller may not know that it does."""

    code = "not_found"


class Forbidden(RecallError):
    code = "forbidden"


class Conflict(RecallError):
    """It already exists, or it changed since it was read."""

    code = "conflict"


class ConfigError(RecallError):
    code = "config"


class Unavailable(RecallError):
    """The daemon, or something that it needs, cannot be reached now."""

    code = "unavailable"


def from_code(code: str, message: str) -> RecallError:
    kinds = {
        kind.code: kind for kind in RecallError.__subclasses__() if kind.__module__ == __name__
    }
    return kinds.get(code, RecallError)(message)


def first_line(error: Exception) -> str:
    """Of another library's error, which may be long or have no message."""
    return (str(error).strip() or repr(error)).splitlines()[0]


def describe(error: Exception, host_paths: bool = True) -> str:
    """The message for a caller, who may not be allowed to learn paths on the host."""
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    name = str(error.filename or "")
    if not name or (name.startswith("/") and not host_paths):
        return error.strerror
    return f"{name}: {error.strerror}"
