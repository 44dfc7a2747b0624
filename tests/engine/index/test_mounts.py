from pathlib import Path

from recalld.engine.index.mounts import mounts_of, parse_table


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
