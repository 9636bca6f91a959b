"""One thread of Node through its inspector: call node.js in it, and place what that returns."""

import os
import time
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from pulse.diagnose import sources
from pulse.diagnose.answers import Frame
from pulse.diagnose.runtimes import source_maps
from pulse.diagnose.runtimes.inspector import Link

#: A value in that thread, as the inspector describes it.
Remote = dict[str, Any]
_MOST_CONTEXTS, _TURN_S = 2, 0.03


class Debugger:
    def __init__(self, link: Link) -> None:
        self._link = link
        self.helper = self._make_helper()

    def workers(self) -> Iterator["Debugger"]:
        return map(Debugger, self._link.workers())

    @cached_property
    def helpers(self) -> list[str]:
        """One in each context, the newest first: a runner such as jest has its tests in that."""
        self._link.call("Runtime.enable")
        others = sorted(self._link.contexts)[1:]
        return [*map(self._make_helper, others[::-1][:_MOST_CONTEXTS]), self.helper]

    @cached_property
    def _paths(self) -> dict[str, str]:
        """By the script's id. Listing them takes as long as reading them all."""
        self._link.call("Debugger.enable")
        return {id_: source_maps.path_of(each["url"]) for id_, each in self._link.scripts.items()}

    @cached_property
    def own(self) -> dict[str, str]:
        """The files of the user's that it has loaded, each with its script's id."""
        return {p: id_ for id_, p in self._paths.items() if os.path.isabs(p) and sources.is_own(p)}

    def next_statement(self) -> tuple[Frame, ...]:
        """The stack at whatever it runs next. If nothing else does, that is a call of ours."""
        paths = self._paths
        self._link.call("Debugger.pause")
        time.sleep(_TURN_S)  # Or our own call would come first.
        self.call("idleTime")
        calls = ((each["location"], each["functionName"]) for each in self._link.paused_at)
        return tuple(
            self.frame(paths.get(at["scriptId"], ""), at["lineNumber"], at["columnNumber"], name)
            for at, name in calls
        )

    def defined_at(self, function: Remote) -> Frame | None:
        inner = self.internals(function)
        if bound := inner.get("[[TargetFunction]]"):
            return self.defined_at(bound)
        at = inner.get("[[FunctionLocation]]", {}).get("value")
        if not at or not (path := self._paths.get(at["scriptId"])):
            return None
        return self.frame(path, at["lineNumber"], at["columnNumber"])

    def frame(self, url: str, line: int, column: int, name: str = "") -> Frame:
        """The line as it was written. V8 counts from 0."""
        path = source_maps.path_of(url)
        if not os.path.isabs(path) or path not in self.own:
            return Frame(path, line + 1, name)
        if map_url := self._link.scripts[self.own[path]].get("sourceMapURL"):
            path, line = source_maps.original(path, map_url, line, column)
        return sources.frame(path, line + 1, name)

    def call(self, name: str, *given: Remote, helper: str = "", by_value: bool = False) -> Remote:
        reply = self._link.call(
            "Runtime.callFunctionOn",
            objectId=helper or self.helper,
            functionDeclaration=f"function (...given) {{ return this.{name}(...given) }}",
            arguments=[{key: a[key] for key in ("objectId", "value") if key in a} for a in given],
            returnByValue=by_value,
            awaitPromise=name == "awaiting",
        )
        return {} if "exceptionDetails" in reply else dict(reply.get("result", {}))

    def value(self, name: str, *given: Remote, helper: str = "") -> Any:
        return self.call(name, *given, helper=helper, by_value=True).get("value", [])

    def listeners(self, event: str) -> list[Remote]:
        return self.items(self.call("listeners", {"value": event}))

    def instances(self, prototype: Remote) -> Remote:
        """This takes several full collections of garbage."""
        found = self._link.call("Runtime.queryObjects", prototypeObjectId=prototype.get("objectId"))
        return dict(found.get("objects", {}))

    def held_by(self, function: Remote) -> dict[str, Remote]:
        """What it is bound to, or the variables of the scope that it was made in."""
        inner = self.internals(function)
        if bound := inner.get("[[BoundThis]]"):
            return {"this": bound}
        return next(map(self._properties, self.items(inner.get("[[Scopes]]", {}))), {})

    def internals(self, remote: Remote) -> dict[str, Remote]:
        return self._properties(remote, "internalProperties")

    def items(self, array: Remote) -> list[Remote]:
        return [value for key, value in self._properties(array).items() if key.isdigit()]

    def _properties(self, remote: Remote, which: str = "result") -> dict[str, Remote]:
        if not (id_ := remote.get("objectId")):
            return {}
        found = self._link.call("Runtime.getProperties", objectId=id_, ownProperties=True)
        return {each["name"]: each.get("value", {}) for each in found.get(which, ())}

    def _make_helper(self, context: int | None = None) -> str:
        with open(os.path.join(os.path.dirname(__file__), "node.js"), encoding="utf-8") as file:
            where = {"contextId": context} if context else {}
            made = self._link.call(
                "Runtime.evaluate", expression=file.read(), includeCommandLineAPI=True, **where
            )
        return str(made["result"]["objectId"])
