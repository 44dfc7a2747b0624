"""Downloads from the Hugging Face hub. Only the preparing process imports this."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from recalld.models.folders import ONNX_FILES, onnx_file

Report = Callable[[str, int, int], None]


class Refused(Exception):
    """The hub answered, and will not give this file. Trying again would not help."""


def download(repository: str, file: str, folder: Path, report: Report) -> None:
    """A file appears under its name only once it is whole."""
    if (folder / file).is_file():
        return
    import huggingface_hub as hub
    from huggingface_hub.utils import tqdm  # type: ignore[attr-defined]

    task = f"Downloading {repository} (MB)"

    class Reporter(tqdm):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs | {"disable": True})  # type: ignore[no-untyped-call]
            self.received, self.size = kwargs.get("initial") or 0, kwargs.get("total") or 0

        def update(self, n: float | None = 1) -> None:
            self.received += n or 0
            report(task, int(self.received) >> 20, self.size >> 20)

    report(task, 0, 0)
    try:
        # With no hub this fails at once, where the download would retry for half a minute.
        patience = hub.constants.HF_HUB_ETAG_TIMEOUT
        hub.get_hf_file_metadata(hub.hf_hub_url(repository, file), timeout=patience)
        hub.hf_hub_download(repository, file, local_dir=folder, tqdm_class=Reporter)
    except Exception as error:
        cause: BaseException | None = error
        while cause is not None:
            status = getattr(getattr(cause, "response", None), "status_code", None)
            if status in (401, 403, 404):
                raise Refused(f"the hub refused {repository} (HTTP {status})") from None
            cause = cause.__cause__
        raise


def download_sentence_model(repository: str, folder: Path, report: Report) -> None:
    download(repository, "tokenizer.json", folder, report)
    for file in ONNX_FILES:
        try:
            if onnx_file(folder) is None:
                download(repository, file, folder, report)
        except Refused:
            continue
    if onnx_file(folder) is None:
        raise Refused(f"{repository} has no ONNX file")
