"""One request, with its redirects, cut off at a deadline.

requests bounds each read, and a server that drips never lets one run out. So a timer shuts the
socket. Redirects are followed here, since a Session reads the whole body of each, however long,
and carries one host's proxy and headers over to the next.
"""

import base64
import codecs
import http.client
import os
import socket
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any
from urllib.parse import urljoin

import requests
import urllib3
from requests.adapters import HTTPAdapter

from pulse.base import urls
from pulse.base.addresses import LOOPBACKS, Address, is_loopback
from pulse.base.installation import VERSION
from pulse.base.secrets import without
from pulse.probes.waiting import CheckResult, explain
from pulse.probes.web import Query
from pulse_io.text import one_line

MOST_REDIRECTS = 10
MOST_BODY_BYTES = 16 << 20
#: The body of an error is only a courtesy.
_FIRST_LINE_S, _FIRST_LINE_CHARS = 0.5, 4096
_BUNDLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")
_BROKEN = (OSError, urllib3.exceptions.HTTPError, http.client.HTTPException)


class HttpRequest:
    def __init__(self, url: str, query: Query, deadline: float) -> None:
        self._url, self._query, self._deadline = url, query, deadline
        self._adapter = _CuttableAdapter(insecure=query.insecure)
        self._cookies = requests.cookies.RequestsCookieJar()

    def make(self) -> CheckResult:
        with closing(self._adapter):
            self._adapter.cut_in(self._time_left())
            try:
                return self._follow()
            except _BROKEN as error:
                return CheckResult(False, self._safe(_failure(error, self._adapter)))

    def _follow(self) -> CheckResult:
        url, method = self._url, self._query.method
        for _ in range(MOST_REDIRECTS + 1):
            with self._send(url, method) as response:
                if self._adapter.was_cut:  # Half a head reads as a whole one once it is cut off.
                    raise TimeoutError
                if self._query.expects(response.status_code) or not response.is_redirect:
                    found = self._judge(response)
                    where = f" (redirected to {self._safe(urls.masked(url))})"
                    return found._replace(seen=found.seen + where * (url != self._url))
                try:
                    url = urls.checked(urljoin(url, response.headers["location"]))
                except ValueError:
                    return CheckResult(
                        False, f"{response.status_code}, to something that is not a URL"
                    )
                if response.status_code <= 303 and method != "HEAD":
                    method = "GET"
        return CheckResult(False, f"a redirect loop, through {self._safe(urls.masked(url))}")

    def _send(self, url: str, method: str) -> requests.Response:
        headers = self._headers(url)
        request = requests.Request(method, url, headers, cookies=self._cookies).prepare()
        request.headers.update(headers)  # Ours win over what requests makes of a URL's password.
        local = is_loopback(urls.host_and_port(url)[0])
        bundle = self._query.ca or next(filter(None, map(os.environ.get, _BUNDLES)), None)
        response = self._adapter.send(
            request,
            stream=True,
            timeout=self._time_left(),
            verify=False if self._query.insecure else bundle or True,
            proxies={} if local else requests.utils.get_environ_proxies(url),
        )
        self._cookies.update(response.cookies)
        return response

    def _headers(self, url: str) -> dict[str, str]:
        headers = {"user-agent": f"pulse/{VERSION}", "accept": "*/*"}
        # Secrets are for the server that the user named, and for no other that it points to.
        if _origin(url) == _origin(self._url):
            if pair := urls.credentials(self._url):
                headers["authorization"] = f"Basic {base64.b64encode(pair).decode()}"
            for name, value in self._query.header:
                headers[name.lower()] = value.encode().decode("latin-1")  # Sent as UTF-8.
        return headers

    def _judge(self, response: requests.Response) -> CheckResult:
        status = f"{response.status_code} {self._safe(response.reason or '', 40)}".strip()
        if not self._query.expects(response.status_code):
            self._adapter.cut_in(_FIRST_LINE_S)
            wanted = ", ".join(self._query.expect)
            surprise = f", not {wanted}" if response.ok else ""
            return CheckResult(False, status + surprise + self._quote(_first_lines(response)))
        if not (needle := self._query.contains):
            return CheckResult(True, status)
        start, window = "", ""
        for text in _body(response):
            if needle in (window := window[-len(needle) :] + text):
                return CheckResult(True, status)
            start += text[: _FIRST_LINE_CHARS - len(start)]
        how_far = " so far" if self._adapter.was_cut or not self._in_time() else ""
        lack = f"{status}, without {one_line(needle, 60)!r}{how_far}"
        return CheckResult(False, lack + self._quote(start))

    def _quote(self, body: str) -> str:
        line = self._safe(body.strip().partition("\n")[0])
        return f": {line}" if line else ""

    def _safe(self, text: str, width: int = 160) -> str:
        """A server's words, which may repeat what it was sent."""
        values = [value for _, value in self._query.header]
        tokens = [word for value in values for word in value.replace("=", " ").split()[1:]]
        secrets = {*urls.secrets(self._url), *values, *(t for t in tokens if len(t) > 3)}
        return one_line(without(text, secrets), width)

    def _in_time(self) -> bool:
        return time.monotonic() < self._deadline

    def _time_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0.001)


class _CuttableAdapter(HTTPAdapter):
    """An adapter whose connections can be cut from another thread."""

    def __init__(self, *, insecure: bool) -> None:
        super().__init__()
        self.was_cut = False
        self.sockets: list[socket.socket] = []
        self._insecure = insecure
        self._timers: list[threading.Timer] = []

    def cut_in(self, seconds: float) -> None:
        self._timers.append(timer := threading.Timer(seconds, self._cut))
        timer.daemon = True
        timer.start()

    def close(self) -> None:
        for timer in self._timers:
            timer.cancel()
        super().close()

    def get_connection_with_tls_context(self, *args: Any, **options: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*args, **options)
        adapter, usual = self, type(pool).ConnectionCls

        def connect(connection: Any) -> None:
            usual.connect(connection)
            adapter.sockets.append(connection.sock)
            if adapter.was_cut:
                adapter._cut()
            if adapter._insecure:  # It was asked for, so urllib3's warning would only be noise.
                connection.is_verified = True

        def new_socket(connection: Any) -> socket.socket:
            # `localhost` is both loopbacks, whatever the hosts file says.
            hosts = Address(connection.host, connection.port).numeric_hosts
            for host in hosts if hosts == LOOPBACKS else ():
                with suppress(OSError):
                    return socket.create_connection((host, connection.port), connection.timeout)
            found: socket.socket = usual._new_conn(connection)
            return found

        methods = {"connect": connect, "_new_conn": new_socket}
        pool.ConnectionCls = type(usual.__name__, (usual,), methods)
        return pool

    def _cut(self) -> None:
        self.was_cut = True
        for connection in self.sockets:
            with suppress(OSError, TypeError):
                # Beneath TLS, whose own state belongs to the thread that is reading.
                socket.socket.shutdown(connection, socket.SHUT_RDWR)


def _origin(url: str) -> tuple[object, ...]:
    return url.lower().startswith("https"), *urls.host_and_port(url)


def _body(response: requests.Response) -> Iterator[str]:
    """The text as it arrives, until it ends, breaks off or passes the limit."""
    declared = "charset" in response.headers.get("content-type", "").lower()
    encoding = (declared and response.encoding) or "utf-8"
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        encoding = "utf-8"
    decoder, size = codecs.getincrementaldecoder(encoding)("replace"), 0
    with suppress(*_BROKEN, UnicodeError):
        while size < MOST_BODY_BYTES and (data := response.raw.read1(1 << 16, decode_content=True)):
            size += len(data)
            yield decoder.decode(data)


def _first_lines(response: requests.Response) -> str:
    text = ""
    for more in _body(response):
        text += more
        if "\n" in text.lstrip() or len(text) > _FIRST_LINE_CHARS:
            break
    return text


def _failure(error: BaseException, adapter: _CuttableAdapter) -> str:
    """The cause at the bottom of what requests raised, whose own message repeats the URL."""
    through = "the proxy failed: " if isinstance(error, requests.exceptions.ProxyError) else ""
    while not isinstance(error, ssl.SSLError) and (inner := error.__cause__ or error.__context__):
        error = inner
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"certificate error: {error.verify_message} (see --ca and --insecure)"
    if adapter.was_cut or isinstance(error, TimeoutError):
        return through + ("connected, but no full answer" if adapter.sockets else "no answer")
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason}); does it speak plain http://?"
    if isinstance(error, socket.gaierror):
        return through + "the host's name was not found"
    if isinstance(error, ConnectionResetError):
        return through + "connected, but closed without an answer"
    if isinstance(error, http.client.HTTPException):
        return f"the answer is not HTTP: {error}"
    if isinstance(error, OSError) and not isinstance(error, requests.RequestException):
        return through + explain(error)
    return f"{through}the request failed ({type(error).__name__})"
