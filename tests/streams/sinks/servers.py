"""Debian's database servers on loopback, an SMTP server, and an HTTP server that a test scripts."""

import json
import os
import shutil
import subprocess
import threading
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest
from aiosmtpd.controller import Controller

from tests.kafka.cluster import free_port
from tests.waiting import eventually


def program(name, package):
    if not shutil.which(name):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name}, from Debian's package {package}")
    return name


def fetch(url, body=None):
    """Status and body; status 0 where nothing listens."""
    try:
        with build_opener(ProxyHandler({})).open(url, body, timeout=30) as response:
            return response.status, response.read()
    except HTTPError as error:
        with error:
            return error.code, error.read()
    except OSError:
        return 0, b""


@contextmanager
def running(command, ready_url, log, **options):
    with log.open("a") as output, subprocess.Popen(command, stdout=output, stderr=output, **options) as server:
        try:
            eventually(lambda: server.poll() is not None or 200 <= fetch(ready_url)[0] < 300)
            assert server.poll() is None, log.read_text()
            yield server
        finally:
            server.kill()


class VictoriaMetrics:
    """Takes influxdb-client's requests as they are, but says yes to malformed lines."""

    def __init__(self, folder):
        self.folder, self.address = folder, f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"

    def running(self):
        options = [
            f"-httpListenAddr={self.address}",
            f"-storageDataPath={self.folder}/data",
            "-memory.allowedBytes=200MB",
        ]
        command = [program("victoria-metrics", "victoria-metrics"), *options]
        return running(command, f"{self.url}/health", self.folder / "victoria.log")

    def series(self, match):
        fetch(f"{self.url}/internal/force_flush")
        _, lines = fetch(f"{self.url}/api/v1/export?{urlencode({'match[]': match})}")
        return [json.loads(line) for line in lines.splitlines()]


class InfluxDB:
    """Version 1.6: the real parser and field types, without the /api/v2/write that `as_version_2` adds."""

    def __init__(self, folder):
        self.folder, self.address = folder, f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"

    def running(self):
        settings = self.folder / "influxdb.conf"
        settings.write_text(f"""
            reporting-disabled = true
            reporting-enabled = false
            bind-address = "127.0.0.1:{free_port()}"
            [meta]
            dir = "{self.folder}/meta"
            [data]
            dir = "{self.folder}/data"
            wal-dir = "{self.folder}/wal"
            [monitor]
            store-enabled = false
            [http]
            bind-address = "{self.address}"
            log-enabled = false
        """)
        command = [program("influxd", "influxdb"), "-config", settings]
        return running(command, f"{self.url}/ping", self.folder / "influxdb.log")

    def write(self, database, lines):
        return fetch(f"{self.url}/write?db={database}&precision=ms", "\n".join(lines).encode())

    def query(self, database, text):
        _, body = fetch(f"{self.url}/query?{urlencode({'db': database, 'q': text, 'epoch': 'ms'})}", b"")
        (result,) = json.loads(body)["results"]
        assert "error" not in result, result
        return [dict(zip(s["columns"], row, strict=True)) for s in result.get("series", []) for row in s["values"]]

    def as_version_2(self, request):
        path = request.path.replace("/api/v2/write", "/write").replace("bucket=", "db=")
        status, body = fetch(self.url + path, request.body)
        return status or 502, {}, body


class Mailbox(list):
    """An SMTP server, and the mail that it has taken."""

    def __enter__(self):
        self.port = free_port()
        self.url = f"mailto://127.0.0.1:{self.port}?from=ember@example.org&to=boss@example.org&mode=insecure"
        self._server = Controller(self, "127.0.0.1", self.port, ready_timeout=60, server_hostname="localhost")
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop()

    async def handle_DATA(self, server, session, envelope):
        self.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


class Scripted(ThreadingHTTPServer):
    """`answer(request)` gives a status, or a status with headers and a body."""

    def __init__(self, answer, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.answer, self.requests, self.accepted = answer, [], []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.requests.append(self)
        answer = self.server.answer(self)
        status, headers, body = (answer, {}, b"") if isinstance(answer, int) else answer
        if 200 <= status < 300:
            self.server.accepted.append(self)
        self.send_response(status)
        for name, value in (headers | {"content-length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST

    def log_message(self, *_):
        pass
