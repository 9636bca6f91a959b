"""What to do about a worker that the ladder suspects, or that has ended. A pure function."""

from typing import Literal, NamedTuple

from pulse.base import units
from pulse.fleet.workers import screen
from pulse.fleet.workers.input_safety import InputState
from pulse.fleet.workers.leftovers import UnsavedWork

#: `alert` leaves it to the ladder. The others take the place of its alert.
Action = Literal["alert", "wait", "nudge", "escalate", "propose"]


class NudgeSchedule(NamedTuple):
    #: Before each nudge: the first counts from the suspicion, and each other from the one before.
    delays: tuple[float, ...] = (600.0, 900.0, 1200.0)
    #: A worker younger than this is left alone.
    grace: float = 300.0


class Situation(NamedTuple):
    #: When the threshold was reached, and how long it is.
    suspected: float
    threshold: float
    keyboard: InputState
    age: float
    #: Only for a worker that has finished.
    leftovers: UnsavedWork | None = None


class NudgeHistory(NamedTuple):
    #: The last movement, since which `sent` and `raised` count.
    moved: float = 0.0
    sent: tuple[float, ...] = ()
    #: Nudges to save its work. A reply that saves nothing does not start these again.
    to_save: tuple[float, ...] = ()
    #: `escalate` or `propose`, once that has been done.
    raised: str = ""
    #: The nudges since it last kept going for a whole threshold.
    unheeded: tuple[float, ...] = ()

    def since(self, moved: float, threshold: float) -> "NudgeHistory":
        if moved == self.moved:
            return self
        only_replied = self.unheeded and moved - self.unheeded[-1] < threshold
        return NudgeHistory(
            moved, to_save=self.to_save, unheeded=self.unheeded if only_replied else ()
        )

    def with_nudge(self, situation: Situation, now: float) -> "NudgeHistory":
        if situation.leftovers:
            return self._replace(to_save=(*self.to_save, now))
        return self._replace(sent=(*self.sent, now), unheeded=(*self.unheeded, now))


class NudgeStep(NamedTuple):
    action: Action
    reason: str = ""
    #: For `nudge`.
    tone: str = ""
    message: str = ""
    #: For `wait`.
    due: float | None = None


def plan(
    situation: Situation, memory: NudgeHistory, schedule: NudgeSchedule | None, now: float
) -> NudgeStep:
    """With no `schedule`, nothing is to be typed."""
    keyboard, leftovers = situation.keyboard, situation.leftovers
    if leftovers and leftovers.clean:
        return NudgeStep("propose", "nothing is uncommitted or unpushed")
    if memory.raised == "escalate":
        return NudgeStep("escalate", "it has been escalated")
    if leftovers and not (schedule and leftovers.known):
        return NudgeStep("escalate", leftovers.words)
    if schedule is None:
        return NudgeStep("alert")
    if keyboard.state == "working":
        return NudgeStep("alert", f"no nudge, as {keyboard.reason}")
    lead = f"{leftovers.words}; " if leftovers else ""
    if keyboard.state != "ready":
        return NudgeStep("escalate", f"{lead}no nudge, as {keyboard.reason}")
    step = _by_the_clock(situation, memory, schedule, now)
    return step._replace(reason=lead + step.reason)


def _by_the_clock(
    situation: Situation, memory: NudgeHistory, schedule: NudgeSchedule, now: float
) -> NudgeStep:
    sent = memory.to_save if situation.leftovers else memory.sent
    if (count := len(sent)) >= len(schedule.delays):
        if now < (due := sent[-1] + situation.threshold):
            return NudgeStep("wait", f"it is escalated at {units.utc(due)}", due=due)
        return NudgeStep("escalate", f"{units.show_count(count, 'nudge')} did not help")
    # An agent has new words for every nudge, and would otherwise be nudged for ever.
    if not (sent or situation.leftovers) and len(memory.unheeded) >= len(screen.TONES):
        return NudgeStep("escalate", "it replies to nudges, and each time soon stops again")
    # However few there are, the last one says that it is the last.
    index = -1 if count and count + 1 == len(schedule.delays) else count
    tone = screen.TONES[index]
    due = max((situation.suspected, *sent)) + schedule.delays[count]
    if now < (due := max(due, now + schedule.grace - situation.age)):
        return NudgeStep("wait", f"a {tone} nudge is due at {units.utc(due)}", due=due)
    message = (screen.TO_FINISHED if situation.leftovers else screen.TO_STALLED)[index]
    return NudgeStep("nudge", f"a {tone} nudge was typed", tone, message)
