"""Just enough of a WebSocket client to talk to the inspector of a Node process on loopback."""

import json
import re
import socket
import struct
import threading
import time
from contextlib import suppress
from typing import Any

from pulse.diagnose.runtimes.model import AskedProcess, NoAnswer
from pulse.platform import inside, ports, processes, sockets

_LOOPBACK = ("127.0.0.1", "::1")
_USUAL_PORT = 9229
_QUEUEING_S, _OPENING_S, _CLOSING_S = 3.0, 1.5, 0.2
_LONGEST_MESSAGE = 1 << 26
#: With these the inspector is someone else's, or would listen elsewhere. A child of `node --test`
#: is given every option with its default, which is neither.
_FOR_A_DEBUGGER = r"--(inspect|debug-port)(?!-publish-uid|-port=127\.0\.0\.1:9229\b)"
_one_at_a_time = threading.Lock()


class Link:
    """To one thread of the process."""

    def __init__(self) -> None:
        #: What `Debugger.scriptParsed` has said of each script, by its id.
        self.scripts: dict[str, dict[str, Any]] = {}
        #: A test runner such as jest gives each file a context of its own.
        self.contexts: list[int] = []
        #: The calls under way when it last paused. It is resumed at once.
        self.paused_at: list[dict[str, Any]] = []
        self._calls = 0
        self._workers: list[str] = []

    def call(self, method: str, **params: object) -> Any:
        self._calls += 1
        self.send({"id": self._calls, "method": method, "params": params})
        while (message := self.receive()).get("id") != self._calls:
            if message.get("method") == "Debugger.scriptParsed":
                self.scripts[message["params"]["scriptId"]] = message["params"]
            elif message.get("method") == "Runtime.executionContextCreated":
                self.contexts.append(message["params"]["context"]["id"])
            elif message.get("method") == "NodeWorker.attachedToWorker":
                self._workers.append(message["params"]["sessionId"])
            elif message.get("method") == "Debugger.paused":  # Also at a `debugger` statement.
                self.paused_at = message["params"]["callFrames"]
                self.send({"id": 0, "method": "Debugger.resume"})
        return message.get("result", {})

    def workers(self) -> list["Link"]:
        self.call("NodeWorker.enable", waitForDebuggerOnStart=False)
        return [_WorkerLink(self, session) for session in self._workers]

    def send(self, message: object) -> None:
        raise NotImplementedError

    def receive(self) -> dict[str, Any]:
        raise NotImplementedError


class _WorkerLink(Link):
    """Its messages travel inside those of the main thread."""

    def __init__(self, main: Link, session: str) -> None:
        super().__init__()
        self._main, self._session = main, session

    def send(self, message: object) -> None:
        wrapped = {"sessionId": self._session, "message": json.dumps(message)}
        self._main.send({"id": 0, "method": "NodeWorker.sendMessageToWorker", "params": wrapped})

    def receive(self) -> dict[str, Any]:
        wrapped = self._main.receive().get("params", {})
        ours = wrapped.get("sessionId") == self._session
        return dict(json.loads(wrapped.get("message", "{}"))) if ours else {}


class Inspector(Link):
    def __init__(self, subject: AskedProcess) -> None:
        super().__init__()
        self._subject = subject
        _check_it_may_be_asked(subject)
        # Every Node wants the same port, and others may be waiting for it. So move to a spare one.
        with _one_at_a_time:
            self._attach(_USUAL_PORT)
            self._detach(then=(spare := _free_port(0)))
        self._attach(spare)

    def close(self) -> None:
        """Have it stop listening too: whoever reaches that port can run code in the process."""
        self._detach(then=_USUAL_PORT)

    def _attach(self, port: int) -> None:
        address = _open(self._subject, port)
        self._connect(address, "/json/list", "")
        with self._link, self._replies:
            listing = b""
            while not listing.rstrip().endswith(b"]") and (line := self._replies.readline()):
                listing += line
        # The key is the one from RFC 6455. It only guards against caches, and there are none.
        upgrade = (
            "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
            "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n"
        )
        self._connect(address, f"/{json.loads(listing)[0]['id']}", upgrade)

    def _detach(self, then: int) -> None:
        """`then` is the port that it will open on the next USR1."""
        with suppress(OSError), self._link, self._replies:
            ending = {"expression": f"process.debugPort = {then}; process._debugEnd()"}
            self.send({"id": 0, "method": "Runtime.evaluate", "params": ending})
            # It says goodbye with an empty frame, and then stands still until we hang up.
            while self._frame(self._subject.time_left or _CLOSING_S):
                pass

    def _connect(self, address: tuple[str, int], path: str, headers: str) -> None:
        self._link = socket.create_connection(address, self._subject.time_left or 0.01)
        self._link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._link.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n".encode())
        self._replies = self._link.makefile("rb")
        while self._replies.readline(4096).strip():
            pass

    def send(self, message: object) -> None:
        data = json.dumps(message).encode().ljust(126)
        # One text frame with a length of two bytes, masked with zeros.
        self._link.sendall(struct.pack(">BBHI", 0x81, 0x80 | 126, len(data), 0) + data)

    def receive(self) -> dict[str, Any]:
        if not (data := self._frame(self._subject.time_left or 0.001)):
            raise NoAnswer("Node went away while it was being asked")
        return dict(json.loads(data))

    def _frame(self, within: float) -> bytes:
        self._link.settimeout(within)
        sockets.acknowledge_at_once(self._link)
        size = int.from_bytes(self._replies.read(2)[1:])
        if size >= 126:
            size = int.from_bytes(self._replies.read(2 if size == 126 else 8))
        return self._replies.read(min(size, _LONGEST_MESSAGE))


def _check_it_may_be_asked(subject: AskedProcess) -> None:
    if not inside.HAS_SIGNALS:
        raise NoAnswer("Node cannot be asked on Windows")
    options = [*subject.process.argv, processes.environment(subject.pid).get("NODE_OPTIONS", "")]
    if re.search(_FOR_A_DEBUGGER, " ".join(options)):
        raise NoAnswer("its inspector has been set up for a debugger")
    if subject.catches("USR1") is False or any("--disable-sigusr1" in word for word in options):
        raise NoAnswer("it was started so that it cannot be asked")


def _open(subject: AskedProcess, port: int) -> tuple[str, int]:
    """Only a port that this very process opens on being asked is taken for its inspector."""
    sent, patience = False, time.monotonic() + _QUEUEING_S
    while subject.time_left and subject.lives and time.monotonic() < patience:
        if sent:
            for each in ports.held_by([subject.pid]):
                if each.port == port and each.host in _LOOPBACK:
                    return each.host, port
        if not _free_port(port):  # Another pulse may have it for a moment.
            sent = sent and any(each.port == port for each in ports.held_by([subject.pid]))
        elif not sent:
            subject.send("USR1")
            sent, patience = True, time.monotonic() + _OPENING_S
        time.sleep(0.01)
    if not subject.time_left:
        raise TimeoutError
    if not sent:
        raise NoAnswer(f"port {port}, which Node's inspector needs, is in use")
    raise NoAnswer("Node's inspector did not open: it may be inside a call such as execSync")


def _free_port(port: int) -> int:
    """This one or, given 0, any. It is 0 if the port is in use."""
    with suppress(OSError), socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe.bind((_LOOPBACK[0], port))
        return int(probe.getsockname()[1])
    return 0
