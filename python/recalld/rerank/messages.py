"""What the daemon and the transformer's process say to each other, one JSON value a line."""

from msgspec import Struct


class Order(Struct, array_like=True, order=True):
    rank: int
    """Lower goes first, so that queries that overlap take turns."""
    number: int
    text: str
    deadline: float | None
    """On the monotonic clock. Without one, it is background work."""


class Loaded(Struct, tag=True):
    noise: float
    match: float


class Broken(Struct, tag=True):
    reason: str


class Encoded(Struct, tag=True):
    number: int
    row: bytes | None
    """A unit vector in int8. None if the deadline had passed."""
    cpu_seconds: float = 0.0
