"""Handlers that show, prove and switch the models."""

import os
import time

from recalld.api.call import Call, operation
from recalld.errors import Conflict, NotFound, RecallError
from recalld.models import folders
from recalld.models.calibration import NOTES
from recalld.protocol.base import Progress
from recalld.protocol.upkeep import GetModel, ModelInfo, SetModel
from recalld.scope import Right

POLL_SECONDS = 0.05


@operation(GetModel, Right.READ)
def get_model(call: Call, request: GetModel) -> ModelInfo:
    if not request.prove:
        return describe_model(call)
    retry_models(call)
    await_models(call)
    info = describe_model(call)
    if model := call.service.models.current:
        info.embeds = bool(model.encode(NOTES[:1]).any())
    return info


@operation(SetModel, Right.ADMIN)
def set_model(call: Call, request: SetModel) -> ModelInfo:
    service, name = call.service, request.name
    if service.model_override:
        raise Conflict(
            "RECALLD_MODEL chose the daemon's model; unset it and run `recall daemon restart`"
        )
    if folders.is_local(name) or (call.cwd and (call.cwd / name / "tokenizer.json").exists()):
        name = str(call.host_path(name))
        if not os.path.isdir(name):
            raise NotFound(f"The model folder does not exist: {name}")
    service.models.want_afresh(name)
    try:
        await_models(call)
        if failure := service.models.failure:
            raise RecallError(f"Cannot use {name}: {failure.message}")
        service.edit_config(lambda document: document.update(model=name))
    finally:
        service.models.want(service.config.model)
    return describe_model(call)


def describe_model(call: Call) -> ModelInfo:
    info = call.service.models.info()
    if not call.scope.host_paths:
        # A model may be a folder, and an error may name one.
        info.name = os.path.basename(info.name) if info.name.startswith(("/", "~")) else info.name
        info.active, info.note = info.active and os.path.basename(info.active), None
    return info


def retry_models(call: Call) -> None:
    call.service.models.retry()
    if Right.ADMIN in call.scope.rights:
        call.service.reranker.retry()


def await_models(call: Call) -> None:
    while progress := call.service.models.progress or call.service.reranker.progress:
        call.peer.progress(progress if call.scope.host_paths else Progress("Getting the model"))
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


def reranker_fault(call: Call) -> str | None:
    if not (fault := call.service.reranker.fault) or not call.scope.host_paths:
        return None
    return (
        f"`query` does not rescore: {fault}. `recall embed` tries again; under [query] in the "
        "config, `model` must name a BERT cross-encoder with model.safetensors, or be left out, "
        "and `rerank = false` turns rescoring off"
    )
