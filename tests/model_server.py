"""A stand-in for Ollama and for an OpenAI-compatible server, on a port of its own."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def echo(text):
    """An answer that shows which text it is about."""
    words = text.split()
    return {"summary": f"Model on {words[-1]}", "facts": [" ".join(words[-3:])], "topics": ["mock"]}


class ModelServer:
    """`behave(handler, text)` may answer by itself, or return what the model says."""

    def __init__(self):
        self.requests = []
        self.behave = lambda handler, text: echo(text)
        self.released = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.released.set()
        self._server.shutdown()
        self._server.server_close()

    def config(self, kind="ollama", seconds=60):
        return f'[summariser]\nkind = "{kind}"\nurl = "{self.url}"\ntimeout_seconds = {seconds}\n'

    def hang(self):
        """Answer only once `released` is set."""
        self.behave = lambda handler, text: self.released.wait() and echo(text)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.model.requests.append((self.path, self.headers, body))
        with suppress(ConnectionError):
            said = self.server.model.behave(self, body["messages"][-1]["content"])
            if said is not None:
                message = {"content": said if isinstance(said, str) else json.dumps(said)}
                choice = {"message": message}
                self.reply(200, choice if self.path == "/api/chat" else {"choices": [choice]})

    def reply(self, status, value, **headers):
        data = value if isinstance(value, bytes) else json.dumps(value).encode()
        self.send_response(status)
        for name, text in {"Content-Length": len(data), **headers}.items():
            self.send_header(name, str(text))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
