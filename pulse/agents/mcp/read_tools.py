"""The tools that start nothing. Their docstrings are what a model reads."""

from typing import Annotated, Literal

from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult
from pydantic import Field

from guard import check
from pulse.agents import RUN_FLAGS, TAIL_LINES
from pulse.agents.mcp.calls import Value, ask, explaining, in_thread, result
from pulse.agents.mcp.parameters import Folder, RunName, folder
from pulse.base.settings import Settings
from pulse.base.tables import project_options
from pulse.base.workspace import Workspace
from pulse.runs import shell_store
from pulse.runs.polling import ShowStatus
from pulse.runs.shell_line import usual_shell

Texts = list[str] | None


async def logs(
    run: RunName = "last",
    match: Annotated[
        str | None, Field(description="A regex: its matches, with five lines either side.")
    ] = None,
    range: Annotated[
        str | None, Field(description="Lines `A:B`, such as `1:120`, or `-20:` for the end.")
    ] = None,
    cwd: Folder = None,
) -> CallToolResult:
    """Read a run's saved output instead of running it again: its last 40 lines, or a part."""
    here = folder(cwd)
    with explaining():
        found = shell_store.find(Workspace.find(here), run)
    if part := _options(match=[match] if match else None, range=[range] if range else None):
        return result({"run": found.id} | await ask(here, "budget slice", *part, "--", found.log))
    return result(await ask(here, "logs", f"--tail={TAIL_LINES}", "--", found.id))


async def why(run: RunName = "last", cwd: Folder = None) -> CallToolResult:
    """Say what a quiet run is waiting for, or why a limit ended it. The run is not disturbed."""
    return result(await ask(folder(cwd), "why", "--", run))


async def guard(
    context: Context,
    command: Annotated[str, Field(description="Shell text. It is not run.")],
    shell: Literal["bash", "powershell"] | None = None,
    cwd: Folder = None,
) -> CallToolResult:
    """Say whether a command would return: `verdict` is OK, WARN or BLOCK (it would not).

    Where there is a form of it that does return, that is in `rewrite`.
    """

    def work(_progress: ShowStatus) -> Value:
        settings = Settings(Workspace.find(here := folder(cwd)))
        language, options = shell or usual_shell(settings), project_options(settings)
        report = check(command, shell=language, tty=False, cwd=here, run_flags=RUN_FLAGS, **options)
        return report.to_json()

    return await in_thread(context, work)


async def checkpoint(
    goal: Annotated[str | None, Field(description="What the work is for. It is set once.")] = None,
    done: Annotated[Texts, Field(description="What is finished.")] = None,
    files: Annotated[
        Texts, Field(description="Files that prove the last of `done`. They are checked later.")
    ] = None,
    next_steps: Annotated[Texts, Field(description="What is still to do.")] = None,
    blockers: Annotated[Texts, Field(description="What is in the way.")] = None,
    unblock: Annotated[Texts, Field(description="Words of blockers that are gone.")] = None,
    complete: Annotated[bool, Field(description="The goal is reached.")] = False,
    cwd: Folder = None,
) -> CallToolResult:
    """Record progress in work/STATE.md, and say where the work stands.

    Call it with no arguments to pick up work after a break, and with `done` after each step.
    """
    here = folder(cwd)
    changes = _options(done=done, file=files, next=next_steps, blocker=blockers, unblock=unblock)
    if goal and not (recorded := (await ask(here, "resume"))["goal"]):
        await ask(here, "checkpoint init", f"--goal={goal}")
    elif goal and goal.split() != recorded.split():
        raise ToolError("nothing was recorded: there is another goal already; leave `goal` out")
    if changes or complete:
        await ask(here, "checkpoint update", *changes, *["--complete"] * complete)
    return result(await ask(here, "resume"))


def _options(**values: Texts) -> list[str]:
    return [f"--{name}={text}" for name, texts in values.items() for text in texts or ()]
