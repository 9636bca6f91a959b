"""Waiting until a service is ready, has ended, or has had its time."""

import time
from collections.abc import Mapping

from pulse.base.errors import PULSE_FAILED, PulseError
from pulse.diagnose import Diagnosis
from pulse.executor.background import Background
from pulse.platform import ports
from pulse.probes.waiting import FAILED, TIMED_OUT, wait_for
from pulse.runs import polling, requests, restarting
from pulse.runs.polling import ShowStatus
from pulse.runs.records import Record, Run
from pulse.runs.spec import Spec
from pulse.services import startup
from pulse.services.criteria import Criteria
from pulse.services.ownership import PortOwned
from pulse.services.startup import Startup, advice

#: With no criterion, this long is spent on seeing whether it fails on the spot, to say so.
_EARLY_FAILURE_S = 0.2
#: For pulse's own process to start the command. Only a machine in trouble needs more than 1 s.
LAUNCH_S = 30.0
_ANY_PORT_S, _SLOW_DISK_S = 20.0, 5.0
Env = Mapping[str, str] | None


def of_running(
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


def of_new(
    job: Background, spec: Spec, criteria: Criteria, progress: ShowStatus | None, env: Env
) -> Startup:
    """Wait for a service that was started here, and end it if it does not become ready."""
    if run := job.started(launch_time(spec)):
        if criteria.empty:
            job.wait(_EARLY_FAILURE_S)
            if criteria.any_port:
                _await_a_port(job, run, min(criteria.ready_timeout or _ANY_PORT_S, _ANY_PORT_S))
        found = _observe(run, _with_pid(run), criteria, progress, env)
        while found.state == "ended" and spec.attempts > 1 and not job.wait(0.1):
            if criteria.empty:  # Its next try is for `wait` to follow.
                found.update(state="started", ready=True, exit_code=0, result=None)
            elif run := run and job.next_try(run):
                found = _observe(run, _with_pid(run), criteria, progress, env)
    elif job.wait(0.1):
        found = Startup(name=spec.name, run=job.result().run)
    else:
        raise PulseError("pulse's own process did not start the command in time", PULSE_FAILED)
    if not found.ready:
        if found.state != "ended" and run:
            restarting.note_not_ready(run, "; ".join(startup.words(found)[:2]))
            job.cancel()
        found.result = job.result()
    return _concluded(found, criteria)


def launch_time(spec: Spec) -> float | None:
    return None if spec.step else LAUNCH_S  # A step first reads its inputs, however large.


def _with_pid(run: Run) -> Record:
    """A supervisor says that it has started without waiting long for a slow disk."""
    deadline = time.monotonic() + _SLOW_DISK_S
    while not ((record := run.read()).result.pid or record.result.ending):
        if time.monotonic() > deadline:
            break
        time.sleep(0.02)
    return record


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
        found.update(state="ended", result=polling.wait_for_try(run, record.spec.grace + LAUNCH_S))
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
