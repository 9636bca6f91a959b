"""opencode, which has a setting for its shell and no hooks."""

import os

from pulse.agents.hosts.host import Host
from pulse_io.hints import TYPE_CHECKING

if TYPE_CHECKING:
    from pulse.agents.shell_settings import ShellSetting


class Opencode(Host):
    name, title, events, reads_comments = "opencode", "opencode", {}, True

    def settings(self, project: str | None) -> str:
        own = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        path = os.path.join(project or os.path.join(own, "opencode"), "opencode.json")
        return f"{path}c" if os.path.exists(f"{path}c") else path

    def shell_settings(self, project: str | None) -> "list[ShellSetting]":
        from pulse.agents.shell_settings import ShellKey

        return [ShellKey(self.settings(project))]
