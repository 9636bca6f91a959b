"""Ways of reaching a person: a command, a webhook, or any service that Apprise knows.

Nothing here knows about the ladder, so any message can go this way.
"""

import json
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from pulse.base import units, urls
from pulse.base.addresses import is_loopback
from pulse.base.errors import UsageError
from pulse.base.secrets import masked
from pulse.base.threads import BackgroundCall
from pulse.platform import processes, system
from pulse_io.text import decode, one_line

KINDS = ("on_alert", "webhook", "notify")
DELIVERY_S = 10.0


class Channel(NamedTuple):
    kind: str
    target: str

    @property
    def label(self) -> str:
        """How it may be named. Any part of an address beyond this can be the secret."""
        if self.kind in ("webhook", "ping"):
            return f"--{self.kind} {urlsplit(self.target).hostname}"
        if self.kind == "notify":
            scheme, found, _ = self.target.partition("://")
            return f"--notify {one_line(scheme, 20)}://..." if found else "--notify"
        return "--on-alert"


class Message(NamedTuple):
    title: str
    body: str
    #: What a command or a webhook gets, with the title and the body added as `text`.
    data: Mapping[str, Any]
    #: `info`, `success`, `warning` or `failure`.
    tone: str = "warning"


class _Failed(Exception):
    """Its message is safe to show."""


def named_in(settings: Mapping[str, Any]) -> list[Channel]:
    return [Channel(kind, str(target)) for kind in KINDS for target in settings.get(kind) or ()]


def check(channel: Channel) -> None:
    """Raise UsageError now for a channel that could never deliver."""
    try:
        if channel.kind == "webhook":
            urls.checked(channel.target)
        elif channel.kind == "notify":
            _apprise(channel)
        elif not channel.target.strip():
            raise ValueError("give a command")
    except (ValueError, _Failed) as error:
        raise UsageError(f"--{channel.kind.replace('_', '-')}: {error}") from None


def deliver(
    letters: Sequence[tuple[Channel, Message]], cwd: str | None = None, within: float = DELIVERY_S
) -> list[str | None]:
    """Send each message, masked. Returns in about `within`, with None or why each one failed.

    Channels work side by side. Each keeps its messages in order, and stops at its first failure.
    """
    deadline = time.monotonic() + within
    problems: list[str | None] = [f"no answer in {units.show_duration(within)}"] * len(letters)
    secrets = [channel.target for channel, _ in letters if channel.kind != "on_alert"]

    def serve(channel: Channel) -> None:
        problem = None
        for index, (its, message) in enumerate(letters):
            if its == channel and time.monotonic() < deadline:
                safe = Message(*masked(message._replace(data=dict(message.data)), secrets))
                problem = problems[index] = problem or _send(channel, safe, cwd, deadline)

    calls = [BackgroundCall(partial(serve, channel)) for channel in {each for each, _ in letters}]
    for call in calls:
        call.value(deadline + 0.5 - time.monotonic())  # A moment more, to end a command.
    return list(problems)


def failures(
    letters: Sequence[tuple[Channel, Message]], problems: Sequence[str | None]
) -> list[str]:
    """What `deliver` returned, in words that show no address."""
    pairs = zip(letters, problems, strict=True)
    return sorted({f"{channel.label}: {why}" for (channel, _), why in pairs if why})


def _send(channel: Channel, message: Message, cwd: str | None, deadline: float) -> str | None:
    within = max(deadline - time.monotonic(), 0.01)
    data = {**message.data, "text": f"{message.title}\n{message.body}"}
    try:
        if channel.kind == "on_alert":
            _run(channel.target, json.dumps(data).encode() + b"\n", cwd, within)
        elif channel.kind == "webhook":
            _post(channel.target, within, json=data)
        elif channel.kind == "ping":
            plain_text = {"Content-Type": "text/plain; charset=utf-8"}
            body = data["text"].encode(errors="replace")
            _post(channel.target, within, data=body, headers=plain_text)
        elif not _apprise(channel).notify(
            title=message.title, body=message.body, notify_type=message.tone, timeout=within
        ):
            return "the service did not take it"
    except _Failed as error:
        return str(error)
    except Exception as error:  # A library's own words tend to repeat the address.
        return type(error).__name__
    return None


def _run(command: str, data: bytes, cwd: str | None, within: float) -> None:
    import subprocess
    import tempfile

    # Files, since a pipe would wait for a command that does not read, or for its children.
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as said:
        stdin.write(data)
        stdin.seek(0)
        hook = subprocess.Popen(
            command,
            shell=True,
            cwd=cwd,
            start_new_session=True,
            stdin=stdin,
            stdout=said,
            stderr=said,
        )
        try:
            code = hook.wait(within)
        except subprocess.TimeoutExpired:
            root = processes.inspect(hook.pid)
            system.kill([*filter(None, [root]), *processes.descendants(hook.pid)])
            with suppress(subprocess.TimeoutExpired):
                hook.wait(1)
            raise _Failed(f"it was ended after {units.show_duration(within)}") from None
        if code:
            said.seek(max(said.seek(0, 2) - 400, 0))
            last = decode(said.read()).strip().rpartition("\n")[2]
            raise _Failed(one_line(f"exit {code}: {masked(last)}").rstrip(": "))


def _post(url: str, within: float, **content: Any) -> None:
    import requests

    with requests.Session() as session:
        session.trust_env = not is_loopback(urlsplit(url).hostname or "")
        # A redirect would turn it into a GET, or hand the alert to a host that nobody named.
        answer = session.post(url, timeout=within, allow_redirects=False, stream=True, **content)
        answer.close()
    if not 200 <= answer.status_code < 300:
        raise _Failed(f"HTTP {answer.status_code}")


def _apprise(channel: Channel) -> Any:
    try:
        import apprise
    except ImportError:
        raise _Failed("needs Apprise: pip install 'pulse-runtime-guard[notify]'") from None
    services = apprise.Apprise()
    if not services.add(channel.target):
        raise _Failed("Apprise does not accept this URL; one looks like ntfy://host/topic")
    return services
