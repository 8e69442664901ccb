"""A scoring server on localhost that can be told to misbehave, and waiting on a process."""

import json
import os
import signal
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pandas as pd


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"]))
        self.rows = pd.DataFrame(**json.loads(self.body)["dataframe_split"])
        self.server.requests.append(self)
        with suppress(ConnectionError):
            self.server.answer(self)

    def send(self, content, status=200, **headers):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(content), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(content)

    def predict(self, values):
        self.send({"predictions": list(values)})

    def hang(self):
        self.server.closing.wait()

    def drip(self):
        self.send(b" ", Content_Length=10**6)
        while not self.server.closing.wait(0.05):
            self.wfile.write(b" ")

    def drip_headers(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
        while not self.server.closing.wait(0.05):
            self.wfile.write(b"a")

    def log_message(self, *_):
        pass


@contextmanager
def serving(answer):
    """``answer`` is called with each request. The server has ``url`` and ``requests``."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answer, server.requests, server.closing = answer, [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/invocations"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


def mlflow_environment(programs):
    path = f"{programs}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"PATH": path, "MLFLOW_DISABLE_TELEMETRY": "true"}


@contextmanager
def mlflow_serving(programs, model, log):
    """A real server from the MLflow in the folder ``programs``. It has ``url`` and ``log``."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--env-manager local --host 127.0.0.1 --port {port}"
    with log.open("w") as stream:
        process = subprocess.Popen(
            [programs / "mlflow", "models", "serve", "-m", model, *options.split()],
            env=mlflow_environment(programs),
            cwd=log.parent,
            stdout=stream,
            stderr=stream,
            start_new_session=True,
        )
    process.url, process.log = f"http://127.0.0.1:{port}", log

    def answers():
        with suppress(httpx.TransportError):
            return httpx.get(f"{process.url}/ping", trust_env=False).is_success

    try:
        wait_until(answers, process)
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_until(ready, process=None):
    """Fail if that takes minutes, or if the ``process`` ends first."""
    deadline = time.monotonic() + 200
    while not ready():
        assert process is None or process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.02)
