"""`pulse checkpoint`: keep, read and verify work/STATE.md."""

import os
from collections import Counter

import checkpoint
from checkpoint import Evidence, Finding, Item, Section, State
from checkpoint.evidence import relative
from checkpoint.items import tidy
from checkpoint.outline import TITLES
from pulse.base import units
from pulse.base.errors import PulseError, UsageError
from pulse.base.secrets import masked
from pulse.base.workspace import Workspace, shown
from pulse.cli import output
from pulse.cli.options import Command, flag, option
from pulse.runs.state_file import edit_state
from pulse_io.files import explain
from pulse_io.text import fitted, one_line

_LISTS: tuple[Section, ...] = ("done", "next", "blockers", "key_paths")
# Off a terminal, the four lists and the goal together stay within 200 lines and 8 KB.
_LIST_LINES = 40
_LIST_BYTES = 1500


def _shareable(text: str) -> str:
    return tidy(masked(text, guess=False))


class CheckpointInit(Command):
    """Create STATE.md with its goal. What is already written is never overwritten."""

    goal: str = option("TEXT", _shareable, "What the work is for.", required=True)

    def execute(self) -> int:
        workspace = Workspace.find()
        path = shown(workspace.state_file)
        with edit_state(workspace) as state:
            # A step creates the file with an empty Goal, which may still be filled in.
            if state.goal or not (state.has("goal") or not any(state.lines)):
                raise PulseError(f"{path} already exists and was kept; see `pulse checkpoint show`")
            state.set_goal(self.goal)
        output.report(self.json, _as_json(state, workspace), [f"{path}: goal recorded"])
        return 0


class CheckpointUpdate(Command):
    """Record progress. An item moves between Next, Blockers and Done, and is never listed twice.

    Every option can be repeated. Evidence belongs to the `--done` before it.
    """

    done: list[str] = option("TEXT", _shareable, "Something that is finished.", many=True)
    file: list[str] = option("PATH", str, "Evidence: this file, as it is now.", many=True)
    commit: list[str] = option("REV", str, "Evidence: this commit.", many=True)
    port: list[int] = option("N", units.port, "Evidence: a local listener.", many=True)
    next: list[str] = option("TEXT", _shareable, "Something still to do.", many=True)
    blocker: list[str] = option("TEXT", _shareable, "Something in the way.", many=True)
    unblock: list[str] = option("TEXT", _shareable, "Drop the blocker with these words.", many=True)
    path: list[str] = option("PATH", tidy, "A path that the next reader needs.", many=True)
    complete: bool = flag("The goal is reached. A later `--next` reopens the checkpoint.")

    def execute(self) -> int:
        if all(name == "json" for name, _ in self.given):
            raise UsageError("nothing to update; see `pulse checkpoint update --help`")
        if self.complete and self.next:
            raise UsageError("--complete says that nothing is left, so it cannot go with --next")
        workspace = Workspace.find()
        # Hashing a file can take a while, so it is done before other writers are locked out.
        additions = self._additions(workspace)
        with edit_state(workspace) as state:
            changes = [f"unblocked: {_unblock(state, text).title}" for text in self.unblock]
            for section, item in additions:
                state.put(section, item)
                changes.append(f"{TITLES[section].lower()}: {_describe(item)}")
            if self.complete:
                state.mark_complete()
                changes.append("marked complete")
        lines = [f"{shown(workspace.state_file)} updated", *_indented(changes)]
        output.report(self.json, _as_json(state, workspace) if self.json else {}, lines)
        return 0

    def _additions(self, workspace: Workspace) -> list[tuple[Section, Item]]:
        proofs: list[list[Evidence]] = [[] for _ in self.done]
        seen = 0
        for name, value in self.given:
            seen += name == "done"
            if name in ("file", "commit", "port"):
                if not self.done:
                    raise UsageError(f"--{name} is evidence for a done item; add --done TEXT")
                proofs[max(seen - 1, 0)].append(_evidence(name, str(value), workspace))
        lists: dict[Section, list[Item]] = {
            "done": [Item(t, evidence=tuple(p)) for t, p in zip(self.done, proofs, strict=True)],
            "next": [Item(text) for text in self.next],
            "blockers": [Item(text) for text in self.blocker],
            "key_paths": [Item(_key_path(path, workspace)) for path in self.path],
        }
        return [(section, item) for section, items in lists.items() for item in items]


class CheckpointShow(Command):
    """Print the goal, what is done, what is next, the blockers and the key paths."""

    def execute(self) -> int:
        workspace = Workspace.find()
        state = _read(workspace)
        lines = [f"Goal: {one_line(state.goal, 300) or '(none)'}"]
        if state.complete:
            lines.append("Status: complete")
        for section in _LISTS:
            described = [f"- {_describe(item)}" for item in state.items(section)]
            where = f"in {shown(workspace.state_file)}"
            lines += ["", f"{TITLES[section]}:"]
            lines += _indented(described or ["(none)"], where, newest=section == "done")
        output.report(self.json, _as_json(state, workspace) if self.json else {}, lines)
        return 0


class CheckpointVerify(Command):
    """Check that the evidence under Done still holds. Exits 1 if any is broken."""

    def execute(self) -> int:
        workspace = Workspace.find()
        done = _read(workspace).items("done")
        findings = checkpoint.verify(done, root=workspace.root, repository=workspace.git_root)
        tally = Counter(finding.status for finding in findings)
        counts = {"broken": tally["broken"], "unverifiable": tally["unverifiable"]}
        counts["holds"] = tally["holds"]
        lines = []
        for status in filter(counts.get, counts):
            described = [_explain(finding) for finding in findings if finding.status == status]
            lines += [f"{status}: {counts[status]:,}", *_indented(described)]
        if counts["broken"]:
            lines.append(
                "next: redo that work, or record it as it is now:"
                " pulse checkpoint update --done TEXT --file PATH"
            )
        result = {
            "path": workspace.state_file,
            "ok": not counts["broken"],
            **counts,
            "findings": list(map(_finding_as_json, findings)),
        }
        output.report(self.json, result, lines or ["nothing is under Done yet"])
        return 1 if counts["broken"] else 0


class CheckpointCommand(Command):
    """Keep work/STATE.md, from which work goes on after a crash or a hand-over."""

    subcommands = {
        "init": CheckpointInit,
        "update": CheckpointUpdate,
        "show": CheckpointShow,
        "verify": CheckpointVerify,
    }


def _read(workspace: Workspace) -> State:
    if state := checkpoint.read(workspace.state_file):
        return state
    path = shown(workspace.state_file)
    raise PulseError(f"there is no {path}; start one with `pulse checkpoint init --goal TEXT`")


def _unblock(state: State, text: str) -> Item:
    try:
        return state.unblock(text)
    except LookupError as error:
        raise PulseError(
            f"{error} {one_line(text, 80)!r}, so nothing was changed; see `pulse checkpoint show`"
        ) from None


def _evidence(kind: str, value: str, workspace: Workspace) -> Evidence:
    try:
        if kind == "file":
            return checkpoint.file_evidence(value, root=workspace.root)
        if kind == "commit":
            repository = workspace.git_root or workspace.root
            return checkpoint.commit_evidence(value, repository=repository)
    except OSError as error:
        raise UsageError(f"--file: {explain(error)}") from None
    except ValueError as error:
        raise UsageError(f"--{kind}: {error}") from None
    return Evidence("port", value)


def _key_path(path: str, workspace: Workspace) -> str:
    # What does not exist may be a URL, or a path with a remark, and is kept as typed.
    return relative(path, workspace.root) if os.path.lexists(path) else path


def _describe(item: Item) -> str:
    return item.title + "".join(f" ({each.kind}: {each.value})" for each in item.evidence)


def _explain(finding: Finding) -> str:
    subject = f"{finding.evidence.kind} {finding.evidence.value} " if finding.evidence else ""
    return f"{one_line(finding.item.title, 80)}: {subject}{finding.reason}"


def _indented(lines: list[str], where: str = "with --json", *, newest: bool = False) -> list[str]:
    """A list under its heading: whole on a terminal, and otherwise cut to its share."""
    if not os.isatty(1):
        order = -1 if newest else 1
        lines = [one_line(line, 300) for line in lines[::order]]
        lines = fitted(lines, f"more {where}", lines=_LIST_LINES, size=_LIST_BYTES)[::order]
    return [f"  {line}" for line in lines]


def _as_json(state: State, workspace: Workspace) -> dict[str, object]:
    # `next` is a suggested command everywhere else, so the section goes by a longer name.
    names = {"next": "next_steps"}
    return {
        "path": workspace.state_file,
        "goal": state.goal or None,
        "complete": state.complete,
        **{names.get(name, name): list(map(_item_as_json, state.items(name))) for name in _LISTS},
    }


def _item_as_json(item: Item) -> dict[str, object]:
    return {
        "text": item.text,
        "key": item.key._asdict() if item.key else None,
        "evidence": [evidence._asdict() for evidence in item.evidence],
    }


def _finding_as_json(finding: Finding) -> dict[str, object]:
    return {
        **_item_as_json(finding.item._replace(evidence=())),
        "evidence": finding.evidence._asdict() if finding.evidence else None,
        "status": finding.status,
        "reason": finding.reason,
    }
