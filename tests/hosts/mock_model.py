"""A scripted model on loopback, which speaks the APIs of Anthropic, OpenAI and Google."""

import json
import threading
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

SUMMARY = "A summary of the talk so far."


class Say(NamedTuple):
    text: str
    input_tokens: int = 100
    """A large number makes the agent compact before its next turn."""


class Call(NamedTuple):
    tool: str
    arguments: dict
    namespace: str | None = None
    input_tokens: int = 100


class Request(NamedTuple):
    path: str
    body: dict

    @property
    def text(self):
        """All that the model reads, in order, but the descriptions of tools."""
        return "\n".join(_strings({k: v for k, v in self.body.items() if k != "tools"}))


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)


class MockModel:
    """A request that offers tools takes the next step of `script`. Others ask for a summary."""

    def __init__(self):
        self.script = []
        self.requests = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request):
        self.requests.append(request)
        if request.body.get("tools") and self.script:
            return self.script.pop(0)
        is_google = "contents" in request.body
        return Say(f"<state_snapshot>{SUMMARY}</state_snapshot>" if is_google else SUMMARY)


class _Handler(BaseHTTPRequestHandler):
    """It is also the programs' proxy, and refuses whatever is meant for another host."""

    def do_POST(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0]
        speak = next((api for end, api in _APIS.items() if path.endswith(end)), None)
        if not path.startswith("/") or speak is None:
            self.send_error(404)
            return
        request = Request(path, json.loads(data))
        events = speak(self.server.model.answer(request), uuid.uuid4().hex)
        if path.endswith(":generateContent"):
            kind, text = "application/json", json.dumps(events[0])
        else:
            kind, text = "text/event-stream", "".join(map(_sent, events))
        with suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _sent(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


def _anthropic(step, key):
    if isinstance(step, Call):
        block = {"type": "tool_use", "id": f"toolu_{key}", "name": step.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step.text}
    usage = {"input_tokens": step.input_tokens, "output_tokens": 10}
    message = {"id": f"msg_{key}", "type": "message", "role": "assistant", "model": "mock"}
    reason = "tool_use" if isinstance(step, Call) else "end_turn"
    return [
        {"type": "message_start", "message": message | {"content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    ]


def _openai(step, key):
    if isinstance(step, Call):
        item = {"type": "function_call", "call_id": f"call_{key}", "name": step.tool}
        item |= {"arguments": json.dumps(step.arguments), "namespace": step.namespace}
    else:
        item = {"type": "message", "role": "assistant", "id": f"msg_{key}"}
        item |= {"content": [{"type": "output_text", "text": step.text}]}
    usage = {
        "input_tokens": step.input_tokens,
        "output_tokens": 10,
        "total_tokens": step.input_tokens + 10,
    }
    return [
        {"type": "response.created", "response": {"id": key}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": key, "usage": usage}},
    ]


def _google(step, key):
    if isinstance(step, Call):
        part = {"functionCall": {"name": step.tool, "args": step.arguments}}
    else:
        part = {"text": step.text}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": step.input_tokens, "totalTokenCount": step.input_tokens + 10}
    return [{"candidates": [candidate], "usageMetadata": usage, "responseId": key}]


_APIS = {
    "/v1/messages": _anthropic,
    "/responses": _openai,
    ":streamGenerateContent": _google,
    ":generateContent": _google,
}
