"""Whether a step that was done is still done, and what is given in place of running it."""

import checkpoint
from pulse.base.workspace import Workspace
from pulse.executor import replay
from pulse.runs import environment, excerpt, step_store
from pulse.runs.recorder import blank_result
from pulse.runs.result import Result
from pulse.runs.spec import Spec
from pulse.runs.step_files import StepFiles
from pulse.runs.step_store import Snapshot, StepRecord, first_change
from pulse_io.files import explain

_DECLARED = ("needs", "produces", "needs_env")


def obstacle(
    workspace: Workspace, spec: Spec, last: StepRecord, files: StepFiles, outputs: Snapshot
) -> str | None:
    """Why the step must run again."""
    return (
        _redeclared(spec, last)
        or _incomparable(spec, last, files)
        or _unlisted(workspace, spec)
        or files.changed_input(last)
        or first_change(last.outputs, outputs)
        or _stdout_missing(workspace, spec, last)
    )


def skip(workspace: Workspace, spec: Spec, last: StepRecord) -> Result:
    whole_tree = workspace.git_root and not (spec.needs or spec.no_needs)
    known = "nothing it depends on" if spec.needs else "no file that it names"
    what = "no file that git sees" if whole_tree else known
    result = blank_result(spec)
    result.update(ending="skipped", exit_code=0, timeout_source=None)
    result.reason = f"skipped step {spec.step}: it is done, and {what} has changed"
    if replay.has_reader(spec):
        if last.printed and not replay.obstacle(workspace, spec, last):
            replay.give(workspace, spec, last.printed)
        else:
            result.notes.append("its stdout was not kept; --force runs it again")
    elif spec.tail:
        kept = step_store.path(workspace, spec.step or "", "log")
        result.tail = excerpt.last_lines_of(kept, min(spec.tail, excerpt.MOST_TAIL_LINES))
    return result


def _redeclared(now: Spec, last: StepRecord) -> str | None:
    then = last.spec
    if now.command != then.command:
        return "its command has changed"
    if now.cwd != then.cwd:
        return "its folder has changed"
    if any(set(getattr(now, key)) != set(getattr(then, key)) for key in _DECLARED):
        return "its --needs, --produces or --env have changed"
    changed = last.environment.changed(environment.counted(now)) if last.environment else []
    return f"${changed[0]} has changed" if changed else None


def _incomparable(spec: Spec, last: StepRecord, files: StepFiles) -> str | None:
    if spec.stdin and not files.stdin:
        return "it reads stdin, which cannot be compared"
    if files.stdin != last.stdin:
        return "its stdin has changed"
    if files.inputs is None or last.inputs is None:
        return "nothing shows what it depends on; --needs, --no-needs or --produces say that"
    return None


def _unlisted(workspace: Workspace, spec: Spec) -> str | None:
    try:
        state = checkpoint.read(workspace.state_file)
    except OSError as error:
        return explain(error)
    if not state or not state.find(checkpoint.Key("step", spec.step or ""), "done"):
        return "STATE.md does not have it under Done"
    return "the checkpoint was complete" if state.complete else None


def _stdout_missing(workspace: Workspace, spec: Spec, last: StepRecord) -> str | None:
    """Why it must run for its reader's sake. What 0.1 ran for its files' sake stays done."""
    if not replay.has_reader(spec) or (last.root is None and last.produces):
        return None
    return replay.obstacle(workspace, spec, last)
