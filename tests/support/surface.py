"""All that programs may rely on: commands, flags, settings, JSON keys and the Python API.

Run this to add what is new to tests/fixtures/surface.txt. It never takes a line away, because
what has been released stays.
"""

import inspect
import json
import os
import tempfile
import typing
from contextlib import chdir
from pathlib import Path

import reference
from harness import Pulse, eventually, free_port, git

import budget
import checkpoint
import guard
import pulse
from pulse.base import settings
from pulse.diagnose.context import Cause
from pulse.runs.result import Ending
from pulse.watcher.model import Outcome

PINNED = Path(__file__).parents[1] / "fixtures" / "surface.txt"
FAILING = ("sh", "-c", "seq 30; echo 'a.c:1:1: error: no'; exit 1")


def declared():
    for words, command in reference.commands():
        yield f"command {words}"
        for param in command.params().values():
            names = (param.name, param.short) if param.kind in ("flag", "option") else ()
            yield from (f"flag {words} {name}" for name in names if name)
    yield from (f"setting {key}" for key in (*settings.KEYS, *settings.TABLES))
    for kind, values in {"ending": Ending, "cause": Cause, "outcome": Outcome}.items():
        yield from (f"{kind} {value}" for value in typing.get_args(values))
    for package in (pulse, guard, budget, checkpoint):
        for name in package.__all__:
            yield f"python {package.__name__}.{name}"
            if inspect.isfunction(value := getattr(package, name)):
                names = inspect.signature(value).parameters
                yield from (f"python {package.__name__}.{name}({each})" for each in names)


def tour(cli):
    """Use every command that prints a result, in the current folder. Yields (command, result)."""

    def ask(command, *arguments, **options):
        return command, cli.json(*command.split(), *arguments, **options)

    git("init", "-q")
    Path("notes.txt").write_text("error: a line\n")
    yield ask("checkpoint init", "--goal", "Ship it")
    yield ask("checkpoint update", "--done", "Notes", "--file", "notes.txt", "--next", "Test")
    yield ask(
        "run", "--step", "copy", "--produces", "copy.txt", "--", "cp", "notes.txt", "copy.txt"
    )
    yield ask("run", "--name", "slow", "--timeout", "0.2", "--", "sleep", "30")
    yield ask("why", "slow")
    for _ in range(3):
        yield ask("run", "--name", "broken", "--attempts", "2", "--", *FAILING)
    for command in ("show", "logs", "wait", "budget digest"):
        yield ask(command, "broken")
    yield ask("budget slice", "broken", "--match", "error")
    yield ask("budget", "notes.txt")
    yield ask("budget save", input="text\n")
    yield ask("guard", "tail -f notes.txt")
    yield from _with_a_service(ask)
    ask("start", "--name", "asks", "--pty", "--timeout", "60", "--", "head", "-1")
    yield "send", ask("send", "asks", "yes")[1] | {"state": "asking"}  # Or it has ended already.
    ask("wait", "asks")
    yield ask("queue ask", "Go on?")
    yield (asked := ask("queue"))
    reference_of = {item["kind"]: item["ref"] for item in asked[1]["items"]}
    yield ask("queue answer", reference_of["question"], "Yes")
    yield ask("queue show", reference_of["question"])
    yield ask("queue ack", reference_of["strikes"])
    yield ask("rules project add", ".", "--name", "sample")
    yield ask("rules add", "morning", "--daily", "09:00", "--timezone", "UTC")
    yield ask("rules add", "failures", "--on", "failed")
    yield ask("rules update", "morning", "--prompt", "Summarize")
    for command in ("rules list", "rules project list", "rules tick", "strikes", "resume", "reap"):
        yield ask(command)
    yield ask("steps")
    for command in ("checkpoint show", "checkpoint verify", "wrap-up"):
        yield ask(command)
    yield ask("clean", "--dry-run")
    for command in ("agents install", "agents status", "agents uninstall"):
        yield ask(command, "claude")
    yield ask("rules remove", "failures", "--yes")


def _with_a_service(ask):
    port = free_port()
    serve = f"import socket, time; s = socket.create_server(('127.0.0.1', {port})); time.sleep(80)"
    Path("serve.py").write_text(serve)
    yield ask("with", "--start", "python serve.py", "--port", port, "--", "true")
    yield (started := ask("start", "--name", "web", "--port", port, "--", "python", "serve.py"))
    try:
        run = started[1]["run"]
        inside = {"PULSE_RUN": run, "PULSE_PROGRESS": f"work/.pulse/runs/{run}/progress"}
        yield ask("progress", "1/2 pages", env=os.environ | inside)
        yield ask("wait-port", port)
        yield ask("probe", "--file", "notes.txt")
        watch = ("web", "--once", "--threshold", "0.2", "--every", "0.1")
        yield "watch", eventually(lambda: (wake := ask("watch", *watch)[1])["alert"] and wake)
        yield ask("pause", "web", "--for", "1m", "--reason", "lunch")
        for runs in (["web"], ["web", "broken"]):
            _, account = ask("wait", *runs, "--timeout", "0.1")
            # Only an idle run has a diagnosis, and `why` pins its keys.
            yield "wait", account | {"diagnosis": None}
        for command in ("why", "ps", "top", "metrics"):
            yield ask(command)
    finally:
        stopped = ask("stop", "web")
    yield stopped


def keys(value, depth=2, prefix=""):
    for each in value if isinstance(value, list) else [value]:
        for key, inner in each.items() if isinstance(each, dict) else ():
            yield prefix + key
            if depth > 1:
                yield from keys(inner, depth - 1, f"{prefix}{key}.")


def current(cli):
    results = list(tour(cli))
    failed = [
        (command, result) for command, result in results if set(result) == {"error", "exit_code"}
    ]
    assert not failed, json.dumps(failed)
    return {
        *declared(),
        *(f"json {name} {key}" for name, result in results for key in keys(result)),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ |= dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"), folder)
        lines = current(Pulse()) | set(PINNED.read_text().splitlines())
    PINNED.write_text("".join(f"{line}\n" for line in sorted(lines)))
