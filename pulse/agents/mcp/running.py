"""The tools that start, wait for and end processes. Their docstrings are what a model reads."""

from collections import defaultdict
from contextlib import ExitStack
from typing import Annotated, Literal

import anyio
from mcp.server.mcpserver import Context
from mcp.types import CallToolResult
from pydantic import Field

from pulse import api
from pulse.agents import STRIKES, TAIL_LINES
from pulse.agents.mcp.calls import Value, in_thread
from pulse.agents.mcp.parameters import Command, Folder, RunName, folder
from pulse.base import units, urls
from pulse.base.addresses import Address
from pulse.base.settings import Settings
from pulse.base.workspace import Workspace
from pulse.executor.background import Background
from pulse.executor.shell.policy import AGENT_STUCK_S
from pulse.runs import lookup, polling, shell_store, strikes
from pulse.runs.polling import ShowStatus
from pulse.runs.shell_line import usual_shell, words_of
from pulse.runs.spec import DEFAULT_TIMEOUT_S, make_spec
from pulse.services import following, sending, services, stopping
from pulse.services.criteria import DEFAULT_READY_TIMEOUT_S, Criteria

#: Never closed. Each service in it ends by itself when this process does, however that dies.
_until_exit = ExitStack()
_starting: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)


async def run(
    context: Context,
    command: Command,
    cwd: Folder = None,
    timeout: Annotated[
        api.Duration | None, Field(description="End it after this many seconds, or `5m`.")
    ] = None,
    idle: Annotated[
        api.Duration | None, Field(description="End it after this long with no output.")
    ] = None,
    yield_after: Annotated[
        api.Duration | None,
        Field(description="Return after this long and leave it running. 120 if there is no limit."),
    ] = None,
    choice: Annotated[
        Literal["level", "scope", "help"] | None,
        Field(description="After a refusal: read deeper, shrink the problem, or ask for help."),
    ] = None,
    ruled_out: Annotated[
        str | None, Field(description="With `choice`: what the three failures ruled out.")
    ] = None,
) -> CallToolResult:
    """Run a command that should end, such as a build, a test suite or an install.

    It always returns. The result has `ending`, `exit_code`, the last 40 lines in `tail`, a `digest`
    of a failure and a `diagnosis` of a hang. A slow job is not ended: `ending` is null, and `wait`
    goes on from there. A command that has failed three times in the same way is `refused`. For a
    server, use `start`.
    """

    def work(progress: ShowStatus) -> Value:
        workspace = Workspace.find(here := folder(cwd))
        usual = DEFAULT_TIMEOUT_S if timeout is None and idle is None else None
        limits = {"timeout": timeout, "idle": idle, "yield_": yield_after or usual}
        given = api.checked(**limits, tail=TAIL_LINES, strikes=STRIKES)
        spec = make_spec(workspace, _words(command, workspace), given, cwd=here)
        if spec.yield_ and not spec.stuck:
            spec = spec._replace(stuck=AGENT_STUCK_S)
        chosen = api.way_on(choice, ruled_out)
        with ExitStack() as cleanup:
            job = cleanup.enter_context(Background(workspace, spec, chosen=chosen))
            if so_far := following.hand_back(job, spec.yield_, progress):
                progress("handing back")  # The last chance to notice a cancellation.
                _until_exit.push(cleanup.pop_all())
                return so_far
            found = job.result()
        if found.strikes >= strikes.OUT:
            found.notes.append("\n".join(strikes.advice(found.strikes)))
            found.notes.append("say which in `choice` and `ruled_out`")
        return found

    return await in_thread(context, work)


async def start(
    context: Context,
    command: Command,
    name: Annotated[str | None, Field(description="What the other tools will call it.")] = None,
    cwd: Folder = None,
    port: Annotated[int | None, Field(description="Ready once it listens here.")] = None,
    url: Annotated[str | None, Field(description="Ready once this answers 2xx.")] = None,
    ready_log: Annotated[
        str | None, Field(description="Ready once it prints a line that matches this regex.")
    ] = None,
    ready_timeout: Annotated[
        api.Duration, Field(description="End it if it is not ready in this many seconds.")
    ] = DEFAULT_READY_TIMEOUT_S,
    pty: Annotated[bool, Field(description="Give it a terminal, for `send` to type at.")] = False,
    keep: Annotated[
        bool, Field(description="Let it outlive this session, as a long job should.")
    ] = False,
) -> CallToolResult:
    """Start a server or a long job in the background, and return when it is ready.

    With no `port`, `url` or `ready_log`, that is once it has started. Look at `ready` and `state`.
    Starting a name again changes nothing. It ends with this session unless `keep` is set.
    """

    def work(progress: ShowStatus) -> Value:
        workspace = Workspace.find(here := folder(cwd))
        criteria = Criteria(
            () if port is None else (Address.parse(str(port)),),
            (urls.checked(url),) if url else (),
            units.pattern(ready_log) if ready_log else None,
            _seconds(ready_timeout),
        )
        words, given = _words(command, workspace), api.checked(name=name, pty=pty)
        spec = services.service_spec(workspace, words, criteria, given, here)
        if keep or (spec.name and polling.named(workspace, spec.name)):
            return services.start(workspace, spec, criteria, progress)
        with ExitStack() as cleanup:
            found = cleanup.enter_context(services.temporary(workspace, spec, criteria, progress))
            progress("started")  # The last chance to notice a cancellation.
            _until_exit.push(cleanup.pop_all())
        return found

    async with _starting[name.strip()] if name else anyio.Lock():
        return await in_thread(context, work)


async def wait(
    context: Context,
    run: RunName,
    timeout: Annotated[
        api.Duration, Field(description="Stop waiting after this many seconds.")
    ] = 50,
    or_stuck: Annotated[
        bool, Field(description="Stop waiting as soon as it looks dead or asks a question.")
    ] = False,
    cwd: Folder = None,
) -> CallToolResult:
    """Wait for a started job to end, and return its result.

    If the time is up first, `ending` is null, the job goes on, and `state` says whether it is
    working or stuck. Waiting never ends a job.
    """

    def work(progress: ShowStatus) -> Value:
        found = shell_store.find(Workspace.find(folder(cwd)), run)
        return following.wait([found], _seconds(timeout), or_stuck=or_stuck, show=progress)[0]

    return await in_thread(context, work)


async def send(
    context: Context,
    run: RunName,
    text: Annotated[str | None, Field(description="A line to type.")] = None,
    key: Annotated[str | None, Field(description="Such as `enter`, `up` or `ctrl-c`.")] = None,
    cwd: Folder = None,
) -> CallToolResult:
    """Type at a job that was started with `pty`. `output` is its answer, up to its next prompt."""

    def work(progress: ShowStatus) -> Value:
        found = lookup.find(Workspace.find(folder(cwd)), run)
        keys = [sending.key(key)] if key else []
        _, result = sending.send(found, text, keys, sending.TIMEOUT_S, progress)
        return result | {"tail": []}

    return await in_thread(context, work)


async def stop(context: Context, run: RunName, cwd: Folder = None) -> CallToolResult:
    """End a run with all its processes, and confirm that its ports are free."""

    def work(progress: ShowStatus) -> Value:
        chosen = stopping.meant_by(Workspace.find(folder(cwd)), run)
        return {"runs": stopping.stop(chosen, progress=progress)}

    return await in_thread(context, work)


def _words(command: str | list[str], workspace: Workspace) -> list[str]:
    if isinstance(command, list):
        return command
    return words_of(command, usual_shell(Settings(workspace))) if command.strip() else []


def _seconds(given: api.Duration) -> float:
    return units.duration(given if isinstance(given, str) else f"{given:f}")
