"""Handlers that show, prove and switch the models."""

import os
import time

from recalld.base.errors import Conflict, NotFound, RecallError
from recalld.engine.access.registry import Registry
from recalld.engine.access.scope import Right
from recalld.engine.models import folders
from recalld.engine.models.calibration import NOTES
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.protocol.base import Progress
from recalld.protocol.upkeep import GetModel, ModelInfo, SetModel

POLL_SECONDS = 0.05


def get_model(index: ScopedIndex, request: GetModel) -> ModelInfo:
    if not request.prove:
        return describe_model(index)
    retry_models(index)
    await_models(index)
    info = describe_model(index)
    if model := index.models.current:
        info.embeds = bool(model.encode(NOTES[:1]).any())
    return info


def set_model(index: ScopedIndex, registry: Registry, request: SetModel) -> ModelInfo:
    name = request.name
    if folders.model_override():
        raise Conflict(
            "RECALLD_MODEL chose the daemon's model; unset it and run `recall daemon restart`"
        )
    if folders.is_local(name) or (
        index.caller.cwd and (index.caller.cwd / name / "tokenizer.json").exists()
    ):
        name = str(index.caller.host_path(name))
        if not os.path.isdir(name):
            raise NotFound(f"The model folder does not exist: {name}")
    index.models.want_afresh(name)
    try:
        await_models(index)
        if failure := index.models.failure:
            raise RecallError(f"Cannot use {name}: {failure.message}")
        registry.edit_config(lambda document: document.update(model=name))
    finally:
        index.models.want(registry.config.model)
    return describe_model(index)


def describe_model(index: ScopedIndex) -> ModelInfo:
    info = index.models.info()
    if not index.scope.host_paths:
        # A model may be a folder, and an error may name one.
        info.name = os.path.basename(info.name) if info.name.startswith(("/", "~")) else info.name
        info.active, info.note = info.active and os.path.basename(info.active), None
    return info


def retry_models(index: ScopedIndex) -> None:
    index.models.retry()
    if Right.ADMIN in index.scope.rights:
        index.reranker.retry()


def await_models(index: ScopedIndex) -> None:
    while progress := index.models.progress or index.reranker.progress:
        index.caller.peer.progress(
            progress if index.scope.host_paths else Progress("Getting the model")
        )
        time.sleep(POLL_SECONDS)


def model_fault(model: ModelInfo) -> str | None:
    """Why the configured embedding model is not in use, and the fix."""
    if model.state != "unavailable":
        return None
    cause = f" ({model.note})" if model.note else ""
    meanwhile = f"still using {model.active}" if model.active else "searching by keyword only"
    if folders.is_local(model.name):
        fix = "Put a model2vec model in that folder"
    else:
        fix = "Check the name, the network and HTTPS_PROXY"
    return (
        f"Cannot use the model {model.name}{cause}; {meanwhile}. {fix} and run `recall embed`, "
        "or choose another with `recall model NAME` (RECALLD_MODEL overrides that)"
    )


def reranker_fault(index: ScopedIndex) -> str | None:
    if not (fault := index.reranker.fault) or not index.scope.host_paths:
        return None
    return (
        f"A reranker is missing: {fault}. `recall embed` tries again; under [query] in the "
        "config, `model` must name a BERT or XLM-RoBERTa cross-encoder, or be left out, "
        "and `rerank = false` turns rescoring off"
    )
