"""The questions that are put to Node through its inspector. node.js is their other half."""

import os
import re
from collections.abc import Iterator
from typing import Any

from pulse.base import units
from pulse.diagnose import printed, sources
from pulse.diagnose.answers import Answer, Frame, Leftover, LeftoverKind, Stack
from pulse.diagnose.runtimes import source_maps
from pulse.diagnose.runtimes.inspector import Link
from pulse.diagnose.runtimes.model import AskedProcess

_REQUESTING = r"\b(fetch|https?(['\"]\))?\.(get|request)|axios(\.\w+)?)\("
#: What node.js calls a thing: what it is to a diagnosis, and the call that makes one.
_KINDS: dict[str, tuple[LeftoverKind, str]] = {
    "interval": ("timer", r"\bsetInterval\("),
    "timeout": ("timer", r"\bsetTimeout\("),
    "closing": ("connection", r"\.close\("),
    "request": ("request", _REQUESTING),
    "unread": ("connection", _REQUESTING),
    "udp": ("server", r"\bcreateSocket\("),
    "child": ("child", r"(?<!/\.)\b(spawn|fork|exec|execFile|execa)\("),
    "server": ("server", r"\.listen\("),
    "connection": (
        "connection",
        r"\b(connect|create(Connection|Client|Pool))\(|new [\w.]*(Pool|Client|Redis|Socket)\(",
    ),
    "watcher": ("watcher", r"\bwatch(File)?\("),
    "thread": ("thread", r"new (Worker|MessageChannel)\("),
    "stdin": ("stdin", r"\bcreateInterface\(|\bstdin\.(on|resume)\("),
}
_MOST_OPEN, _MOST_CONTEXTS = 12, 2


class Debugger:
    def __init__(self, inspector: Link, subject: AskedProcess) -> None:
        self._inspector, self._subject = inspector, subject
        self._helper = self._make_helper()
        if self._value("cleansUp"):  # The grace period is for that.
            subject.deadline -= subject.time_left / 2
        inspector.call("Debugger.enable")
        paths = {id_: source_maps.path_of(each["url"]) for id_, each in inspector.scripts.items()}
        self._own = {id_: p for id_, p in paths.items() if os.path.isabs(p) and sources.is_own(p)}
        self._files = list(dict.fromkeys(self._own.values()))

    def answers(self, answer: Answer) -> Iterator[Answer]:
        """Each knows more than the last, and the time may run out after any."""
        if (running := self._running()).frames:
            yield (answer := answer._replace(stacks=(running,), finished=False))
        else:
            yield (answer := answer._replace(leftovers=tuple(self._open())))
            if spinning := self._in_worker():
                yield answer._replace(stacks=(spinning,), finished=False)
                return
        self._inspector.call("Runtime.enable")
        # A runner such as jest has its tests in the newest context.
        others = sorted(self._inspector.contexts)[1:]
        helpers = [*map(self._make_helper, others[::-1][:_MOST_CONTEXTS]), self._helper]
        if test := self._test(helpers, quickly=bool(running.frames)):
            stacks = (*answer.stacks, test)
            yield (answer := answer._replace(stacks=stacks, test=test.name, finished=False))
        if not running.frames:
            tasks = tuple(self._tasks(helpers))
            stacks = tasks + answer.stacks or self._lost_promises()
            yield answer._replace(stacks=stacks, finished=not (tasks or test))

    def _in_worker(self) -> Stack | None:
        """vitest, for one, runs its tests in worker threads."""
        if not any(
            t.state == "running" and t.id != self._subject.pid
            for t in self._subject.process.threads
        ):
            return None
        stacks = (Debugger(each, self._subject)._running() for each in self._inspector.workers())
        return next((stack for stack in stacks if stack.place), None)

    def _lost_promises(self) -> tuple[Stack, ...]:
        """What awaits a promise that nothing can settle is garbage, and leaves no trace."""
        if not printed.is_under_way(self._subject.context.last_line):
            return ()
        lines = sources.lines_with(self._files, r"\bnew Promise\(")
        return tuple(Stack("promise", (each._replace(guessed=True),), task=True) for each in lines)

    def _test(self, helpers: list[str], *, quickly: bool) -> Stack | None:
        for helper in helpers:
            ours = helper == self._helper and not quickly
            candidates = self._instances(self._call("runnerPrototype")) if ours else {}
            if found := self._items(self._call("test", helper, **candidates)):
                place = self._defined_at(found[1])
                return Stack(found[0].get("value", ""), (place,) if place else (), task=True)
        return None

    def _running(self) -> Stack:
        for _ in range(5):  # A loop spends part of its time in Node's own code.
            stack = Stack("main", self._frames(self._value("stack")), "running", main=True)
            if stack.place:
                break
        # Node's own code alone, as when a timer fires, is not a sign of being stuck in it.
        return stack if any(os.path.isabs(f.file) for f in stack.frames) else Stack("main")

    def _tasks(self, helpers: list[str]) -> Iterator[Stack]:
        chains: list[tuple[Frame, ...]] = []
        for helper in helpers:
            promises = self._instances(self._call("promisePrototype", helper))
            chains += map(self._frames, self._value("awaiting", helper, **promises))
            if any(frame.own for chain in chains for frame in chain):
                break
        for chain in chains:
            # Each async function has a promise of its own, which gives the rest of the same chain.
            part = any(len(c) > len(chain) and c[-len(chain) :] == chain for c in chains)
            if not part and (own := [frame for frame in chain if frame.own]):
                yield Stack(f"task {own[-1].function}".strip(), chain, task=True)

    def _open(self) -> Iterator[Leftover]:
        scopes = self._items(self._internals(self._call("timerMethod")).get("[[Scopes]]", {}))
        lists = self._properties(scopes[0]).get("timerListMap") if scopes else None
        found = self._call("open", objectId=lists["objectId"]) if lists else self._call("open")
        for each in self._items(found)[:_MOST_OPEN]:
            what, named, *callbacks = self._items(each)
            kind, call = _KINDS[what["value"]]
            name = named.get("value", "")
            if kind == "timer":
                when = "every" if what["value"] == "interval" else "after"
                name = f"{when} {units.show_duration(float(name) / 1000)}"
            called = tuple(filter(None, map(self._defined_at, callbacks[:12])))[:1]
            # Of several calls that are alike, one beside its callback is the likeliest.
            made = sources.lines_with([each.file for each in called], call)
            made = made or sources.lines_with(self._files, call)
            if called and (above := [each for each in made if each[:2] <= called[0][:2]]):
                made = (above[-1],)
            frames = called + made if kind == "timer" else made + called
            if kind == "timer" and not called:
                frames = self._in_package(callbacks[0]) or frames
            yield Leftover(kind, name, frames)

    def _in_package(self, function: dict[str, Any]) -> tuple[Frame, ...]:
        """For a dependency's callback: the line that imports that package, and its own."""
        at = self._location(function)
        script = self._inspector.scripts.get(at.get("scriptId", ""), {})
        path = source_maps.path_of(script.get("url", ""))
        package = re.fullmatch(r".*/node_modules/((?:@[^/]+/)?[^/]+)/.*", path)
        if not package:
            return ()
        imports = sources.lines_with(self._files, rf"['\"]{re.escape(package[1])}['\"/]")
        return (*imports, Frame(path, at["lineNumber"] + 1)) if imports else ()

    def _location(self, function: dict[str, Any]) -> dict[str, Any]:
        inner = self._internals(function)
        if bound := inner.get("[[TargetFunction]]"):
            return self._location(bound)
        return dict(inner.get("[[FunctionLocation]]", {}).get("value", {}))

    def _defined_at(self, function: dict[str, Any]) -> Frame | None:
        at = self._location(function)
        if at.get("scriptId") not in self._own:
            return None
        return self._frame(at["scriptId"], at["lineNumber"], at["columnNumber"], "")

    def _frames(self, calls: list[Any]) -> tuple[Frame, ...]:
        ids = {path: id_ for id_, path in self._own.items()}
        return tuple(
            self._frame(ids[path], line, column, name)
            if (path := source_maps.path_of(url)) in ids
            else Frame(path, line + 1, name)
            for url, line, column, name in calls
        )

    def _frame(self, script: str, line: int, column: int, name: str) -> Frame:
        path = self._own[script]
        if map_url := self._inspector.scripts[script].get("sourceMapURL"):
            path, line = source_maps.original(path, map_url, line, column)
        return sources.frame(path, line + 1, name)

    def _make_helper(self, context: int | None = None) -> str:
        with open(os.path.join(os.path.dirname(__file__), "node.js"), encoding="utf-8") as file:
            where = {"contextId": context} if context else {}
            made = self._inspector.call(
                "Runtime.evaluate", expression=file.read(), includeCommandLineAPI=True, **where
            )
        return str(made["result"]["objectId"])

    def _instances(self, prototype: dict[str, Any]) -> dict[str, Any]:
        """As an argument for a call. Each search takes a full collection of garbage."""
        if not (id_ := prototype.get("objectId")):
            return {}
        found = self._inspector.call("Runtime.queryObjects", prototypeObjectId=id_)
        return {"objectId": found["objects"]["objectId"]}

    def _call(self, name: str, helper: str = "", by_value: bool = False, **argument: Any) -> Any:
        return self._inspector.call(
            "Runtime.callFunctionOn",
            objectId=helper or self._helper,
            functionDeclaration=f"function (given) {{ return this.{name}(given) }}",
            arguments=[argument],
            returnByValue=by_value,
            awaitPromise=name == "awaiting",
        )["result"]

    def _value(self, name: str, helper: str = "", **argument: Any) -> Any:
        return self._call(name, helper, True, **argument).get("value", [])

    def _properties(self, remote: dict[str, Any], which: str = "result") -> dict[str, Any]:
        if "objectId" not in remote:
            return {}
        found = self._inspector.call(
            "Runtime.getProperties", objectId=remote["objectId"], ownProperties=True
        )
        return {each["name"]: each.get("value", {}) for each in found.get(which, ())}

    def _internals(self, remote: dict[str, Any]) -> dict[str, Any]:
        return self._properties(remote, "internalProperties")

    def _items(self, array: dict[str, Any]) -> list[dict[str, Any]]:
        return [value for key, value in self._properties(array).items() if key.isdigit()]
