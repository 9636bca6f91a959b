"""The closing check: is this work fit to be left? Unknown does not count as yes."""

import os
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import checkpoint
from checkpoint import closing
from pulse.base import git, units
from pulse.base.workspace import Workspace, shown
from pulse.platform.model import MARKER_VARIABLE
from pulse.queue import open_items
from pulse.resume import outputs
from pulse.resume.strays import strays
from pulse.runs import history, lookup
from pulse.runs.records import Record, Run
from pulse.runs.shutdown import describe
from pulse_io.files import explain


class ClosingCheck(NamedTuple):
    kind: Literal["processes", "failure", "port", "output", "strays", "state", "git"]
    status: Literal["holds", "broken", "unverifiable"]
    reason: str
    next: str | None = None


def examine(
    workspace: Workspace,
    *,
    ports: Sequence[int],
    paths: Sequence[str],
    with_git: bool,
    watchers: Sequence[str] = (),
) -> list[ClosingCheck]:
    """`watchers` are the ids of those in the background that no run's ending will end."""
    running = list(_processes(workspace))
    for each in watchers:
        reason = f"{each} is still being watched"
        running.append(ClosingCheck("processes", "broken", reason, f"pulse stop {each}"))
    return [
        *(running or [ClosingCheck("processes", "holds", "nothing is still running")]),
        *_failures(workspace),
        *map(_port, ports),
        *map(_output, paths),
        _strays(workspace),
        *_state(workspace),
        *([_git(workspace)] if with_git else []),
    ]


def _processes(workspace: Workspace) -> Iterator[ClosingCheck]:
    spared = {entry["run"] for entry in history.newest_first(workspace, spared=True)}
    runs = {
        *lookup.unfinished(workspace),
        *(r for r in lookup.every(workspace) if r.id in spared),
    }
    found, problems = lookup.read_all(sorted(runs))
    yield from (ClosingCheck("processes", "unverifiable", problem) for problem in problems)
    around_us = os.environ.get(MARKER_VARIABLE, "").split()
    for run, record in found:
        if record.marker not in around_us and (check := _still_running(run, record)):
            yield check


def _still_running(run: Run, record: Record) -> ClosingCheck | None:
    if record.result.ending is None:
        reason = f"{run.id} is still running: {record.spec.text}"
        return ClosingCheck("processes", "broken", reason, f"pulse stop {run.id}")
    if members := run.members(record):
        first = describe(members[0])
        count = units.show_count(len(members), "process")
        reason = f"{run.id} left {count} running: {first['command']} (pid {first['pid']})"
        return ClosingCheck("processes", "broken", reason, f"pulse reap {run.id}")
    return None


def _failures(workspace: Workspace) -> Iterator[ClosingCheck]:
    for item in open_items(workspace)[0]:
        if item.kind == "failure":
            reason = f"{item.run} died in the background: {item.summary}"
            way_on = f"{item.next}, then run it again or `pulse queue ack {item.ref}`"
            yield ClosingCheck("failure", "broken", reason, way_on)


def _port(port: int) -> ClosingCheck:
    listening = checkpoint.Item("", evidence=(checkpoint.Evidence("port", str(port)),))
    (finding,) = checkpoint.verify([listening], root=".")
    if finding.status == "unverifiable":
        return ClosingCheck("port", "unverifiable", f"port {port}: {finding.reason}")
    if finding.status == "holds":
        return ClosingCheck("port", "broken", f"port {port} still accepts connections")
    return ClosingCheck("port", "holds", f"port {port} is free")


def _output(path: str) -> ClosingCheck:
    verdict = outputs.check(path)
    return ClosingCheck("output", verdict.status, f"{path} {verdict.reason}")


def _strays(workspace: Workspace) -> ClosingCheck:
    found = strays(workspace)
    if isinstance(found, git.Unknown):
        return ClosingCheck("strays", "unverifiable", found.reason)
    if not found:
        return ClosingCheck("strays", "holds", "no logs or temporary files outside work/")
    names = ", ".join(map(shown, found[:5])) + (f" and {len(found) - 5} more" * (len(found) > 5))
    return ClosingCheck(
        "strays", "broken", f"outside work/: {names}", "delete them, or move them there"
    )


def _state(workspace: Workspace) -> list[ClosingCheck]:
    name, update = shown(workspace.state_file), "pulse checkpoint update --next TEXT, or --complete"
    try:
        state = checkpoint.read(workspace.state_file)
    except OSError as error:
        return [ClosingCheck("state", "unverifiable", explain(error))]
    if state is None:
        return [ClosingCheck("state", "broken", f"there is no {name}", update)]
    standing = "is complete" if state.complete else "has a next step"
    return [
        ClosingCheck(
            "state", "broken", f"{name} {problem}", update if "next step" in problem else None
        )
        for problem in closing.problems(state)
    ] or [ClosingCheck("state", "holds", f"{name} {standing}")]


def _git(workspace: Workspace) -> ClosingCheck:
    found = git.unsaved(workspace.git_root or os.getcwd(), workspace)
    if isinstance(found, git.Unknown):
        return ClosingCheck("git", "unverifiable", found.reason)
    if found.clean:
        return ClosingCheck("git", "holds", "everything is committed and pushed")
    return ClosingCheck("git", "broken", "; ".join(found.describe()), "git status")
