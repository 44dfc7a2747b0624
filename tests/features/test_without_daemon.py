"""A feature takes what it uses as arguments, so it can be built with no daemon."""

import os
from unittest import mock

import pytest

from harness import clean_environment
from recalld.base.errors import Conflict
from recalld.base.instance import locate
from recalld.engine.access.caller import Caller, NoPeer
from recalld.engine.access.registry import Registry
from recalld.engine.index.indexer import Indexer
from recalld.engine.models.loader import NO_MODEL, ModelLoader
from recalld.engine.models.reranker import RerankerLoader
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.engine.search.searching import search
from recalld.features.archive.conversations.background import ConversationWork
from recalld.features.archive.conversations.importing import import_transcripts
from recalld.features.changes.timeline import list_changes
from recalld.features.facts.operations import remember
from recalld.features.history.recording import History, Step
from recalld.features.places.finder import Places
from recalld.protocol.conversations import Import
from recalld.protocol.find import Search
from recalld.protocol.history import Author, ListChanges
from recalld.protocol.memory import Remember
from transcript_samples import Claude


class LocalFiles(NoPeer):
    """A transcript is read by the client that names it."""

    def read(self, path, offset, size):
        with open(path, "rb") as file:
            return os.pread(file.fileno(), size, offset)


@pytest.fixture
def places(tmp_path):
    (tmp_path / "memory").mkdir()
    with mock.patch.dict(os.environ, clean_environment() | {"HOME": str(tmp_path)}, clear=True):
        instance = locate(None)
        registry = Registry(instance, on_change=lambda _: None)
        models = ModelLoader(instance.models_dir, on_change=lambda: None)
        models.want(NO_MODEL)
        indexer = Indexer(instance, models)
        indexer.start()
        indexer.follow(registry.current.collections["memory"].roots, registry.config.sync)
        caller = Caller(registry.current.owner, LocalFiles())
        reranker = RerankerLoader(instance.models_dir)
        yield Places(ScopedIndex(caller, registry.config, indexer, models, reranker), registry)
        indexer.stop()
        assert not instance.lock_file.exists()


def found(places, words):
    return [hit.text for hit in search(places.index, Search(words, mode="keyword")).hits]


def test_search(places, tmp_path):
    (tmp_path / "memory/boat.md").write_text("The boat is moored at pier nine.\n")
    (tmp_path / "memory/car.md").write_text("The car needs new tyres.\n")
    assert found(places, "moored") == ["The boat is moored at pier nine."]


def test_remember(places, tmp_path):
    history = History(tmp_path / "data", Author("program"))
    done = remember(places, history, Remember("The spare key is under the fern."))
    with open(done.path) as file:
        assert file.read().splitlines()[done.line - 1].endswith("The spare key is under the fern.")
    assert not remember(places, history, Remember("The spare key is under the fern.")).added


def test_import(places, tmp_path):
    transcript = Claude(tmp_path / "one.jsonl").talk("When do quinces ripen?", "In October.")
    work = ConversationWork(lambda: places.registry.config)
    done = import_transcripts(places, work, Import([str(transcript.path)]))
    assert [session.new_turns for session in done.sessions] == [2]
    assert any("In October." in text for text in found(places, "October"))


def test_a_change_of_two_files_is_taken_back_if_the_second_cannot_be_written(places, tmp_path):
    history, place = History(tmp_path / "data", Author("program")), places.find()
    remember(places, history, Remember("Hums."))
    before, calls = place.read("context/profile.md"), []

    def changed_meanwhile(text):
        calls.append(text)
        if calls[1:]:
            raise Conflict("It changed after the rehearsal")
        return "- Rows.\n"

    steps = [Step("context/profile.md", lambda text: ""), Step("notes/a.md", changed_meanwhile)]
    with pytest.raises(Conflict):
        history.edit_together(place, steps)
    assert place.read("context/profile.md") == before
    listed = list_changes(places, history, ListChanges()).changes
    assert [(change.kind, change.after) for change in listed] == [("added", "Hums.")]
