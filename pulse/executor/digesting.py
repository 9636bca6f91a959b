"""Puts what a failed run's log says into its result: the digest, the failures, the next step."""

import io
import os
import re
from typing import TYPE_CHECKING, Any

from pulse.base.threads import BackgroundCall
from pulse.executor.log import Log
from pulse.runs import excerpt
from pulse.runs.result import Result, hung_tests, title_of
from pulse.runs.spec import Spec
from pulse_io.text import one_line

if TYPE_CHECKING:
    from budget import Digest

_DIGEST_S, _LONGEST_DIGEST_S = 1.2, 1.8
#: Where no limit is being kept. Under `make -j`, merely loading the digest can take seconds.
_UNHURRIED_DIGEST_S = 10.0
_TROUBLE = rf"(?i)\berr|{excerpt.TROUBLE_WORDS}"
_ENTERED = rb"(?:make(?:\[\d+\])?|ninja): Entering directory [`'](.+)'"


def add_digest(result: Result, spec: Spec, log: Log, *, shown: bool) -> None:
    def digest() -> "Digest":
        import budget

        source = log.path if log.path and log.whole else io.BytesIO(log.remembered())
        return budget.digest(source, lines=20, within=_DIGEST_S)

    longest = _UNHURRIED_DIGEST_S if result.ending == "exited" else _LONGEST_DIGEST_S
    found = BackgroundCall(digest).value(longest)
    if found:
        _add_failures(result, found, log.recent())
    if not shown:
        return
    lines = found.lines if found else []
    # A hang is explained by its diagnosis. Its log adds to that only if it reports trouble.
    if not result.diagnosis or any(re.search(_TROUBLE, line.text) for line in lines):
        result.digest = [line._asdict() for line in lines]
    if not (found and found.complete):
        result.notes.append("there was time to search only part of the log for the cause")
        result.next = result.next or (log.path and f"pulse budget digest {result.run}")
    elif result.digest and log.whole and not result.next:
        first = (found.best or found.lines[0]).number
        around = f"pulse budget slice {result.run} --range {max(first - 10, 1)}:{first + 30}"
        result.next = _rerun(result, spec) or around


def _add_failures(result: Result, found: "Digest", recent: bytes) -> None:
    entered = [os.fsdecode(folder) for folder in reversed(re.findall(_ENTERED, recent))]
    failures = [_placed(each._asdict(), result.cwd, entered) for each in found.failures]
    if result.diagnosis:
        # Only the tests that had failed by then. The rest is what being ended made it print.
        hung = hung_tests(result.diagnosis)
        tests = (each for each in failures if title_of(each) and each["line"])
        result.failures = [each for each in tests if not any(t in each["name"] for t in hung)]
    elif found.best:
        result.failures, said = failures, found.best.text
        # A compiler's line has the place as well as the message, and is kept whole.
        if found.failures and not ((file := found.failures[0].file) and file in said):
            said = found.failures[0].message
        result.error_line = one_line(said, 300)


def _placed(failure: dict[str, Any], cwd: str, entered: list[str]) -> dict[str, Any]:
    """With its file named from the command's folder, and not from one that make has `entered`."""
    file, top = failure["file"], os.path.join(cwd, "")
    if file and entered:
        paths = (os.path.normpath(os.path.join(cwd, folder, file)) for folder in ("", *entered))
        path = next(filter(os.path.isfile, paths), file)
        name = failure["name"] if title_of(failure) else failure["name"].replace(file, path)
        failure = failure | {"file": path, "name": name}
    return failure | {
        key: failure[key].removeprefix(top) for key in ("name", "file") if failure[key]
    }


def _rerun(result: Result, spec: Spec) -> str | None:
    """The command for the only test that failed. Under a step's name, it would finish the step."""
    if len(result.failures) != 1 or spec.step or spec.verb != ("run",):
        return None
    from pulse.diagnose import runners

    words = runners.rerun(spec.command, result.failures[0]["name"])
    return spec.again(command=words) if words and words != spec.command else None
