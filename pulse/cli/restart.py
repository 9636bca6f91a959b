"""`pulse restart`."""

import os
from typing import Any

from pulse.base.errors import PulseError
from pulse.base.workspace import Workspace, shown
from pulse.cli import catalog, output
from pulse.cli.options import RUN_HELP, Command, argument, option
from pulse.cli.run_options import WrappingCommand
from pulse.platform import processes
from pulse.resume import step_list
from pulse.runs import environment, lookup, polling, restarting, step_store
from pulse.runs.options import ALERT_OPTIONS
from pulse.runs.records import Record, Run
from pulse.runs.restarting import Begun
from pulse.runs.spec import Spec
from pulse.services import stopping
from pulse.services.criteria import Criteria
from pulse.watcher import channels
from pulse.watcher.arm import Arm
from pulse.watcher.arm_summary import has_left
from pulse.watcher.status import StatusReader
from pulse.watcher.subject import RunSubject
from pulse_io.text import HIDDEN


class RestartCommand(Command):
    """Stop a run if it is still going, and begin it again.

    It is the same kind of run, in the same folder, with the same limits and alerts. One that was
    still going keeps its variables too.
    """

    run: str = argument("RUN", RUN_HELP)
    attempt_of: str | None = option("RUN", str, "Count this as a recovery attempt of that run.")

    def execute(self) -> int:
        workspace = Workspace.find()
        chosen = stopping.meant_by(workspace, self.run)
        run, record = chosen[-1]
        record = record._replace(spec=restarting.spec_here(workspace, record))
        _check(run, record)
        begun = restarting.file(run).read()
        notes = _take_variables(run, record, begun)
        attempt_of = self.attempt_of and lookup.find(workspace, self.attempt_of).id
        if workspace.chosen:
            os.environ["PULSE_WORK_DIR"] = workspace.work
        os.chdir(record.spec.cwd)
        # All that can be refused has been, before anything is stopped.
        spec = _repeatable(record.spec, notes)._replace(attempt_of=attempt_of)
        spec = spec._replace(force=spec.force or bool(spec.step and record.result.ok))
        again = self._command(_with_alerts(run, spec, begun))
        for stop in stopping.stop(chosen):
            if not stop.ok:
                raise PulseError("\n  ".join(["not restarted", *stopping.words(stop)]))
            notes[:0] = stopping.words(stop) if stop.state == "stopped" and not self.json else []
        if notes:
            output.say(*notes)
        return again.execute()

    def _command(self, spec: Spec) -> Command:
        alerts = ["--watch"] * spec.watched
        for key, value in spec.alerts.items():
            alerts += ALERT_OPTIONS[key].words(value) if key in ALERT_OPTIONS else []
        words = [*spec.verb, *spec.flags(), *alerts, *["--json"] * self.json, "--", *spec.command]
        kind, words = catalog.resolve(words)
        assert kind and issubclass(kind, WrappingCommand)
        command = kind.parse(words)
        command.resumed = True
        return command


def _with_alerts(run: Run, spec: Spec, begun: Begun | None) -> Spec:
    """Those that it was begun with, and those of a watcher that was put on it in the background."""
    alerts, watched = dict(begun.alerts if begun else {}), bool(begun and spec.watched)
    arm = None if watched else StatusReader(RunSubject(run)).arm
    if arm and arm.observer and arm.observer.get("detached") and not _was_stopped(arm):
        added: dict[str, Any] = dict(arm.settings or {})
        for kind in set(channels.KINDS) & alerts.keys():
            added[kind] = list(dict.fromkeys([*alerts[kind], *added.get(kind, ())]))
        alerts, watched = alerts | added, True
    # Under a watcher there is no default timeout, so the one that it had is spelled out.
    unspelled = spec.timeout_source in (None, "default") and (watched or spec.watched)
    source = "given" if unspelled else spec.timeout_source
    return spec._replace(alerts=alerts, watched=watched, timeout_source=source)


def _was_stopped(arm: Arm) -> bool:
    """Whether its user ended the watcher while the run went on."""
    return arm.armed and bool(arm.observer and has_left(arm.observer))


def _check(run: Run, record: Record) -> None:
    if not run.is_ours(record):
        again = record.spec.again()
        raise PulseError(f"{run.id} was recorded elsewhere; read it, then run: {again}")
    if not os.path.isdir(record.spec.cwd):
        raise PulseError(f"the folder of {run.id}, {shown(record.spec.cwd)}, is gone")
    if record.result.ending is None and polling.encloses_us(run, record):
        raise PulseError(f"this command is part of {run.id}, and would end with it")


def _repeatable(spec: Spec, notes: list[str]) -> Spec:
    """Passwords and headers are never recorded, so what needs them cannot be done again."""
    hidden = any(HIDDEN in word for word in spec.verb)
    if spec.service is not None and (hidden or spec.verb[0] != "start"):  # 0.1 noted no verb.
        spec = spec._replace(**Criteria.from_json(spec.service).as_service())
        notes += ["its URL needs a secret that was not kept, so only its port is checked"] * hidden
    if any(HIDDEN in word for word in (*spec.verb, spec.live_url or "")):
        raise PulseError(f"its secrets were not kept; fill in each {HIDDEN} of: {spec.again()}")
    return spec


def _take_variables(run: Run, record: Record, begun: Begun | None) -> list[str]:
    """A live run still has its own. Of one that has ended, only a difference can be told."""
    notes, spec = [], record.spec
    if record.result.ending is None and processes.lives(record.supervisor):
        theirs = environment.lasting(processes.environment(record.supervisor.pid))
        if overruled := [
            name for name in theirs if os.environ.get(name) not in (None, theirs[name])
        ]:
            notes.append(f"it keeps the {environment.listed(overruled)} that it was started with")
        os.environ.update(theirs)
    if spec.step:
        step = step_store.load(run.workspace, step_store.path(run.workspace, spec.step))
        if step and (why := step_list.unvouched(step)):
            cure = f"set its variables, and run: {spec.again()}"
            raise PulseError(f"step {spec.step} was not restarted: {why}; {cure}")
    elif begun and (changed := begun.environment.changed(begun.environment.hashes)):
        notes.append(f"last time it had other values of {environment.listed(changed)}")
    return notes
