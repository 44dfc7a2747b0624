"""Races that are too narrow to hit through a running daemon."""

from pathlib import Path

from recalld.sync.marks import ROOT, Marks
from recalld.sync.mounts import file_system


def watching(*folders):
    marks = Marks()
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
    table = "/dev/a / ext4 rw 0 0\nhost:/x /mnt/my\\040notes nfs4 rw 0 0\n"
    assert file_system(Path("/mnt/my notes/sub"), table) == "nfs4"
    assert file_system(Path("/mnt/my notes2"), table) == "ext4"
