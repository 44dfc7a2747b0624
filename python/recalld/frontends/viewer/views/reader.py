"""One file, and the links into it and out of it."""

from contextlib import suppress

from starlette.responses import PlainTextResponse, RedirectResponse, Response

from recalld.base._core import Query
from recalld.base.errors import NotFound
from recalld.frontends.viewer.markdown import Passage
from recalld.frontends.viewer.site import Visit
from recalld.protocol.browsing import GetPage, GetStamp
from recalld.protocol.find import LONGEST_QUERY, Get, GetLinks

LINKS_PER_PAGE = 20


def page(visit: Visit) -> Response:
    """`line` and `end` name the passage, and `at` its best line. `from` only picks a page."""
    line = visit.number("line", 0)
    best = visit.number("at", line or 1)
    found = visit.call(GetPage(visit.text("file"), visit.number("from", best)))
    query = Query(visit.text("q")[:LONGEST_QUERY], False)
    passage = Passage(line, visit.number("end", line), query) if line else None
    return visit.render("reader.html", page=found, passage=passage)


def follow_link(visit: Visit) -> Response:
    """A link is resolved when it is followed, so that a page with thousands opens at once."""
    target, section, line = visit.text("to"), visit.text("section"), None
    file: str | None = target or visit.text("file")
    if target and not target.startswith("qmd://"):
        links = visit.call(GetLinks(visit.text("file"))).outgoing
        file = next((link.file for link in links if link.target == target), None)
    if file is None:
        return visit.render("no_note.html", 404, target=target)
    if section:
        with suppress(NotFound):  # The note is still the best place to go.
            line = visit.call(Get(f"{file}#{section}", max_lines=1)).start_line
    return RedirectResponse(visit.site.url("/read", file=file, line=line), 303)


def backlinks(visit: Visit) -> Response:
    found = visit.call(GetLinks(visit.text("file")))
    lines = list({(link.file, link.line): link for link in found.incoming}.values())
    return visit.render("backlinks.html", found=found, links=visit.paged(lines, LINKS_PER_PAGE))


def stamp(visit: Visit) -> Response:
    return PlainTextResponse(visit.call(GetStamp(visit.text("file"))).stamp)
