"""The table of addresses, and the page for a request that failed."""

from collections.abc import Callable
from pathlib import Path
from urllib.parse import parse_qsl

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from recalld.base import errors
from recalld.frontends.viewer.app import ViewerApp, Visit
from recalld.frontends.viewer.views import changes, health, memory, reader, search, timeline

LARGEST_FORM = 1 << 20

View = Callable[[Visit], Response]

PAGES: dict[str, View] = {
    "/": search.page,
    "/results": search.results,
    "/read": reader.page,
    "/read/link": reader.follow_link,
    "/read/backlinks": reader.backlinks,
    "/read/picture": reader.picture,
    "/read/stamp": reader.stamp,
    "/memory": memory.facts,
    "/memory/stamp": memory.stamp,
    "/memory/review": memory.review,
    "/memory/projects": memory.projects,
    "/memory/projects/stamp": memory.projects_stamp,
    "/memory/start": memory.start,
    "/timeline": timeline.page,
    "/health": health.page,
    "/health/stamp": health.stamp,
}
CHANGES: dict[str, View] = {
    "/change/add": changes.add,
    "/change/correct": changes.correct,
    "/change/forget": changes.forget,
    "/change/ask-to-erase": changes.ask_to_erase,
    "/change/erase": changes.erase,
    "/change/erase-change": changes.erase_change,
    "/change/ask-to-delete": changes.ask_to_delete,
    "/change/delete-conversation": changes.delete_conversation,
    "/change/ask-to-remove": changes.ask_to_remove,
    "/change/remove-project": changes.remove_project,
    "/change/undo": changes.undo,
    "/change/settle": changes.settle,
}
_STATUS = {
    errors.InvalidRequest: 400,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.Unavailable: 503,
}


def build_app(app: ViewerApp) -> Starlette:
    def route(path: str, view: View, method: str) -> Route:
        async def endpoint(request: Request) -> Response:
            query = request.query_params
            visit = Visit(app, path, dict(query))
            try:
                if method == "POST":
                    visit = Visit(app, path, {**query, **await _form(request)})
                    return await run_in_threadpool(app.once, visit, view)
                return await run_in_threadpool(view, visit)
            except errors.RecallError as error:
                status = _STATUS.get(type(error), 500)
                return visit.render("error.html", status, error=error)

        return Route(path, endpoint, methods=[method])

    def no_such_page(request: Request, _: Exception) -> Response:
        error = errors.NotFound("The viewer has no page at this address")
        return Visit(app, "", {}).render("error.html", 404, error=error)

    routes = [
        *(route(path, view, "GET") for path, view in PAGES.items()),
        *(route(path, view, "POST") for path, view in CHANGES.items()),
        Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
    ]
    return Starlette(routes=routes, exception_handlers={404: no_such_page})


async def _form(request: Request) -> dict[str, str]:
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > LARGEST_FORM:
            raise errors.InvalidRequest(f"A change holds at most {LARGEST_FORM >> 20} MiB")
    # Browsers send every line break of a form as CRLF.
    pairs = parse_qsl(body.decode(errors="replace"), keep_blank_values=True)
    return {name: value.replace("\r\n", "\n") for name, value in pairs}
