"""Starting a service, unless its name or its port is taken."""

import errno
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from pulse.base.errors import PulseError
from pulse.base.workspace import Workspace, shown
from pulse.executor.background import Background
from pulse.platform import locks, sandbox
from pulse.probes.checks import PortOpen
from pulse.probes.waiting import wait_for
from pulse.runs import lookup, polling, shell_store, unattended
from pulse.runs.polling import ShowStatus
from pulse.runs.records import Record, Run
from pulse.runs.spec import Spec, make_spec
from pulse.services import ownership, readiness
from pulse.services.criteria import Criteria
from pulse.services.readiness import Env
from pulse.services.startup import Startup, advice
from pulse_io.files import explain
from pulse_io.text import one_line, short_hash

_CONNECT_S = 0.5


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
    workspace = _usable(workspace)
    with ExitStack() as cleanup:
        with _claiming(workspace, spec.name):
            if not (running := _running(workspace, spec)):
                if refusal := _port_taken(workspace, spec, criteria):
                    return refusal
                job = cleanup.enter_context(Background(workspace, spec, detached=True, env=env))
                job.started(readiness.launch_time(spec))  # From here on its record holds the name.
        if running:
            return readiness.of_running(running, spec, criteria, progress, env)
        found = readiness.of_new(job, spec, criteria, progress, env)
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
def temporary(
    workspace: Workspace,
    spec: Spec,
    criteria: Criteria,
    progress: ShowStatus | None = None,
    env: Env = None,
) -> Iterator[Startup]:
    """A service that ends with this block, or with this process however that dies.

    Afterwards `result` is filled in, and `state` is `ended` if it did not last that long.
    """
    workspace = _usable(workspace)
    if refusal := _port_taken(workspace, spec, criteria):
        yield refusal
        return
    with Background(workspace, spec, env=env) as job:
        found = readiness.of_new(job, spec, criteria, progress, env)
        yield found
        gone = job.wait(0)
    if found.ready:
        found.result = job.result()
        if gone or found.result.ending != "cancelled":
            found.state = "ended"


@contextmanager
def _claiming(workspace: Workspace, name: str | None) -> Iterator[None]:
    folder = workspace.make(".pulse", "starting")
    with ExitStack() as stack:
        if name:  # Two names that share a checksum merely take turns.
            path = os.path.join(folder, short_hash(name))
            stack.enter_context(locks.holding(path, within=2 * readiness.LAUNCH_S))
        yield


def _usable(workspace: Workspace) -> Workspace:
    """Where another user's run has closed the project's folders, one of this user's own."""
    try:
        for parts in ((".pulse", "runs"), (".pulse", "live"), (".pulse", "starting"), ("logs",)):
            if not os.access(folder := workspace.make(*parts), os.W_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), folder)
        return workspace
    except OSError as error:
        with suppress(OSError):
            if error.errno == errno.EACCES:
                return shell_store.of(workspace)
        cure = "set PULSE_WORK_DIR to a folder that can be written"
        raise PulseError(f"a service needs a record, and {explain(error)}; {cure}") from None


def _running(workspace: Workspace, spec: Spec) -> tuple[Run, Record] | None:
    rivals = polling.named(workspace, spec.name) if spec.name else []
    if spec.step:
        live = lookup.read_all(lookup.unfinished(workspace))[0]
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
    checks = wait_for([PortOpen(address) for address in addresses], _CONNECT_S, once=True).checks
    for address, check in zip(addresses, checks, strict=True):
        if check["holds"]:
            holder = ownership.holder(address, workspace)
            found = Startup(name=spec.name, state="taken", holder=holder)
            return Startup(found, next=advice(found, [], 0))
    return None
