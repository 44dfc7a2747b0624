"""What an agent is given at its start, and what is waiting to be settled."""

import hashlib
from typing import NamedTuple

import msgspec
from starlette.responses import PlainTextResponse, Response

from recalld.frontends.viewer.site import Visit
from recalld.protocol.browsing import FactFile, FactFiles, ListFacts, StoredFact
from recalld.protocol.memory import Review, Wake

FACTS_PER_PAGE = 100
FINDINGS_PER_PAGE = 20
MOST_FINDINGS = 1000


class FactFileRow(NamedTuple):
    file: FactFile
    fact: StoredFact
    is_cut: bool
    """The budget leaves it out of what an agent is given."""


def facts(visit: Visit) -> Response:
    place, places = visit.places()
    listed = visit.call(ListFacts(place.dir))
    woken = visit.call(Wake(place.dir))
    cuts = [(layer.file, *layer.omitted) for layer in woken.layers if layer.omitted]
    wanted = visit.text("q").casefold().split()
    rows = [
        FactFileRow(file, fact, any(uri == file.file and a <= fact.line <= z for uri, a, z in cuts))
        for file in listed.files
        for fact in file.facts
        if all(word in f"{fact.section} {fact.text}".casefold() for word in wanted)
    ]
    return visit.render(
        "memory.html",
        place=place,
        places=places,
        woken=woken,
        files=listed.files,
        warnings=listed.warnings,
        total=len(rows),
        rows=visit.paged(rows, FACTS_PER_PAGE),
        stamp=_stamp_of(listed),
    )


def stamp(visit: Visit) -> Response:
    place, _ = visit.places()
    return PlainTextResponse(_stamp_of(visit.call(ListFacts(place.dir))))


def start(visit: Visit) -> Response:
    place, places = visit.places()
    woken = visit.call(Wake(place.dir, shared=bool(visit.text("shared"))))
    return visit.render("start.html", place=place, places=places, woken=woken)


def review(visit: Visit) -> Response:
    place, places = visit.places()
    limit = min(visit.number("page") * FINDINGS_PER_PAGE + 1, MOST_FINDINGS)
    found = visit.call(Review(place.dir, limit=limit))
    return visit.render(
        "review.html",
        place=place,
        places=places,
        total=len(found.findings) + found.more,
        findings=visit.paged(found.findings, FINDINGS_PER_PAGE),
        lessons={lesson.text: lesson for lesson in found.lessons},
        warnings=found.warnings,
    )


def _stamp_of(listed: FactFiles) -> str:
    return hashlib.sha256(msgspec.json.encode(listed)).hexdigest()
