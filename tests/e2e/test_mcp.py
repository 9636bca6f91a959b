"""`pulse mcp`, through the official SDK's client. A server is slow to start, so tests are long."""

import json
import os
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from harness import PULSE, alive, eventually, free_port, python

from pulse.agents.mcp.truncate import answer_only

mcp = pytest.importorskip("mcp")
anyio = pytest.importorskip("anyio")
pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@asynccontextmanager
async def session(**options):
    from mcp.client.stdio import stdio_client

    server = mcp.StdioServerParameters(command=PULSE[0], args=[*PULSE[1:], "mcp"], env=os.environ)
    with open(os.devnull, "w") as errors:
        async with mcp.Client(stdio_client(server, errors), **options) as client:
            yield client


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    assert json.loads(result.content[0].text) == answer_only(result.structured_content)
    assert len(result.content[0].text.encode()) <= 8192
    return result.structured_content


def lingering(name):
    """A command with a child that leaves its process group, and writes its pid to this file."""
    child = f"import os, time; open('{name}', 'w').write(str(os.getpid())); time.sleep(60)"
    return python(
        f"import subprocess; print('busy', flush=True); "
        f"subprocess.run({python(child)!r}, start_new_session=True)"
    )


def pid_in(name):
    return int(eventually(lambda: Path(name).exists() and Path(name).read_text()))


async def soon(evidence, *arguments):
    return await anyio.to_thread.run_sync(evidence, *arguments)


async def test_runs_are_bounded_structured_and_stop_at_three_strikes():
    async with session() as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert " ".join(tools) == "run start wait send stop logs why guard checkpoint"
        assert not tools["run"].annotations.read_only_hint

        flood = python("for n in range(9000): print(n, 'x' * 300)\nraise KeyError('lost')")
        failed = await call(client, "run", command=flood)
        assert (failed["exit_code"], failed["tail"][-1]) == (1, "KeyError: 'lost'")
        assert (await call(client, "logs"))["tail"][-1] == "KeyError: 'lost'"
        part = await call(client, "logs", run=failed["run"], match="^4242 ")
        assert 4243 in [line["number"] for line in part["lines"]]

        hung = await call(client, "run", command=python("import time; time.sleep(60)"), timeout=0.3)
        assert (hung["ending"], hung["exit_code"]) == ("timeout", 124)
        assert (await call(client, "why"))["diagnosis"] == hung["diagnosis"]

        line = "echo no; exit 3"
        endings = [(await call(client, "run", command=line))["ending"] for _ in range(4)]
        assert endings == ["exited"] * 3 + ["refused"]
        again = await call(client, "run", command=line, choice="scope", ruled_out="the cache")
        assert (again["exit_code"], again["strikes"]) == (3, 1)

        judged = await call(client, "guard", command="pytest")
        assert judged["rewrite"].endswith("--tail 40 --strikes refuse -- pytest")

        stands = await call(client, "checkpoint", goal="Ship", done=["--parse"], next_steps=["Doc"])
        assert (stands["goal"], stands["next_steps"][-1]) == ("Ship", "Doc")
        assert "--parse" in stands["unverified"]

        for tool, arguments, complaint in [
            ("run", {"command": "ls", "timeout": "soon"}, "not a duration"),
            ("run", {"command": "ls", "cwd": "nowhere"}, "no such folder"),
            ("run", {"command": " "}, "give a command"),
            ("start", {"command": "ls", "ready_log": "("}, "not a regular expression"),
            ("why", {"run": "--help"}, "no run called"),
            ("checkpoint", {"goal": "Another"}, "another goal"),
        ]:
            refused = await client.call_tool(tool, arguments)
            assert refused.is_error
            assert complaint in refused.content[0].text


async def test_a_slow_job_is_handed_back_and_a_prompt_can_be_answered():
    async with session() as client:
        done = await client.call_tool("run", {"command": "echo hi"})
        said = json.loads(done.content[0].text)
        assert said.keys() <= {"run", "ending", "exit_code", "reason", "duration_s", "tail"}

        slow = "for i in $(seq 600); do [ -e go ] && exit 7; sleep 0.1; done"
        going = await call(client, "run", command=slow, yield_after=0.2)
        assert (going["ending"], going["timeout_s"]) == (None, None)
        Path("go").touch()
        assert (await call(client, "wait", run=going["run"]))["exit_code"] == 7

        asks = python("import signal; signal.alarm(60); print('hello', input('name? '))")
        await call(client, "start", command=asks, name="asks", pty=True)
        assert "hello Ada" in (await call(client, "send", run="asks", text="Ada"))["output"]


async def test_long_calls_report_progress_and_end_their_tree_when_cancelled(pulse):
    async with session(mode="legacy") as client:
        for tool, more in (("run", {}), ("start", {"ready_log": "never", "keep": True})):
            heard = anyio.Event()

            async def listen(_elapsed, _total, message, heard=heard):
                if message:
                    heard.set()

            async with anyio.create_task_group() as calls:
                arguments = {"command": lingering(tool), **more}
                calls.start_soon(client.call_tool, tool, arguments, None, listen)
                pid = await soon(pid_in, tool)
                with anyio.fail_after(20):
                    await heard.wait()
                calls.cancel_scope.cancel()
            await soon(eventually, lambda pid=pid: not alive(pid))
            assert (await call(client, "wait", run="last"))["ending"] == "cancelled"

        port = free_port()
        serve = f"import socket, time; s = socket.create_server(('127.0.0.1', {port}))"
        web = {"command": python(f"{serve}; time.sleep(60)"), "name": "web", "port": port}
        assert (await call(client, "start", **web))["state"] == "ready"
        assert (await call(client, "start", **web))["already_running"]
        assert (await call(client, "wait", run="web", timeout=0.1))["ending"] is None
        assert (await call(client, "stop", run="web"))["runs"][0]["freed_ports"] == [port]

        await call(client, "start", command=lingering("tethered"))
        kept = await call(client, "start", command=lingering("kept"), keep=True)
        tethered = await soon(pid_in, "tethered")
    try:
        eventually(lambda: not alive(tethered))
        assert alive(pid_in("kept"))
    finally:
        pulse("stop", kept["run"])


@pytest.mark.parametrize("vanish", [lambda server: server.stdin.close(), subprocess.Popen.kill])
def test_a_vanished_client_or_a_killed_server_ends_the_tree(pulse, vanish):
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    run = {"name": "run", "arguments": {"command": lingering("pid")}}
    server = pulse.spawn("mcp", stdin=subprocess.PIPE)

    def send(**message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

    send(id=1, method="initialize", params=hello)
    assert json.loads(server.stdout.readline())["result"]["serverInfo"]["name"] == "pulse"
    send(method="notifications/initialized")
    send(id=2, method="tools/call", params=run)
    pid = pid_in("pid")
    vanish(server)
    server.wait(20)
    eventually(lambda: not alive(pid))
