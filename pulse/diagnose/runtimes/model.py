"""What pulse may know about a runtime."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pulse.diagnose.context import RunContext
from pulse.diagnose.tree import SampleTree
from pulse.platform.evidence.model import ProcessSample


class Runtime(NamedTuple):
    matches: Callable[[ProcessSample], bool]
    #: The test that this process is running.
    test: Callable[[ProcessSample, SampleTree, RunContext], str | None] = lambda *_: None
    #: Given a pid and the seconds allowed. None if the tool that reads it is not installed.
    stack: Callable[[int, float], list[str] | None] | None = None
    #: The signal on which this command line cleans up, if TERM would not let it.
    stop_signal: Callable[[Sequence[str]], str | None] = lambda _: None
    #: What to do when the test could not be named.
    unnamed_advice: str = ""
