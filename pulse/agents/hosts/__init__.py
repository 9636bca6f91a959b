"""The coding agents that pulse knows. A new one is a file here, and a name in `HOSTS`."""

from pulse.agents.hosts.claude import Claude
from pulse.agents.hosts.codex import Codex
from pulse.agents.hosts.copilot import Copilot
from pulse.agents.hosts.cursor import Cursor
from pulse.agents.hosts.gemini import Gemini
from pulse.agents.hosts.host import Host as Host
from pulse.agents.hosts.opencode import Opencode

CLAUDE, CODEX, GEMINI, CURSOR, OPENCODE = Claude(), Codex(), Gemini(), Cursor(), Opencode()
HOSTS: dict[str, Host] = {host.name: host for host in (CLAUDE, CODEX, GEMINI, CURSOR, OPENCODE)}
#: These run another host's hooks, and speak to them in their own words.
_GUESTS = (CURSOR, Copilot())


def named(text: str) -> Host:
    if host := HOSTS.get(text.strip().lower()):
        return host
    raise ValueError(f"{text[:100]!r} is not one of {', '.join(HOSTS)}")


def speaker(installed_for: Host, payload: object) -> Host:
    """Who is calling the hook."""
    guests = (host for host in _GUESTS if host.borrows == installed_for.name)
    known = (host for host in guests if isinstance(payload, dict) and host.sent(payload))
    return next(known, installed_for)


def typed_text(line: str) -> str:
    """What the model typed, out of the line that its host gave to the shell."""
    return next(filter(None, (host.unwrap(line) for host in HOSTS.values())), line)
