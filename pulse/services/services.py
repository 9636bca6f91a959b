"""Starting a run in the background, and waiting until it is ready."""

import os
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from pulse.base.errors import PULSE_FAILED, PulseError
from pulse.base.workspace import Workspace, shown
from pulse.diagnose import Diagnosis
from pulse.executor.background import Background
from pulse.platform import locks, ports, sandbox
from pulse.probes.checks import PortOpen
from pulse.probes.waiting import FAILED, TIMED_OUT, wait_for
from pulse.runs import polling, records, requests, unattended
from pulse.runs.polling import ShowStatus
from pulse.runs.records import Record, Run
from pulse.runs.spec import Spec, make_spec
from pulse.services import ownership
from pulse.services.criteria import Criteria
from pulse.services.ownership import PortOwned
from pulse.services.startup import Startup, advice
from pulse_io.files import explain
from pulse_io.text import one_line

#: With no criterion, this long is spent on seeing whether it fails on the spot, to say so.
_FIRST_BREATH_S = 0.2
#: For pulse's own process to start the command. Only a machine in trouble needs more than 1 s.
_LAUNCH_S = 30.0
_KNOCK_S = 0.5
_ANY_PORT_S = 20.0
Env = Mapping[str, str] | None


def service_spec(
    workspace: Workspace,
    command: list[str],
    criteria: Criteria,
    given: Mapping[str, Any],
    cwd: str | None = None,
) -> Spec:
    """`given` holds fields of a spec, such as `name` and `timeout`."""
    return make_spec(workspace, command, {**given, **criteria.as_service()}, cwd=cwd)


def start(
    workspace: Workspace,
    spec: Spec,
    criteria: Criteria,
    progress: ShowStatus | None = None,
    env: Env = None,
) -> Startup:
    """Start a service that outlives this process, unless its name is running already.

    One that was started here is ended if it does not become ready, or if the wait is interrupted.
    """
    with ExitStack() as cleanup:
        with _claiming(workspace, spec.name):
            if not (running := _running(workspace, spec)):
                if refusal := _port_taken(workspace, spec, criteria):
                    return refusal
                job = cleanup.enter_context(Background(workspace, spec, detached=True, env=env))
                job.started(_launch_time(spec))  # From here on its record holds the name.
        if running:
            return _join(running, spec, criteria, progress, env)
        found = _see_through(job, spec, criteria, progress, env)
        if found.ready:
            cleanup.pop_all()
            if found.state != "ended" and (way := sandbox.ends_with_call()):
                found.notes.append("this sandbox will end it as soon as the present call returns")
                found.next = f"to keep it going, {way}"
            job.leave()
        elif found.run:  # The caller is being told.
            unattended.forget(Run(workspace, found.run))
        return found


@contextmanager
def tethered(
    workspace: Workspace,
    spec: Spec,
    criteria: Criteria,
    progress: ShowStatus | None = None,
    env: Env = None,
) -> Iterator[Startup]:
    """A service that ends with this block, or with this process however that dies.

    Afterwards `result` is filled in, and `state` is `ended` if it did not last that long.
    """
    _make(workspace, "runs")
    if refusal := _port_taken(workspace, spec, criteria):
        yield refusal
        return
    with Background(workspace, spec, env=env) as job:
        found = _see_through(job, spec, criteria, progress, env)
        yield found
        gone = job.wait(0)
    if found.ready:
        found.result = job.result()
        if gone or found.result.ending != "cancelled":
            found.state = "ended"


@contextmanager
def _claiming(workspace: Workspace, name: str | None) -> Iterator[None]:
    folder = _make(workspace, "starting")
    with ExitStack() as stack:
        if name:  # Two names that share a checksum merely take turns.
            path = os.path.join(folder, f"{zlib.crc32(name.encode()):08x}")
            stack.enter_context(locks.holding(path, within=2 * _LAUNCH_S))
        yield


def _make(workspace: Workspace, folder: str) -> str:
    try:
        return workspace.make(".pulse", folder)
    except OSError as error:
        cure = "set PULSE_WORK_DIR to a folder that can be written"
        raise PulseError(f"a service needs a record, and {explain(error)}; {cure}") from None


def _running(workspace: Workspace, spec: Spec) -> tuple[Run, Record] | None:
    rivals = polling.named(workspace, spec.name) if spec.name else []
    if spec.step:
        live = records.read_all(records.unfinished(workspace))[0]
        rivals += [
            (run, r)
            for run, r in live
            if r.spec.step == spec.step and not r.result.ending and run.is_ours(r)
        ]
    for run, _ in polling.between_tries(workspace, name=spec.name) if spec.name else ():
        raise PulseError(f"{spec.name} is about to be tried again; `pulse stop {run.id}` ends it")
    for run, record in rivals:
        theirs = record.spec
        if record.result.ending:
            fact = "was lost, and its processes are still running"
        elif theirs.command != spec.command:
            fact = f"is running another command, {one_line(theirs.text, 200)}"
        elif os.path.realpath(theirs.cwd) != os.path.realpath(spec.cwd):
            fact = f"is running in another folder, {shown(theirs.cwd)}"
        else:
            return run, record
        called, flag = (spec.name, "--name") if spec.name else (f"step {spec.step}", "--step")
        raise PulseError(f"{called} {fact}; type `pulse stop {run.id}`, or use another {flag}")
    return None


def _port_taken(workspace: Workspace, spec: Spec, criteria: Criteria) -> Startup | None:
    """Asked beforehand, since a server may take another port, or spoil the first one's files."""
    addresses = [] if criteria.any_owner else criteria.addresses
    knocks = wait_for([PortOpen(address) for address in addresses], _KNOCK_S, once=True)
    for address, check in zip(addresses, knocks.checks, strict=True):
        if check["holds"]:
            holder = ownership.holder(address, workspace)
            found = Startup(name=spec.name, state="taken", holder=holder)
            return Startup(found, next=advice(found, [], 0))
    return None


def _join(
    running: tuple[Run, Record],
    spec: Spec,
    criteria: Criteria,
    progress: ShowStatus | None,
    env: Env,
) -> Startup:
    """Wait for a service that someone else started, and leave it alone whatever comes of that."""
    run, record = running
    if criteria.empty:
        stored = Criteria.from_json(record.spec.service)
        criteria = stored._replace(ready_timeout=criteria.ready_timeout)
    if requests.out_of_sight(record):  # From another sandbox, no port can be told to be its own.
        criteria = criteria._replace(any_owner=True)
    found = _observe(run, record, criteria, progress, env)
    found.already_running = True
    if spec.flags() != record.spec.flags():
        found.notes.append("it keeps the limits that it was started with")
    return _concluded(found, criteria)


def _see_through(
    job: Background, spec: Spec, criteria: Criteria, progress: ShowStatus | None, env: Env
) -> Startup:
    if run := job.started(_launch_time(spec)):
        if criteria.empty:
            job.wait(_FIRST_BREATH_S)
            if criteria.any_port:
                _await_a_port(job, run, min(criteria.ready_timeout or _ANY_PORT_S, _ANY_PORT_S))
        found = _observe(run, run.read(), criteria, progress, env)
        while found.state == "ended" and spec.attempts > 1 and not job.wait(0.1):
            if criteria.empty:  # Its next try is for `wait` to follow.
                found.update(state="started", ready=True, exit_code=0, result=None)
            elif run := run and job.next_try(run):
                found = _observe(run, run.read(), criteria, progress, env)
    elif job.wait(0.1):
        found = Startup(name=spec.name, run=job.result().run)
    else:
        raise PulseError("pulse's own process did not start the command in time", PULSE_FAILED)
    if not found.ready:
        if found.state != "ended":
            job.cancel()
        found.result = job.result()
    return _concluded(found, criteria)


def _launch_time(spec: Spec) -> float | None:
    return None if spec.step else _LAUNCH_S  # A step first reads its inputs, however large.


def _await_a_port(job: Background, run: Run, within: float) -> None:
    deadline = time.monotonic() + within
    while time.monotonic() < deadline:
        if ports.numbers(ports.listeners(), polling.pids(run.read())) or job.wait(0.1):
            return


def _observe(
    run: Run, record: Record, criteria: Criteria, progress: ShowStatus | None, env: Env
) -> Startup:
    """Wait for the criteria, and note what can only be learnt while the run is alive."""
    checks, poller = criteria.checks(run, record, env), polling.RunPoller(run, record)
    try:
        timeout = criteria.ready_timeout
        outcome = wait_for(checks, timeout, progress=progress, hopeless=poller.has_ended)
    finally:
        for check in checks:
            check.close()
    found = Startup(run=run.id, name=record.spec.name, checks=outcome.checks)
    found.update(pid=record.result.pid, log=record.result.log, waited_s=outcome.waited_s)
    pids = polling.pids(record)
    out_of_sight = requests.out_of_sight(record) and not poller.has_ended()
    holders = [check.holder for check in checks if isinstance(check, PortOwned) and check.holder]
    if holders:
        found.update(state="taken", holder=holders[0])
    elif (outcome.exit_code == FAILED and poller.has_ended()) or (
        found.pid and found.pid not in pids and not out_of_sight
    ):
        found.update(state="ended", result=polling.wait_for_try(run, record.spec.grace + _LAUNCH_S))
    elif outcome.ready:
        found.update(state="started" if criteria.empty else "ready", ready=True, exit_code=0)
    elif outcome.exit_code == FAILED:  # Its --ready-cmd cannot be run.
        found.update(state="timeout", next="correct --ready-cmd")
    else:
        found.update(state="timeout", exit_code=TIMED_OUT, diagnosis=_diagnose(run, record))
    found.ports = ports.numbers(ports.listeners(), pids)
    return found


def _diagnose(run: Run, record: Record) -> Diagnosis:
    from pulse.diagnose.collect import diagnose

    return diagnose(lambda: polling.pids(record), polling.context(run, record))


def _concluded(found: Startup, criteria: Criteria) -> Startup:
    result = found.result
    if result and result.ending == "skipped":
        found.update(ready=True, exit_code=0)
    elif found.state == "ended" and result and result.pid:
        if criteria.empty and (result.ok or not criteria.any_port):
            # It did start. How it ended is for `wait` to say, however soon.
            found.update(ready=True, exit_code=0)
        elif result.ok and (result.reaped or result.survivors):
            found.notes.append("it put itself in the background; have it stay in the foreground")
    if not found.ready:
        wanted = [address.port for address in criteria.addresses]
        found.next = found.next or advice(found, wanted, criteria.ready_timeout)
    elif found.state == "started" and criteria.any_port:
        opened = (
            f"port {', '.join(map(str, found.ports[:20]))}" if found.ports else "no port so far"
        )
        found.notes.append(f"it listens on {opened}")
        found.next = f"pulse logs {found.run} --tail 20"
    elif found.state == "started":
        found.next = f"pulse wait {found.run}"
    return found
