"""The parameters that several tools share, as a model reads about them."""

import os
from typing import Annotated

from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from pulse_io.text import one_line

Command = Annotated[
    str | list[str],
    Field(description="A line of shell, or a program and its arguments as a list."),
]
Folder = Annotated[
    str | None,
    Field(description="The folder to work in, if not the server's. Runs are kept per project."),
]
RunName = Annotated[str, Field(description="A run's id, its name, or `last`.")]


def folder(given: str | None) -> str:
    path = os.path.abspath(os.path.expanduser(given or os.curdir))
    if not os.path.isdir(path):
        raise ToolError(f"cwd: {one_line(path, 300)}: no such folder")
    # As a command typed there would see it, so that both count the same strikes.
    return os.path.realpath(path)
