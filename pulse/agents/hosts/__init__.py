"""The coding agents that pulse knows. A new one is a file here, and a name in `HOSTS`."""

from pulse.agents.hosts.claude import Claude
from pulse.agents.hosts.codex import Codex
from pulse.agents.hosts.cursor import Cursor
from pulse.agents.hosts.gemini import Gemini
from pulse.agents.hosts.host import Host as Host

CLAUDE, CODEX, GEMINI, CURSOR = Claude(), Codex(), Gemini(), Cursor()
HOSTS: dict[str, Host] = {host.name: host for host in (CLAUDE, CODEX, GEMINI, CURSOR)}


def named(text: str) -> Host:
    if host := HOSTS.get(text.strip().lower()):
        return host
    raise ValueError(f"{text[:100]!r} is not one of {', '.join(HOSTS)}")


def speaker(installed_for: Host, payload: object) -> Host:
    """Who is calling. Some hosts also run another's hooks, and speak to them in their own words."""
    guests = (host for host in HOSTS.values() if host.borrows == installed_for.name)
    known = (host for host in guests if isinstance(payload, dict) and host.sent(payload))
    return next(known, installed_for)
