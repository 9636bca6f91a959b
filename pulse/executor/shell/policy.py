"""What `pulse-shell` does about a tree that stands still. Doubt counts for the job."""

from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Sequence

    from pulse.diagnose.answers import Answer
    from pulse.diagnose.stuck import Standstill

DEAD_S = 10.0
#: `stuck` for an agent that has not set it. The cause then arrives well inside any host's limit.
AGENT_STUCK_S = 12.0
_SOON_S = 5.0


class Audience(NamedTuple):
    agent: bool
    #: A person, or another program, may yet give the input that is being waited for.
    can_answer: bool
    has_been_told: bool


def decide(still: "Standstill", stuck: float, audience: Audience) -> Literal["speak", "end"] | None:
    """`stuck` is the setting, or 0."""
    # A person knows a server when they start one. An agent may be waiting for it to return.
    if (still.asking_s and audience.can_answer) or (still.serving_s and not audience.agent):
        return None
    if stuck and still.stuck_s and not still.serving_s:
        if still.stuck_s >= stuck:
            return "end"
        if stuck - still.stuck_s <= _SOON_S:  # Its ending will say the same.
            return None
    return "speak" if still.dead_s >= DEAD_S and not audience.has_been_told else None


def never_ends(answers: "Sequence[Answer]") -> bool:
    """Whether a timer repeats, and nothing is under way that might come to clear it."""
    leftovers = [leftover for answer in answers for leftover in answer.leftovers]
    pending = (each.kind in ("timer", "request") and not each.repeats for each in leftovers)
    return any(each.repeats for each in leftovers) and not any(pending)
