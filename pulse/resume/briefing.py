"""Where the work stands, in at most twenty lines: what `pulse resume` prints."""

import os
from itertools import islice
from typing import Any, NamedTuple

import checkpoint
from checkpoint import Finding, State
from pulse.base.threads import BackgroundCall
from pulse.base.workspace import Workspace, shown
from pulse.platform import locks
from pulse.runs import history, records, step_store
from pulse.runs.records import Record
from pulse.runs.step_store import StepRecord
from pulse_io import quoting
from pulse_io.files import explain
from pulse_io.text import one_line

LINES = 20
_RECENT_RUNS = 50
_RECENT_FAILURES = 3
_VERIFYING_S = 3.0


class Briefing(NamedTuple):
    goal: str | None
    complete: bool
    #: Done items whose evidence holds, those with none that can be checked, and the rest.
    done: list[str]
    unverified: list[str]
    broken: list[str]
    #: Steps and plain runs that did not succeed, newest first: `run`, `step`, `command`,
    #: `ending` and `reason`.
    interrupted: list[dict[str, Any]]
    running: list[str]
    blockers: list[str]
    next_steps: list[str]
    problems: list[str]
    next: str | None

    @property
    def empty(self) -> bool:
        return not any(self)

    def lines(self) -> list[str]:
        """Each list gets one line in turn, so that a long one cannot crowd out the others."""
        head = [f"goal: {one_line(self.goal)}"] if self.goal else []
        head += ["status: complete"] if self.complete else []
        foot = [f"next: {self.next}"] if self.next else []
        lists = {
            "done": self.done[::-1],
            "done, unverified": self.unverified[::-1],
            "broken": self.broken,
            "interrupted": [_told(each) for each in self.interrupted if each["ending"] != "exited"],
            "failed": [_told(each) for each in self.interrupted if each["ending"] == "exited"],
            "running": self.running,
            "blocked": self.blockers,
            "to do": self.next_steps,
            "problem": self.problems,
        }
        shares = dict.fromkeys(lists, 0)
        turns = (name for turn in range(LINES) for name in lists if turn < len(lists[name]))
        for name in islice(turns, LINES - len(head) - len(foot)):
            shares[name] += 1
        body = []
        for name, items in lists.items():
            kept = [f"{name}: {one_line(item, 240)}" for item in items[: shares[name]]]
            if left_out := len(items) - len(kept):
                kept[-1] += f" (and {left_out:,} more, with --json)"
            body += kept[::-1] if name.startswith("done") else kept
        return head + body + foot or ["nothing to resume: no STATE.md, and no interrupted run"]


def brief(workspace: Workspace) -> Briefing:
    steps, problems = step_store.load_all(workspace)
    try:
        state = checkpoint.read(workspace.state_file) or State(b"")
    except OSError as error:
        state = State(b"")
        problems.append(explain(error))
    live = records.read_all(records.unfinished(workspace))[0]
    open_steps = unfinished_steps(workspace, steps, state)
    interrupted = [_step_entry(workspace, step) for step in open_steps]
    plain = [] if state.complete else _failed_plain_runs(workspace)
    interrupted += [_entry(record) for record in plain]
    # What these entries already say is not repeated from STATE.md.
    told = {entry["step"] or entry["command"] for entry in interrupted}
    told |= {record.spec.step for _, record in live if record.result.ending is None}

    def titles(section: checkpoint.Section) -> list[str]:
        return [i.title for i in state.items(section) if not (i.key and i.key.name in told)]

    return Briefing(
        state.goal or None,
        state.complete,
        *_verified(workspace, state),
        interrupted=interrupted,
        running=[f"{run.id}: {r.spec.text}" for run, r in live if r.result.ending is None],
        blockers=titles("blockers"),
        next_steps=titles("next"),
        problems=problems,
        next=_next(workspace, open_steps, plain, [record for _, record in live]),
    )


def unfinished_steps(
    workspace: Workspace, steps: list[StepRecord], state: State
) -> list[StepRecord]:
    """Steps that failed or were cut off, newest first. Deleting one's line gives it up."""

    def is_open(step: StepRecord) -> bool:
        key = checkpoint.Key("step", step.spec.step or "")
        listed = state.find(key, "next") or state.find(key, "blockers") or not any(state.lines)
        running = locks.is_held(step_store.path(workspace, key.name, "lock"))
        return bool(listed) and not running and not state.complete

    found = [step for step in steps if step.status != "done" and is_open(step)]
    return sorted(found, key=lambda step: -step.started)


def _verified(workspace: Workspace, state: State) -> tuple[list[str], list[str], list[str]]:
    items = state.items("done")
    findings: list[Finding] | None = BackgroundCall(
        lambda: checkpoint.verify(items, root=workspace.root, repository=workspace.git_root)
    ).value(_VERIFYING_S)
    if findings is None:
        return [], [item.title for item in items], []
    faults = {f.item: f for f in findings if f.status == "broken"}
    # A step with no outputs still has pulse's own word that it passed.
    unsure = {f.item for f in findings if f.status == "unverifiable" and not f.item.key}
    return (
        [item.title for item in items if item not in faults and item not in unsure],
        [item.title for item in items if item in unsure and item not in faults],
        [f"{f.evidence and f.evidence.value} {f.reason} ({i.title})" for i, f in faults.items()],
    )


def _failed_plain_runs(workspace: Workspace) -> list[Record]:
    """The latest run of each recent command, where it did not succeed."""
    latest: dict[object, str] = {}
    for entry in islice(history.newest_first(workspace, event="started"), _RECENT_RUNS):
        latest.setdefault(entry.get("job"), entry["run"])
    runs = [
        run for run in islice(records.recent(workspace), _RECENT_RUNS) if run.id in latest.values()
    ]
    # A record that came with a clone must not put its command on the `next:` line.
    found = [record for run, record in records.read_all(runs[::-1])[0] if run.is_ours(record)][::-1]
    plain = [record for record in found if not record.spec.step and _is_unfinished(record)]
    # Commands fail all day, and only the last few are likely to be the work in hand.
    stale = [record for record in plain if record.result.ending == "exited"][_RECENT_FAILURES:]
    return [record for record in plain if record not in stale]


def _is_unfinished(record: Record) -> bool:
    if record.result.ending == "cancelled":
        return record.spec.service is None  # A service is stopped on purpose.
    # What was never started is a typo, not work.
    return record.result.ending == "lost" or (
        record.result.failed and record.result.pid is not None
    )


def _last_run(workspace: Workspace, step: StepRecord) -> Record | None:
    run = next(records.recent(workspace, job=step.spec.job), None)
    found = records.read_all([run] if run else [])[0]
    return next((record for run, record in found if run.is_ours(record)), None)


def _step_entry(workspace: Workspace, step: StepRecord) -> dict[str, Any]:
    if (record := _last_run(workspace, step)) and not record.result.ok:
        return _entry(record) | {"step": step.spec.step}
    why = "an output is missing or empty" if step.status == "failed" else "it was cut off"
    return {
        "run": None,
        "step": step.spec.step,
        "command": step.spec.text,
        "ending": None,
        "reason": why,
    }


def _entry(record: Record) -> dict[str, Any]:
    result = record.result
    said = {"command": record.spec.text, "ending": result.ending, "reason": result.cause}
    return {"run": result.run, "step": None, **said}


def _told(entry: dict[str, Any]) -> str:
    what = f"step {entry['step']}" if entry["step"] else one_line(entry["command"], 60)
    return f"{what}{' (' + entry['run'] + ')' if entry['run'] else ''}: {entry['reason']}"


def _next(
    workspace: Workspace, steps: list[StepRecord], plain: list[Record], live: list[Record]
) -> str | None:
    if any(record.result.ending == "lost" and not record.spec.step for record in live):
        return "pulse reap"
    record = _last_run(workspace, steps[0]) if steps else next(iter(plain), None)
    # `--run` keeps a step's limits, which is no use to one that only needed longer.
    if steps and not (record and record.result.diagnosis and record.result.diagnosis["working"]):
        return "pulse resume --run"
    if not record:
        return None
    command = record.result.next or record.spec.again()
    if len(command) > 400 or not command.isprintable():
        return f"pulse show {one_line(str(record.result.run))}"
    if os.path.abspath(record.spec.cwd) == os.getcwd() or not command.startswith(
        ("pulse run", "pulse with")
    ):
        return command
    return f"cd {quoting.quote(shown(record.spec.cwd), record.spec.shell)} && {command}"
