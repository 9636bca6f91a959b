"""URLs, against real servers that behave well and badly."""

import shutil
import ssl
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness import eventually, free_port

from pulse import PulseError
from pulse.api import probe
from pulse.probes import fetch


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self)
        with suppress(OSError):
            getattr(self, self.path.partition("?")[0].split("/")[-1])()
        self.server.finished.append(self)

    do_POST = do_GET  # noqa: N815

    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def for_ever(self, data, pause=0.02):
        while True:
            self.wfile.write(data)
            time.sleep(pause)

    def ok(self):
        self.answer(200, "all systems gö".encode(), Content_Type="text/plain")

    def busy(self):
        self.answer(503, b"\n\x1b[31mwarming up\nsecond line")

    def echo(self):
        self.answer(401, f"{self.headers['Authorization']} {self.path} is wrong".encode())

    def silent(self):
        self.rfile.read()

    def silent_once(self):
        return self.silent() if len(self.server.requests) == 1 else self.ok()

    def slow(self):
        # Only the first request is ever answered, and only after a second has been sent.
        if len(self.server.requests) > 1:
            return self.silent()
        eventually(lambda: len(self.server.requests) > 1)
        return self.ok()

    def drip_head(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nX: ")
        self.for_ever(b"x")

    def drip_body(self):
        self.answer(200, b"data: hello\n")
        self.for_ever(b".")

    def drip_error(self):
        self.answer(503, b"soon")
        self.for_ever(b".")

    def flood(self):
        self.answer(200)
        self.for_ever(b"x" * 65536, 0)

    def loop(self):
        self.answer(302, Location="/loop")

    def moved(self):
        self.answer(302, Location=self.path.partition("?")[2])
        self.for_ever(b".")

    def hang_up(self):
        pass

    def redis(self):
        self.wfile.write(b"-ERR unknown command\r\n")


@pytest.fixture
def serve():
    servers = []

    def start(context=None):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.requests, server.finished = [], []
        server.url = f"http{'s' * bool(context)}://127.0.0.1:{server.server_port}"
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def failure(url, **options):
    with pytest.raises(PulseError) as raised:
        probe(url, **{"once": True} | options)
    return str(raised.value)


@pytest.mark.parametrize(
    ("path", "options", "seen"),
    [
        ("busy", {}, "503 Service Unavailable: warming up"),
        ("ok", {"expect": [204, "3xx"]}, "200 OK, not 204, 3xx: all systems gö"),
        ("ok", {"contains": "stop"}, "200 OK, without 'stop': all systems gö"),
        ("loop", {}, "a redirect loop"),
        ("moved?ftp://x", {}, "302, to something that is not a URL"),
        ("hang_up", {}, "connected, but closed without an answer"),
        ("redis", {}, "the answer is not HTTP: -ERR unknown command"),
        ("drip_error", {}, "503 Service Unavailable: soon"),
        ("flood", {"contains": "y"}, "200 OK, without 'y'"),
    ],
)
def test_a_failure_says_what_was_seen(serve, path, options, seen):
    message = failure(f"{serve().url}/{path}", **options)
    assert seen in message
    assert "second line" not in message


@pytest.mark.parametrize(
    ("path", "options"),
    [
        ("ok", {"contains": "gö"}),
        ("busy", {"expect": "5xx"}),
        ("loop", {"expect": 302}),
        ("moved?ok", {"expect": 200}),
        ("drip_body", {}),
        ("drip_body", {"contains": "hello\n..."}),
        ("silent_once", {}),
        ("slow", {}),
    ],
)
def test_what_counts_as_ready(serve, path, options):
    assert probe(f"{serve().url}/{path}", **options).ready


@pytest.mark.parametrize("path", ["silent", "drip_head", "drip_body"])
def test_the_deadline_ends_the_wait_and_the_connection(serve, path):
    server = serve()
    assert "not ready" in failure(f"{server.url}/{path}", contains="x", once=False, timeout=0.5)
    eventually(lambda: len(server.finished) == len(server.requests))


def test_half_a_head_is_no_answer_even_when_cut_off(serve):
    visit = fetch.HttpRequest(f"{serve().url}/drip_head", fetch.Query(), time.monotonic() + 0.3)
    assert not visit.make().holds


def test_secrets_are_sent_but_never_shown_even_if_the_server_repeats_them(serve):
    server = serve()
    shown = failure(f"{server.url}/echo", headers={"Authorization": "Bearer t0ken"}, method="post")
    shown += failure(server.url.replace("//", "//ann:p%40ss@") + "/echo?key=k3y")
    sent = [(request.command, request.headers["Authorization"]) for request in server.requests]
    assert sent == [("POST", "Bearer t0ken"), ("GET", "Basic YW5uOnBAc3M=")]
    assert shown.count("is wrong") == 2
    assert not any(secret in shown for secret in ("t0ken", "p%40ss", "p@ss", "YW5u", "k3y"))


def test_secrets_do_not_follow_a_redirect_to_another_server(serve):
    first, second = serve(), serve()
    probe(f"{first.url}/moved?{second.url}/moved?ok", headers={"X-Key": "t0ken"})
    assert first.requests[0].headers["X-Key"] == "t0ken"
    assert [request.headers["X-Key"] for request in second.requests] == [None, None]


def test_a_proxy_is_used_for_other_hosts_and_never_for_loopback(serve, monkeypatch):
    proxy, server = serve(), serve()
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", proxy.url)
    probe(f"{server.url}/ok")
    probe("http://app.invalid/ok")
    assert [request.path for request in proxy.requests] == ["http://app.invalid/ok"]
    assert "connection refused" in failure(f"http://localhost:{free_port()}/ok")


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
@pytest.mark.filterwarnings("error::urllib3.exceptions.InsecureRequestWarning")
def test_certificates(serve):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(f"{make} {names}".split(), check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    server = serve(context)
    assert "certificate error: self" in failure(f"{server.url}/ok")
    assert probe(f"{server.url}/ok", ca="cert.pem").ready
    assert probe(f"{server.url}/ok", insecure=True, once=True).ready
    failure(f"{server.url}/drip_head", insecure=True, timeout=0.3)
    eventually(lambda: len(server.finished) == len(server.requests))
