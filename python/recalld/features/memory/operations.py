"""The memory cycle's requests: checking what was given, and finding the place that it means."""

from recalld.base.errors import Conflict, InvalidRequest
from recalld.features.memory import daily, inputs, lessons, references
from recalld.features.memory.brief import briefing
from recalld.features.memory.lesson_lines import PENDING_HEADING
from recalld.features.memory.remember import remember_fact
from recalld.features.memory.replacing import file_saying, replace_fact
from recalld.features.memory.review import findings
from recalld.features.memory.wake import wake_text
from recalld.features.places.finder import Places
from recalld.protocol.memory import (
    LARGEST_NOTE,
    LONGEST_FACT,
    LONGEST_LOG_ENTRY,
    AddLesson,
    Brief,
    Briefing,
    CreateNote,
    Lesson,
    Lessons,
    ListLessons,
    Log,
    Logged,
    PromoteLesson,
    RejectLesson,
    Remember,
    Remembered,
    Review,
    Reviewed,
    Wake,
    Woken,
    Written,
)
from recalld.text.outline import single_line
from recalld.text.secrets.masking import key_warnings

LONGEST_HEADING = 200


def remember(places: Places, request: Remember) -> Remembered:
    text = inputs.checked_text(request.text, "fact", LONGEST_FACT).strip()
    text = text[2:].lstrip() if text.startswith(("- ", "* ")) else text
    section = request.section
    if section is not None:
        section = inputs.checked_text(section.strip("# "), "heading", LONGEST_HEADING)
        section = single_line(section)
        if section.casefold() == PENDING_HEADING.casefold():
            raise InvalidRequest("That section is for proposals; use `recall lessons add`")
    if request.global_ and request.dir is not None:
        raise InvalidRequest("--global and --dir name different places; pass one of them")
    if request.global_:
        place = next(iter(places.shared_by_groups()), None) or places.default()
    else:
        place = places.find(request.dir)
    to, within = request.to, None
    if to is not None and request.replaces is not None:
        to, within = references.split_lines(to)
    place, relative = (place, None) if to is None else inputs.target_file(places, place, to)
    if request.replaces is None:
        places.keep(place)
        done = remember_fact(place, text, relative, section)
    else:
        old = inputs.checked_text(request.replaces, "fact to replace", LONGEST_LOG_ENTRY).strip()
        if section is not None:
            raise InvalidRequest("A replacement stays where the old fact is; leave out --section")
        place.require_writable()
        done = replace_fact(place, relative or file_saying(place, old), within, old, text)
        places.keep(place)
    done.warnings += key_warnings(text)
    return done


def log(places: Places, request: Log) -> Logged:
    text = inputs.checked_text(request.text, "log entry", LONGEST_LOG_ENTRY).strip()
    done = daily.add_entry(places.find(request.dir, write=True), text)
    return Logged(done.file, done.path, done.line, key_warnings(text))


def note(places: Places, request: CreateNote) -> Written:
    text = inputs.checked_text(request.text, "note", LARGEST_NOTE)
    place = places.find(request.dir, write=True)
    folder = "" if "/" in request.name or not request.name else f"{place.layout.notes}/"
    relative = place.spelled(inputs.indexable(place, folder + request.name))
    if not place.create(relative, text if text.endswith("\n") else f"{text}\n"):
        raise Conflict(
            f"{place.shown(relative)} exists; choose another name, or add to it with "
            "`recall remember --to FILE`"
        )
    return place.written(relative, 1)


def wake(places: Places, request: Wake) -> Woken:
    return wake_text(places.find(request.dir), request.budget, request.shared, request.as_of)


def brief(places: Places, request: Brief) -> Briefing:
    topic = request.topic and inputs.checked_text(request.topic, "topic", LONGEST_FACT)
    return briefing(places.find(request.dir), topic, request.days)


def review(places: Places, request: Review) -> Reviewed:
    return findings(places.find(request.dir), request.days, request.limit)


def add_lesson(places: Places, request: AddLesson) -> Lesson:
    text = inputs.checked_text(request.text, "lesson", LONGEST_FACT)
    place = places.find(request.dir, write=True)
    target = None if request.to is None else lessons.checked_target(places, place, request.to)
    return lessons.add(place, text, target, request.reason, request.session)


def list_lessons(places: Places, request: ListLessons) -> Lessons:
    place = places.find(request.dir)
    found = [*(lessons.settled(place) if request.settled else ()), *lessons.pending(place)]
    return Lessons(lessons.newest_first(found))


def promote_lesson(places: Places, request: PromoteLesson) -> Lesson:
    place = places.find(request.dir, write=True)
    target = None if request.to is None else lessons.checked_target(places, place, request.to)
    return lessons.promote(place, request.id, target)


def reject_lesson(places: Places, request: RejectLesson) -> Lesson:
    return lessons.reject(places.find(request.dir, write=True), request.id)
