"""A running `recall ui`, and requests to it without a browser."""

import http.client
import signal
import subprocess
from contextlib import closing, contextmanager
from typing import NamedTuple
from urllib.parse import urlencode

from harness import RECALL


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str


class Viewer:
    def __init__(self, home, process):
        self.home, self.process = home, process
        self.origin, _, self.token = process.stdout.readline().strip().partition("/?token=")
        assert self.token, process.stderr.read()
        self.port = int(self.origin.rpartition(":")[2])

    def url(self, view, /, **fields):
        return f"{self.origin}{view}?{urlencode({**fields, 'token': self.token})}"

    def send(self, method, target, body=None, **headers):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request(method, target.removeprefix(self.origin), body, headers)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read().decode())

    def get(self, view, /, **fields):
        return self.send("GET", self.url(view, **fields))

    def post(self, view, /, **fields):
        return self.send("POST", self.url(view), urlencode(fields), Origin=self.origin)


@contextmanager
def open_viewer(home, *options, env=None, program=RECALL):
    with subprocess.Popen(
        [program, "ui", *options],
        env=home.env | (env or {}),
        cwd=home.path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield Viewer(home, process)
        finally:
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate()
        assert process.returncode == 0 and "Traceback" not in errors, errors
