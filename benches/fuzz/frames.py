"""Fuzzes the frame decoder and the decoding of requests. Usage: frames.py SECONDS"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris
import msgspec

with atheris.instrument_imports(include=["recalld.protocol"]):
    from recalld.api.operations import every_operation
    from recalld.base.errors import InvalidRequest
    from recalld.protocol.base import Envelope
    from recalld.protocol.framing import REQUEST, Frame, FrameDecoder, encode_frame

LIMIT = 1000


def frames_of(data: bytes, step: int) -> list[Frame]:
    decoder, frames = FrameDecoder(LIMIT), []
    with suppress(InvalidRequest):
        for start in range(0, len(data), step):
            decoder.feed(data[start : start + step])
            while frame := decoder.take():
                frames.append(frame)
    return frames


def check(data: bytes) -> None:
    frames = frames_of(data, len(data) + 1)
    assert frames == frames_of(data, 1 + len(data) % 7), "frames depend on how the bytes arrive"
    assert data.startswith(b"".join(encode_frame(*frame) for frame in frames))
    for _, payload in frames:
        assert len(payload) <= LIMIT
        # What the daemon reports as a malformed request.
        malformed = suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError)
        with malformed:
            request = msgspec.json.decode(payload, type=Envelope).request
            for operation in every_operation().values():
                with malformed:
                    msgspec.json.decode(request, type=operation.request)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as corpus:
        for name in every_operation():
            seed = msgspec.json.encode({"protocol": 1, "request": {"op": name, "query": "a"}})
            Path(corpus, name).write_bytes(encode_frame(REQUEST, seed))
        atheris.Setup([sys.argv[0], f"-max_total_time={sys.argv[1]}", corpus], check)
        atheris.Fuzz()
