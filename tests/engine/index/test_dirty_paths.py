"""Races that are too narrow to hit through a running daemon."""

from pathlib import Path

from recalld.engine.index.dirty_paths import ROOT, DirtyPaths
from recalld.engine.index.mounts import mounts_of, parse_table


def watching(*folders):
    marks = DirtyPaths()
    marks.end_walk(marks.begin_walk()[1], list(folders))
    marks.gain_watches(set(folders))
    marks.end_walk(marks.begin_walk()[1], list(folders))
    return marks


def test_a_search_during_a_walk_has_the_new_folders_looked_at_again():
    marks = watching(ROOT)
    marks.add(["new"])
    walk_ticket, paths = marks.begin_walk()
    # The walk has listed `new`; a note is now saved there, with no event, and a search begins.
    search_ticket = marks.ticket_for_now()
    marks.end_walk(paths, ["new"])
    assert search_ticket > walk_ticket
    assert marks.begin_walk() == (search_ticket, ["new"])


def test_a_search_of_watched_folders_costs_no_walk():
    marks = watching(ROOT, "a")
    before = marks.ticket
    assert marks.ticket_for_now() == before


def test_a_displaced_folder_loses_the_watches_below_it_only():
    marks = watching(ROOT, "a", "a/b", "ab")
    marks.lose_watches({"a"})
    assert marks.unwatched() == {"a", "a/b"}


def test_the_innermost_mount_names_the_file_system():
    table = parse_table(
        "20 1 8:1 / / rw shared:1 - ext4 /dev/a rw\n"
        "21 20 0:40 / /mnt/my\\040notes rw - nfs4 host:/x rw\n"
    )

    def file_systems(folder):
        return [mount.file_system for mount in mounts_of(Path(folder), table)]

    assert file_systems("/mnt/my notes/sub") == file_systems("/mnt/my notes") == ["nfs4"]
    assert file_systems("/mnt/my notes2") == ["ext4"]
    assert file_systems("/mnt") == ["ext4", "nfs4"]
