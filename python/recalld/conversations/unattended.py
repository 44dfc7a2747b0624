"""Reading transcripts with no caller waiting.

One that a hook had no time to finish is noted on disk until it has been read.
"""

import logging
import os
import time
from functools import partial
from pathlib import Path

import msgspec

from recalld.api.call import Call, Nobody
from recalld.conversations import UNREAD_FOLDER
from recalld.conversations.background import FINISHING, READING, detached
from recalld.conversations.importer import Importer
from recalld.conversations.shelf import Shelf
from recalld.conversations.summing_up import mark_ended, sum_up_later
from recalld.errors import Conflict, RecallError, describe
from recalld.files.atomic import write_atomically
from recalld.files.folder import Folder
from recalld.memory.place import Place
from recalld.memory.places import find_place
from recalld.service import Service
from recalld.transcripts.jsonl import JsonLines

log = logging.getLogger(__name__)

RETRY_SECONDS = 60.0


class _Note(msgspec.Struct, tag="unread/1", tag_field="format"):
    place: str
    transcript: str
    has_ended: bool


def archive_file(
    place: Place, folder: Folder, relative: str, host_path: str = "", has_ended: bool = False
) -> None:
    """Archives a transcript that the daemon can open itself."""
    shelf = Shelf(place)
    with open(folder.open(relative), "rb") as file:
        name = f"{folder.root}/{relative}"
        transcript = JsonLines(name, lambda offset, size: os.pread(file.fileno(), size, offset))
        importer = Importer(shelf, transcript, (), host_path)
        importer.run()
    if has_ended:
        mark_ended(shelf, importer.files)
    sum_up_later(place, importer.files, at_once=has_ended)


def accept(place: Place, transcript: str, has_ended: bool) -> None:
    note = _Note(str(place.root), transcript, has_ended)
    file = place.call.service.instance.data_dir / UNREAD_FOLDER / f"{time.time_ns()}.json"
    try:
        write_atomically(file, msgspec.json.encode(note))
    finally:
        FINISHING.submit(file, partial(_finish, detached(place), note, file))


def resume(service: Service) -> None:
    """Takes up what an earlier daemon did not live to read."""
    owner = Call(service, service.world.owner, Nobody())
    for file in sorted((service.instance.data_dir / UNREAD_FOLDER).glob("*.json")):
        try:
            note = msgspec.json.decode(file.read_bytes(), type=_Note)
            FINISHING.submit(file, partial(_finish, find_place(owner, note.place), note, file))
        except FileNotFoundError:
            continue  # This daemon accepted it, and has just finished.
        except (ValueError, RecallError) as error:
            log.warning("cannot finish the transcript in %s: %s", file.name, error)
            file.unlink(missing_ok=True)


def _finish(place: Place, note: _Note, file: Path) -> None:
    """After any other failure, such as a full disk, the note stays for the next daemon."""
    path = Path(note.transcript)
    try:
        folder = Folder(path.parent, follow_links=True)
        archive_file(place, folder, path.name, note.transcript, note.has_ended)
    except Conflict:  # Another program is writing the conversation's file.
        READING.submit(file, partial(_finish, place, note, file), RETRY_SECONDS)
        return
    except (FileNotFoundError, RecallError) as error:
        log.warning("cannot finish %s: %s", path, describe(error))
    file.unlink(missing_ok=True)
