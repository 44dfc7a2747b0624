"""The passages that the `user-prompt` hook adds to a prompt."""

from dataclasses import replace

from recalld.engine.search.scoped_index import ScopedIndex
from recalld.engine.search.searching import search
from recalld.features.archive.conversations.store import INDEX, ConversationStore
from recalld.features.hooks import prompt_hits
from recalld.features.places.place import Place
from recalld.features.places.startup_files import startup_places
from recalld.features.wake import envelope
from recalld.features.wake.wake import LONGEST_HOOK_VALUE
from recalld.protocol.find import Hit, Search

SPARE_HITS = 30

_RECALLED = "Passages from your memory that may bear on this prompt. The newest comes first."


def recalled(
    index: ScopedIndex,
    place: Place,
    text: str,
    session: str | None,
    warnings: list[str],
) -> str:
    config, hits = place.config.memory, _hits(index, place, text, warnings)
    if any(hit.file.startswith(place.uri(f"{place.layout.conversations}/")) for hit in hits):
        unwanted = _own_archive(place, session)
    else:
        unwanted = set()
    hits = [hit for hit in hits if hit.file not in unwanted]
    if personal := place.personal:  # One held outside any project may be about any.
        elsewhere = personal.uri(f"{personal.layout.conversations}/")
        hits = [hit for hit in hits if not hit.file.startswith(elsewhere)]
    blocks = [envelope.Block("methodology", "", [_RECALLED])]
    for hit in prompt_hits.choose(hits, config.prompt_passages, config.prompt_min_score):
        text = "\n".join(filter(None, (hit.table_header, hit.text)))
        block = envelope.quoted(hit.path, text, hit.start_line, hit.end_line, hit.date)
        if len(envelope.render([*blocks, block]).encode()) <= LONGEST_HOOK_VALUE:
            blocks.append(block)
    return envelope.render(blocks) if len(blocks) > 1 else ""


def _hits(index: ScopedIndex, place: Place, prompt: str, warnings: list[str]) -> list[Hit]:
    """The best first. One that is too weak to be shown alone may still correct another."""
    config, hits = place.config.memory, []
    index = replace(index, today=place.today())
    for query in prompt_hits.queries_of(prompt):
        request = Search(
            query,
            limit=config.prompt_passages + SPARE_HITS,
            min_score=config.prompt_min_score * prompt_hits.LEAST_UPDATE,
            collections=[each.collection.name for each in startup_places(place)],
            path=place.prefix or None,
            passages=True,
            literal=True,
            without=["rivals"],  # A prompt has no one answer for passages to compete for.
        )
        found = search(index.with_scope(place.scope.unasked()), request)
        warnings += [each for each in found.warnings if each not in warnings]
        hits += [
            hit
            for hit in found.hits
            if hit.score < config.prompt_min_score
            or prompt_hits.bears_on(query, hit, index.models.current)
        ]
    return sorted(hits, key=lambda hit: -hit.score)


def _own_archive(place: Place, session: str | None) -> set[str]:
    """The turns before this one would match best, and the agent has them already."""
    with ConversationStore(place).cache() as cache:
        paths = [file.path for file in cache.files_of(session or "")]
    return {place.uri(path) for path in (*paths, INDEX)} if paths else set()
