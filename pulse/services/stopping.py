"""Ending runs on request, and confirming that their ports are free."""

import time
from collections.abc import Sequence
from typing import Any, Literal

from pulse.base import units
from pulse.base.addresses import Address, is_loopback
from pulse.base.workspace import Workspace, shown
from pulse.platform import ports, system
from pulse.platform.model import Process
from pulse.platform.ports import ListeningSocket
from pulse.probes.checks import PortFree
from pulse.probes.waiting import wait_for
from pulse.runs import cleanup, lookup, polling, port_holders, requests, shell_store
from pulse.runs.polling import ShowStatus
from pulse.runs.port_holders import PortOwner
from pulse.runs.records import Record, Run
from pulse.runs.result import JsonObject, Result
from pulse.runs.shutdown import NAMED, Shutdown, describe
from pulse.services import ownership
from pulse.services.criteria import Criteria
from pulse_io import quoting
from pulse_io.text import one_line

#: What a supervisor gets beyond the grace period, to kill, drain the output and write its record.
_WINDING_UP_S = 10.0
#: A helper such as Docker's lets go of a port a little after the run has ended.
_RELEASE_S = 2.0


# ruff: noqa: RUF012
class Stop(JsonObject):
    """What came of asking one run to stop."""

    run: str = ""
    name: str | None = None
    #: `ended` if there was nothing left to stop; `refused` and `running` if it goes on.
    state: Literal["stopped", "ended", "refused", "running"] = "running"
    #: Nothing of it is left, and its ports are free.
    ok: bool = False
    reaped_count: int = 0
    survivors: list[dict[str, Any]] = []
    freed_ports: list[int] = []
    #: For each of its ports that is still open.
    holders: list[PortOwner] = []
    #: Why it was refused, or is still running.
    reason: str | None = None
    next: str | None = None


def meant_by(workspace: Workspace, text: str) -> list[tuple[Run, Record]]:
    """What RUN stands for. A name is all its live runs, even if a newer one has ended."""
    if live := polling.named(shell_store.readable(workspace)[0][0], text):
        return live
    run = shell_store.find(workspace, text)
    return [(run, run.read())]


def everything(workspace: Workspace) -> tuple[list[tuple[Run, Record]], list[str]]:
    """All unfinished runs but those that this process is part of, and the unreadable records."""
    places, closed = shell_store.readable(workspace)
    found, problems = lookup.read_all([run for each in places for run in lookup.unfinished(each)])
    found = [(run, record) for run, record in found if not record.spec.typed]
    found += polling.between_tries(places[0])
    return [pair for pair in found if not polling.encloses_us(*pair)], problems + closed


def stop(
    chosen: Sequence[tuple[Run, Record]],
    *,
    require_clean_git: bool = False,
    progress: ShowStatus | None = None,
) -> list[Stop]:
    """End these runs, all at once."""
    listening = ports.listeners() if chosen else []
    stoppings = [_Stopping(run, record, listening) for run, record in chosen]
    for each in stoppings:
        if require_clean_git:
            each.refuse_if_unsaved()
    for each in stoppings:
        each.ask_to_end()
    for each in stoppings:
        each.await_end(progress)
    # Only now: one run's port may have been held by another that has just been stopped too.
    return [each.confirmed() for each in stoppings]


def words(found: Stop) -> list[str]:
    if found.state == "stopped":
        lines = [f"{found.run}: stopped; ended {units.show_count(found.reaped_count, 'process')}"]
    elif found.state == "ended":
        lines = [f"{found.run}: had already ended"]
    else:
        lines = [f"{found.run}: not stopped: {one_line(found.reason or '', 400)}"]
    if freed := found.freed_ports:
        listed = ", ".join(map(str, freed[:10]))
        lines[0] += f"; port {listed} is free" if len(freed) == 1 else f"; ports {listed} are free"
    for each in found.survivors[:3]:
        lines.append(f"  could not end {each['command']} (pid {each['pid']})")
    for holder in found.holders[:3]:
        lines.append(f"  port {holder['port']} is still held by {port_holders.name(holder)}")
    return lines + ([f"  next: {found.next}"] if found.next else [])


class _Stopping:
    """One run on its way to being stopped."""

    def __init__(self, run: Run, record: Record, listening: list[ListeningSocket]) -> None:
        self._run, self._record = run, record
        self._found = Stop(run=run.id, name=record.spec.name)
        self._deadline = 0.0
        #: For a job between two tries: the process that would begin the next.
        self._front: Process | None = None
        pids = {member.pid for member in run.members(record)}
        self._addresses: list[Address] = []
        if record.result.ending is None and not run.is_ours(record):
            self._refuse("its record was copied here", "stop it from the folder that it started in")
        elif pids or record.result.ending is None:
            held = [ownership.address_of(each) for each in listening if each.pid in pids]
            declared = Criteria.from_json(record.spec.service).ports
            self._addresses = [*{*held, *(each for each in declared if is_loopback(each.host))}]
        elif (run, record) in polling.between_tries(run.workspace, job=record.spec.job):
            self._front = polling.front(record)
        else:
            self._found.update(state="ended", ok=True)

    def refuse_if_unsaved(self) -> None:
        if self._found.state != "running":
            return
        from pulse.base import git

        spec = self._record.spec
        unsaved = git.unsaved(spec.cwd, self._run.workspace)
        if isinstance(unsaved, git.Unknown):
            reason = f"git cannot say if its folder is clean: {unsaved.reason}"
            self._refuse(reason, f"pulse stop {self._run.id}")
        elif not unsaved.clean:
            status = quoting.join(["git", "-C", shown(spec.cwd), "status"], spec.shell)
            self._refuse("; ".join(unsaved.describe()), status)

    def ask_to_end(self) -> None:
        if self._found.state == "running" and self._record.spec.typed:
            self._end_shell()
        elif self._found.state == "running" and self._record.result.ending is None:
            requests.stop(self._run, self._record)
        self._deadline = time.monotonic() + self._record.spec.grace + _WINDING_UP_S

    def await_end(self, progress: ShowStatus | None) -> None:
        run, record = self._run, self._record
        if self._found.state == "ended" and record.result.ended_at is None:
            cleanup.reap(run, record)  # Lost with nothing left, it still needs closing.
        if self._found.state != "running":
            return
        poller = polling.RunPoller(run, record)
        while not poller.has_ended() or (self._front and polling.front(record)):
            if self._front:  # Again and again: one that came as its try was ending went unheard.
                system.request_stop(self._front)
            if time.monotonic() > self._deadline:
                left = [describe(member) for member in run.members(record)[:NAMED]]
                self._found.update(survivors=left, next=f"pulse why {run.id}")
                self._found.reason = "its supervisor has not answered"
                return
            if progress:
                progress(f"waiting for {run.id} to end")
            time.sleep(0.01)
        self._note(self._end_the_rest(poller.record))

    def confirmed(self) -> Stop:
        found = self._found
        if found.state == "stopped":
            checks = wait_for([PortFree(each) for each in self._addresses], _RELEASE_S).checks
            held = {a for a, seen in zip(self._addresses, checks, strict=True) if not seen["holds"]}
            holders = (ownership.holder(each, self._run.workspace) for each in sorted(held))
            found.holders = list({holder["port"]: holder for holder in holders}.values())
            found.freed_ports = sorted({a.port for a in self._addresses} - {a.port for a in held})
            found.ok = not (found.holders or found.survivors)
        return found

    def _end_shell(self) -> None:
        """`pulse-shell` would pass a signal to the shell alone, as if it were the shell."""
        shutdown = Shutdown(lambda: self._run.members(self._record))
        shutdown.end("TERM", self._record.spec.grace)
        self._found.reaped_count = shutdown.count

    def _end_the_rest(self, record: Record) -> Result:
        """What no supervisor will end, because it was lost or spared, is ended from here."""
        if record.result.ending == "lost" or self._run.members(record):
            return cleanup.reap(self._run, record)
        return record.result

    def _note(self, result: Result) -> None:
        count = self._found.reaped_count + result.reaped_count
        self._found.update(state="stopped", reaped_count=count, survivors=result.survivors)

    def _refuse(self, reason: str, next_step: str) -> None:
        self._found.update(state="refused", reason=reason, next=next_step)
