"""`--ping`: the Healthchecks protocol. Its server notices a start that no ending follows."""

from urllib.parse import urlsplit

from pulse.platform import child
from pulse.platform.model import DETACHED
from pulse.watcher import channels
from pulse.watcher.channels import Channel, Message

PATIENCE_S = 5.0


def channel(url: str, event: str | int) -> Channel:
    """`event` is `start` or an exit code. A query, such as `?create=1`, stays at the end."""
    if isinstance(event, int) and not 0 <= event <= 255:
        event = "fail"
    parts = urlsplit(url)
    return Channel("ping", parts._replace(path=f"{parts.path.rstrip('/')}/{event}").geturl())


class StartPing:
    """In a process of its own: the job must not wait for it, and a retry must find no threads."""

    def __init__(self, url: str, words: str, cwd: str) -> None:
        self._child = child.Child("watcher.ping", [url, words], DETACHED, cwd=cwd, env=None)

    def problem(self) -> str | None:
        """Wait until it has been sent, so that the ending cannot overtake it."""
        answer = next(self._child.messages(PATIENCE_S + 2), {"problem": "it gave no answer"})
        self._child.close()
        return str(answer["problem"]) if answer["problem"] else None


def main() -> None:
    url, words = child.request()
    letter = channel(url, "start"), Message(words, "", {})
    child.send({"problem": channels.deliver([letter], within=PATIENCE_S)[0]})
