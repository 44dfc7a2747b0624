"""Changes to memory. Each acts on exactly what the page showed, or else changes nothing."""

from collections.abc import Callable
from typing import Any

from starlette.responses import RedirectResponse, Response

from recalld.base.errors import Conflict, NotFound
from recalld.frontends.viewer.app import Flash, Visit, digest_of
from recalld.frontends.viewer.views.memory import findings_of
from recalld.frontends.viewer.wording import short
from recalld.protocol.base import Request
from recalld.protocol.browsing import ClosestFact, FindFact, GetPage
from recalld.protocol.conversations import DeleteConversation
from recalld.protocol.history import EraseChange, UndoChange
from recalld.protocol.memory import Applied, Forget, Forgotten, Lesson, Remember, Remembered
from recalld.protocol.projects import ProjectInfo, RemoveProject, ShowProject


def add(visit: Visit) -> Response:
    place, _ = visit.places()
    text = visit.text("text")
    done = visit.call(Remember(text, place.dir, to=visit.text("to") or None))
    return back(visit, _flash_of(done, text))


def correct(visit: Visit) -> Response:
    def act(folder: str, ref: str) -> Flash:
        return _flash_of(
            visit.call(Remember(visit.text("text"), folder, to=ref, replaces=visit.text("old")))
        )

    return _on_shown_fact(visit, "correct", act)


def forget(visit: Visit) -> Response:
    def act(folder: str, ref: str) -> Flash:
        return _flash_of(visit.call(Forget(ref, _with_nested(visit), folder)))

    return _on_shown_fact(visit, "forget", act)


def ask_to_erase(visit: Visit) -> Response:
    """It changes nothing, but the text must stay out of the browser's history."""
    return visit.render("erase.html")


def erase(visit: Visit) -> Response:
    def act(folder: str, ref: str) -> Flash:
        return _erased(visit, visit.call(Forget(ref, _with_nested(visit), folder, erase=True)))

    return _on_shown_fact(visit, "erase", act)


def erase_change(visit: Visit) -> Response:
    return back(visit, _erased(visit, visit.call(EraseChange(visit.text("id"), visit.text("old")))))


def undo(visit: Visit) -> Response:
    done = visit.call(UndoChange(visit.text("id")))
    return back(visit, Flash(f"Undone in {short(done.file)}.", done.id))


def settle(visit: Visit) -> Response:
    """The finding is looked for again, so the request is made from the files as they are now."""
    place, _ = visit.places()
    for shown in findings_of(visit, place, visit.number("page")).findings:
        for settlement in shown.finding.settlements:
            if (shown.digest, settlement.label) == (visit.text("finding"), visit.text("choice")):
                request: Request[Any] = settlement.request
                return back(visit, _flash_of(visit.call(request)))
    raise Conflict("That has changed or was settled since your page was loaded. Look at it again.")


def back(visit: Visit, flash: Flash) -> Response:
    return RedirectResponse(visit.way_back(flash=visit.app.keep(flash)), 303)


def _on_shown_fact(visit: Visit, action: str, act: Callable[[str, str], Flash]) -> Response:
    """A fact may have moved in its file. One that differs by a single letter is refused."""
    place, _ = visit.places()
    seen, error = visit.text("old"), None
    found = _find(visit)
    is_same = action == "correct" or found.nested == visit.text("nested")
    is_same &= visit.fields.get("topic") in (None, found.topic)
    if found.fact and found.fact.text == seen and is_same:
        try:
            return back(visit, act(place.dir, f"{found.file}:{found.fact.line}"))
        except Conflict as conflict:
            error, found = conflict, _find(visit)
    draft = visit.text("text") if action == "correct" else ""
    return visit.render("conflict.html", 409, error=error, found=found, action=action, draft=draft)


def _find(visit: Visit) -> ClosestFact:
    file = visit.text("file")
    ref = f"{file}:{visit.number('line')}"
    try:
        return visit.call(FindFact(ref, visit.text("old"), visit.fields.get("topic")))
    except NotFound:
        if not file.startswith(f"qmd://{visit.places()[0].name}/"):
            raise
        return ClosestFact(file, None)


def _with_nested(visit: Visit) -> str:
    return "\n".join(filter(None, (visit.text("old"), visit.text("nested"))))


def _flash_of(done: object, added: str = "") -> Flash:
    if isinstance(done, Remembered):
        verb = "Corrected in" if done.replaced else "Added to" if done.added else "Already in"
        outdated = (done.outdated or done.similar) if added and done.added else []
        return Flash(f"{verb} {short(done.file)}.", done.id, added, outdated, (), done.warnings)
    if isinstance(done, Forgotten):
        return Flash(f"Removed from {short(done.file)}.", done.id, copies=done.copies)
    if isinstance(done, Lesson):
        at = done.at if done.state == "promoted" else None
        text = f"The lesson is now in {short(at.file)}." if at else "The lesson was dropped."
        return Flash(text, done.change)
    if isinstance(done, Applied):
        return Flash(" ".join(done.done) or "Settled.", done.id)
    return Flash("Settled.")


def _erased(visit: Visit, done: Forgotten) -> Flash:
    assert done.erased
    visit.app.flashes.clear()  # They may quote it.
    if done.line:
        text = f"Erased from {short(done.file)}, and from all that recalld wrote."
    elif any(line.file == done.file for line in done.copies):
        text = "Erased that change from the history. No note was changed."
    else:
        text = "Erased from the history, and from all else that recalld wrote. No note was changed."
    held = done.erased.still_held
    notes = [
        *(f"To take that out of every note, run `{each.command}`" for each in held),
        *(f"The history still holds an earlier wording: {t}" for t in done.erased.earlier_wordings),
        *done.erased.out_of_reach,
    ]
    lines = [line for each in held for line in each.lines] or done.copies
    return Flash(text, copies=lines, warnings=notes)


def ask_to_delete(visit: Visit) -> Response:
    return visit.render("delete.html", page=visit.call(GetPage(visit.text("file"))))


def delete_conversation(visit: Visit) -> Response:
    file, erase = visit.text("file"), bool(visit.text("erase"))
    if visit.call(GetPage(file)).stamp != visit.text("stamp"):
        raise Conflict("That conversation has changed since you were asked. Look at it again.")
    done = visit.call(DeleteConversation(file, erase=erase))
    if erase:
        visit.app.flashes.clear()
        return back(visit, Flash("The conversation was erased.", warnings=done.out_of_reach))
    restoring = "While its transcript exists, `recall import TRANSCRIPT --restore` writes it again."
    return back(visit, Flash(f"Deleted “{done.title}”.", warnings=[restoring]))


def ask_to_remove(visit: Visit) -> Response:
    project = visit.call(ShowProject(visit.text("project")))
    return visit.render("remove.html", project=project, digest=_digest(project))


def remove_project(visit: Visit) -> Response:
    name, erase = visit.text("project"), bool(visit.text("erase"))
    if _digest(visit.call(ShowProject(name))) != visit.text("shown"):
        raise Conflict(f"The project {name} has changed since you were asked. Look at it again.")
    done = visit.call(RemoveProject(name, erase))
    visit.app.flashes.clear()
    text = f"Erased {name}." if erase else f"Removed {name}. Its files are in {done.kept_in}."
    flash = visit.app.keep(Flash(text, warnings=done.out_of_reach))
    return RedirectResponse(visit.app.url("/memory/projects", flash=flash), 303)


def _digest(project: ProjectInfo) -> str:
    return digest_of((project.repositories, project.files, project.conversations))
