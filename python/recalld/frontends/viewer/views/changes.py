"""Changes to memory. Each answers with the page that it came from, or with a question."""

import msgspec
from starlette.responses import RedirectResponse, Response

from recalld.base.errors import Conflict, InvalidRequest, NotFound
from recalld.frontends.viewer.site import Notice, Visit
from recalld.frontends.viewer.wording import short
from recalld.protocol.browsing import FindFact
from recalld.protocol.history import UndoChange
from recalld.protocol.memory import Forget, PromoteLesson, RejectLesson, Remember


def add(visit: Visit) -> Response:
    place, _ = visit.places()
    return _remember(visit, Remember(visit.text("text"), place.dir, to=visit.text("to") or None))


def correct(visit: Visit) -> Response:
    place, _ = visit.places()
    request = Remember(visit.text("text"), place.dir, to=_ref(visit), replaces=visit.text("old"))
    return _remember(visit, request)


def forget(visit: Visit) -> Response:
    place, _ = visit.places()
    return _forget(visit, Forget(_ref(visit), visit.text("old"), place.dir))


def ask_to_erase(visit: Visit) -> Response:
    """It changes nothing, but the text must stay out of the browser's history."""
    return visit.render("erase.html")


def erase(visit: Visit) -> Response:
    place, _ = visit.places()
    ref = _ref(visit) if visit.text("line") else visit.text("file")
    return _forget(visit, Forget(ref, visit.text("old"), place.dir, erase=True))


def undo(visit: Visit) -> Response:
    done = visit.call(UndoChange(visit.text("id")))
    return _back(visit, Notice(f"Undone in {short(done.file)}.", done.id))


def settle(visit: Visit) -> Response:
    """One of the requests that `review` or `remember` offered."""
    try:
        request = msgspec.json.decode(
            visit.text("request"), type=Remember | Forget | PromoteLesson | RejectLesson
        )
    except msgspec.MsgspecError as error:
        raise InvalidRequest(f"That is no way to settle a finding: {error}") from None
    if isinstance(request, Remember):
        return _remember(visit, request)
    if isinstance(request, Forget):
        return _forget(visit, request)
    lesson = visit.call(request)
    if lesson.state == "promoted" and lesson.at:
        return _back(visit, Notice(f"The lesson is now in {short(lesson.at.file)}."))
    return _back(visit, Notice("The lesson was rejected."))


def _remember(visit: Visit, request: Remember) -> Response:
    try:
        done = visit.call(request)
    except (Conflict, NotFound) as error:
        if request.replaces is None or request.to is None:
            raise
        return _refused(visit, error, request.to, request.replaces, "correct", request.text)
    verb = "Corrected in" if done.replaced else "Added to" if done.added else "Already in"
    outdated = list(zip(done.outdated, done.settlements, strict=True))
    notice = Notice(f"{verb} {short(done.file)}.", done.id, outdated, warnings=done.warnings)
    return _back(visit, notice)


def _forget(visit: Visit, request: Forget) -> Response:
    try:
        done = visit.call(request)
    except (Conflict, NotFound) as error:
        action = "erase" if request.erase else "forget"
        return _refused(visit, error, request.ref, request.text, action)
    if done.erased is None:
        return _back(visit, Notice(f"Removed from {short(done.file)}.", done.id, (), done.copies))
    kept = [
        f"The history still holds an earlier wording: {t}" for t in done.erased.earlier_wordings
    ]
    text = f"Erased from {short(done.file)} and from its history."
    return _back(visit, Notice(text, None, (), done.copies, [*kept, *done.erased.out_of_reach]))


def _refused(
    visit: Visit, error: Exception, ref: str, seen: str, action: str, draft: str = ""
) -> Response:
    """Shows the text that the page had beside the one that the file has now."""
    found = visit.call(FindFact(ref, seen, visit.text("topic")))
    return visit.render(
        "conflict.html",
        409,
        error=error,
        file=found.file,
        seen=seen,
        now=found.fact,
        action=action,
        draft=draft,
    )


def _ref(visit: Visit) -> str:
    return f"{visit.text('file')}:{visit.number('line')}"


def _back(visit: Visit, notice: Notice) -> Response:
    return RedirectResponse(visit.way_back(notice=visit.site.keep(notice)), 303)
