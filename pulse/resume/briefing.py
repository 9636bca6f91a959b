"""Where the work stands, in at most twenty lines: what `pulse resume` prints."""

from itertools import islice
from typing import NamedTuple, TypedDict

import checkpoint
from checkpoint import Finding, State
from pulse.base.threads import BackgroundCall
from pulse.base.workspace import Workspace
from pulse.resume import next_command, step_list
from pulse.runs import history, lookup, step_store
from pulse.runs.project_files import ProjectFiles
from pulse.runs.records import Record
from pulse.runs.result import Ending
from pulse.runs.step_store import StepRecord
from pulse_io.files import explain
from pulse_io.text import one_line

LINES = 20
_RECENT_RUNS = 50
_RECENT_FAILURES = 3
_VERIFYING_S = 3.0


class Unfinished(TypedDict):
    """A step or a plain run that did not succeed."""

    run: str | None
    step: str | None
    command: str
    ending: Ending | None
    reason: str


class Briefing(NamedTuple):
    goal: str | None
    complete: bool
    #: Done items whose evidence holds, those with none that can be checked, and the rest.
    done: list[str]
    unverified: list[str]
    broken: list[str]
    #: Newest first.
    interrupted: list[Unfinished]
    running: list[str]
    blockers: list[str]
    next_steps: list[str]
    problems: list[str]
    #: Steps that were done, and would now run again.
    stale: list[str]
    #: The line that runs all the steps.
    script: str | None
    next: str | None

    @property
    def empty(self) -> bool:
        return not any(self)

    def lines(self) -> list[str]:
        """Each list gets one line in turn, so that a long one cannot crowd out the others."""
        head = [f"goal: {one_line(self.goal)}"] if self.goal else []
        head += ["status: complete"] if self.complete else []
        foot = [f"all steps: {self.script}"] if self.script not in (None, self.next) else []
        foot += [f"next: {self.next}"] if self.next else []
        lists = {
            "done": self.done[::-1],
            "done, unverified": self.unverified[::-1],
            "broken": self.broken,
            "stale": self.stale,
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


def read(workspace: Workspace) -> tuple[ProjectFiles, State, list[str]]:
    """The steps and STATE.md, and what is wrong with whatever of them cannot be read."""
    project = ProjectFiles(workspace)
    project.steps, problems = step_store.load_all(workspace)
    try:
        return project, checkpoint.read(workspace.state_file) or State(b""), problems
    except OSError as error:
        return project, State(b""), [*problems, explain(error)]


def brief(workspace: Workspace) -> Briefing:
    project, state, problems = read(workspace)
    checking = BackgroundCall(lambda: step_list.standings(project, state))
    done, unverified, broken = _verified(workspace, state)
    standings = checking.value(_VERIFYING_S)
    stale = [each for each in standings or () if each.status == "stale"]
    for item in state.items("done"):
        if item.key and item.key.kind == "step" and item.title in done:
            if standings is None or any(each.step == item.key.name for each in stale):
                done.remove(item.title)
            unverified += [item.title] if standings is None else []
    try:
        live = lookup.read_all(lookup.unfinished(workspace))[0]
        plain = [] if state.complete else _failed_plain_runs(workspace)
    except OSError as error:  # The records may be another user's. STATE.md still tells much.
        live, plain = [], []
        problems.append(explain(error))
    open_steps = step_list.unfinished_steps(project, state)
    interrupted = [_step_entry(project, step) for step in open_steps]
    interrupted += [_entry(record) for record in plain]
    # What these entries already say is not repeated from STATE.md.
    told = {entry["step"] or entry["command"] for entry in interrupted}
    going = [record.spec for _, record in live if record.result.ending is None]
    told |= {spec.step for spec in going if spec.step}

    def titles(section: checkpoint.Section) -> list[str]:
        return [i.title for i in state.items(section) if not (i.key and i.key.name in told)]

    pending = [f"step {each.step}" for each in standings or () if each.status == "pending"]
    command = next_command.for_steps(project, state, standings or [])
    problems += next_command.warnings(project, command)
    if any(record.result.ending == "lost" and not record.spec.step for _, record in live):
        command = "pulse reap"
    elif plain and not command:
        command = next_command.for_run(workspace, plain[0])
    return Briefing(
        state.goal or None,
        state.complete,
        done,
        unverified,
        broken,
        interrupted=interrupted,
        running=[f"{run.id}: {r.spec.text}" for run, r in live if r.result.ending is None],
        blockers=titles("blockers"),
        next_steps=titles("next") + pending,
        problems=problems,
        stale=[f"step {each.step}: {each.reason}" for each in stale],
        script=None if state.complete else step_list.script(project, state, standings or []),
        next=command,
    )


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
        run for run in islice(lookup.recent(workspace), _RECENT_RUNS) if run.id in latest.values()
    ]
    # A record that came with a clone must not put its command on the `next:` line.
    found = [record for run, record in lookup.read_all(runs[::-1])[0] if run.is_ours(record)][::-1]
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


def _step_entry(project: ProjectFiles, step: StepRecord) -> Unfinished:
    record = step_list.last_run(project, step)
    ending = record.result.ending if record and not record.result.ok else None
    found = step_list.unfinished(project, step)
    return Unfinished(
        run=found.run,
        step=step.name,
        command=step.spec.text,
        ending="cancelled" if ending == "exited" and step.status == "started" else ending,
        reason=found.reason or "",
    )


def _entry(record: Record) -> Unfinished:
    result, command = record.result, record.spec.text
    return Unfinished(
        run=result.run, step=None, command=command, ending=result.ending, reason=result.cause
    )


def _told(entry: Unfinished) -> str:
    what = f"step {entry['step']}" if entry["step"] else one_line(entry["command"], 60)
    return f"{what}{' (' + entry['run'] + ')' if entry['run'] else ''}: {entry['reason']}"
