"""How a tool call is carried out: off the event loop, with progress, and open to cancellation."""

import json
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import anyio
from anyio import from_thread, to_thread
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent

from pulse.agents.mcp.truncate import answer_only, as_text, fit
from pulse.base.errors import PulseError
from pulse.base.installation import own_command
from pulse.runs.polling import ShowStatus
from pulse_io.files import explain
from pulse_io.text import one_line

Value = dict[str, Any]

_PROGRESS_EVERY_S = 1.0
#: For the commands that answer at once, on a machine in trouble.
_PATIENCE_S = 60


async def in_thread(context: Context, work: Callable[[ShowStatus], Value]) -> CallToolResult:
    """Do blocking work in a thread.

    The work calls `progress` as it waits. That raises once the client has cancelled or gone, so
    the work's own `with` blocks end whatever it has started.
    """
    began = spoke = time.monotonic()

    def progress(status: str) -> None:
        nonlocal spoke
        from_thread.check_cancelled()
        if (now := time.monotonic()) - spoke >= _PROGRESS_EVERY_S:
            spoke = now
            from_thread.run(context.report_progress, round(now - began, 1), None, one_line(status))

    with explaining():
        # The usual pool also reads stdin. If waits filled it, no cancellation could arrive.
        unlimited = anyio.CapacityLimiter(math.inf)
        return result(await to_thread.run_sync(work, progress, limiter=unlimited))


async def ask(folder: str, command: str, *words: str) -> Value:
    """What `pulse COMMAND --json WORDS` prints in a folder."""
    line = own_command("cli.main", *command.split(), "--json", *words)
    with explaining(), anyio.move_on_after(_PATIENCE_S):
        done = await anyio.run_process(line, input=b"\n", cwd=folder, check=False)
        value: Value = json.loads(done.stdout.splitlines()[-1] if done.stdout else "null")
        if not value or "error" in value:
            raise PulseError(value["error"] if value else f"pulse {command} gave no answer")
        return value
    raise ToolError(f"pulse {command} did not answer in {_PATIENCE_S}s")


def result(value: Value) -> CallToolResult:
    fitted = fit(value)
    # The text is for a model. A program gets every key, in the structure.
    text = TextContent(text=as_text(answer_only(fitted)))
    return CallToolResult(content=[text], structured_content=fitted)


@contextmanager
def explaining() -> Iterator[None]:
    """The SDK hides the message of any error but its own."""
    try:
        yield
    except (PulseError, ValueError, OSError) as error:
        raise ToolError(one_line(explain(error), 1000)) from None
