"""Handlers for the memory cycle. Each loads its logic on first use, to keep start-up short."""

from recalld.api.call import Call, operation
from recalld.errors import Conflict, InvalidRequest
from recalld.protocol.memory import (
    LARGEST_NOTE,
    LONGEST_FACT,
    LONGEST_LOG_ENTRY,
    AddLesson,
    Brief,
    Briefing,
    CreateNote,
    Forget,
    Forgotten,
    Hook,
    HookOutput,
    Init,
    Initialised,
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
    UndoForget,
    Wake,
    Woken,
    Written,
)
from recalld.scope import Right

LONGEST_HEADING = 200


@operation(Init, Right.ADMIN)
def init(call: Call, request: Init) -> Initialised:
    from recalld.memory.scaffold import initialise

    return initialise(call, request)


@operation(Remember, Right.WRITE)
def remember(call: Call, request: Remember) -> Remembered:
    from recalld.memory import inputs, places, remember
    from recalld.memory.loaded import PENDING_HEADING
    from recalld.transcripts.secrets import key_warnings

    text = inputs.checked_text(request.text, "fact", LONGEST_FACT).strip()
    text = text[2:].lstrip() if text.startswith(("- ", "* ")) else text
    section = request.section
    if section is not None:
        section = inputs.checked_text(section.strip("# "), "heading", LONGEST_HEADING)
        section = inputs.single_line(section)
        if section.casefold() == PENDING_HEADING.casefold():
            raise InvalidRequest("That section is for proposals; use `recall lessons add`")
    if request.global_ and request.dir is not None:
        raise InvalidRequest("--global and --dir name different places; pass one of them")
    if request.global_:
        place = next(iter(places.global_places(call)), None) or places.default_place(call)
    else:
        place = places.find_place(call, request.dir)
    place, relative = (place, None) if request.to is None else inputs.target_file(place, request.to)
    places.keep(place)
    done = remember.remember(place, text, relative, section)
    done.warnings += key_warnings(text)
    return done


@operation(Log, Right.WRITE)
def log(call: Call, request: Log) -> Logged:
    from recalld.memory import daily, inputs, places
    from recalld.transcripts.secrets import key_warnings

    text = inputs.checked_text(request.text, "log entry", LONGEST_LOG_ENTRY).strip()
    done = daily.add_entry(places.find_place(call, request.dir, write=True), text)
    return Logged(done.file, done.path, done.line, key_warnings(text))


@operation(CreateNote, Right.WRITE)
def note(call: Call, request: CreateNote) -> Written:
    from recalld.memory import inputs, places

    text = inputs.checked_text(request.text, "note", LARGEST_NOTE)
    place = places.find_place(call, request.dir, write=True)
    folder = "" if "/" in request.name or not request.name else f"{place.layout.notes}/"
    relative = place.spelled(inputs.indexable(place, folder + request.name))
    if not place.create(relative, text if text.endswith("\n") else f"{text}\n"):
        raise Conflict(
            f"{place.shown(relative)} exists; choose another name, or add to it with "
            "`recall remember --to FILE`"
        )
    return place.written(relative, 1)


@operation(Forget, Right.WRITE)
def forget(call: Call, request: Forget) -> Forgotten:
    from recalld.memory import forget, inputs

    text = inputs.checked_text(request.text, "text to forget", LONGEST_LOG_ENTRY).strip()
    return forget.forget(call, request.dir, request.ref, text)


@operation(UndoForget, Right.WRITE)
def undo_forget(call: Call, request: UndoForget) -> Forgotten:
    from recalld.memory import forget

    return forget.undo(call, request.id)


@operation(Wake, Right.READ)
def wake(call: Call, request: Wake) -> Woken:
    from recalld.memory import places, wake

    return wake.wake(places.find_place(call, request.dir), request.budget, request.shared)


@operation(Brief, Right.READ)
def brief(call: Call, request: Brief) -> Briefing:
    from recalld.memory import brief, inputs, places

    topic = request.topic and inputs.checked_text(request.topic, "topic", LONGEST_FACT)
    return brief.brief(places.find_place(call, request.dir), topic, request.days)


@operation(Review, Right.READ)
def review(call: Call, request: Review) -> Reviewed:
    from recalld.memory import places, review

    return review.review(places.find_place(call, request.dir), request.days)


@operation(AddLesson, Right.WRITE)
def add_lesson(call: Call, request: AddLesson) -> Lesson:
    from recalld.memory import inputs, lessons, places

    text = inputs.checked_text(request.text, "lesson", LONGEST_FACT)
    place = places.find_place(call, request.dir, write=True)
    target = None if request.to is None else lessons.checked_target(place, request.to)
    return lessons.add(place, text, target, request.reason, request.session)


@operation(ListLessons, Right.READ)
def list_lessons(call: Call, request: ListLessons) -> Lessons:
    from recalld.memory import lessons, places

    place = places.find_place(call, request.dir)
    found = [*(lessons.settled(place) if request.settled else ()), *lessons.pending(place)]
    return Lessons(lessons.newest_first(found))


@operation(PromoteLesson, Right.WRITE)
def promote_lesson(call: Call, request: PromoteLesson) -> Lesson:
    from recalld.memory import lessons, places

    place = places.find_place(call, request.dir, write=True)
    target = None if request.to is None else lessons.checked_target(place, request.to)
    return lessons.promote(place, request.id, target)


@operation(RejectLesson, Right.WRITE)
def reject_lesson(call: Call, request: RejectLesson) -> Lesson:
    from recalld.memory import lessons, places

    return lessons.reject(places.find_place(call, request.dir, write=True), request.id)


@operation(Hook, Right.READ)
def hook(call: Call, request: Hook) -> HookOutput:
    from recalld.memory import hooks

    return hooks.answer(call, request)
