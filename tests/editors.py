"""The ways in which editors save a file. Each yields between its steps, where a test may act."""

import os
import shutil


def by_rename(file, data):
    temporary = file.with_name(f".{file.name}.tmp")
    temporary.write_bytes(data)
    yield
    temporary.rename(file)


def by_moving_aside(file, data):
    """vim with `backupcopy=no`."""
    backup = file.rename(f"{file}~")
    yield
    yield from by_truncating(file, data)
    backup.unlink()


def by_backup_and_rewrite(file, data):
    """vim with `backupcopy=yes`."""
    backup = shutil.copy(file, f"{file}~")
    yield
    yield from by_truncating(file, data)
    os.unlink(backup)


def by_truncating(file, data):
    with open(file, "wb", buffering=0) as stream:
        yield
        stream.write(data[: len(data) // 2])
        yield
        stream.write(data[len(data) // 2 :])


def by_emptying_first(file, data):
    file.write_bytes(b"")
    yield
    file.write_bytes(data)


def in_place(file, data):
    with open(file, "r+b", buffering=0) as stream:
        stream.write(data[: len(data) // 2])
        yield
        stream.write(data[len(data) // 2 :])
        stream.truncate()


SAVES = [
    by_rename,
    by_moving_aside,
    by_backup_and_rewrite,
    by_truncating,
    by_emptying_first,
    in_place,
]
