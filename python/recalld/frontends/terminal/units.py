"""Sizes, ages and counts, written for people."""

import time


def size(count: float) -> str:
    if count < 1024:
        return f"{count:.0f} B"
    for unit in ("KB", "MB", "GB"):
        count /= 1024
        if count < 1024 or unit == "GB":
            break
    return f"{count:.1f} {unit}"


def ago(moment: float | None) -> str:
    if moment is None:
        return "never"
    seconds = max(0, int(time.time() - moment))
    length, unit = next(
        (n, u)
        for n, u in ((86400, "d"), (3600, "h"), (60, "m"), (1, "s"))
        if seconds >= n or n == 1
    )
    return f"{seconds // length}{unit} ago"
