"""A run as a JUnit file, which CI services show as tests."""

import os
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from pulse.base.secrets import masked
from pulse.runs import summary
from pulse.runs.result import Result, hung_tests, place_of
from pulse_io.text import plain


def write(path: str, result: Result) -> None:
    """Raises OSError."""
    result = Result(masked(result))
    cases = list(_cases(result))
    tags = [outcome.tag for case in cases for outcome in case]
    counts = {"failures": "failure", "errors": "error", "skipped": "skipped"}
    figures = {name: str(tags.count(tag)) for name, tag in counts.items()}
    figures |= {"tests": str(len(cases)), "time": f"{result.duration_s:.3f}"}
    suites = Element("testsuites", figures)
    SubElement(suites, "testsuite", figures, name=_legal(summary.subject(result))).extend(cases)
    indent(suites)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    ElementTree(suites).write(path, "utf-8", xml_declaration=True)


def _cases(result: Result) -> Iterator[Element]:
    """One for each failure and each test that hung. Failing those, one for the run."""
    words = summary.summarize(result, with_tail=True)
    story = "\n".join([words.headline, *words.details, "", *words.tail])
    exited = result.ending == "exited"
    for order, failure in enumerate(result.failures if exited or result.diagnosis else ()):
        case = _case(result, None if failure["name"] == "error" else failure["name"])
        for key in filter(failure.get, ("file", "line")):
            case.set(key, _legal(str(failure[key])))
        told = [failure["message"] + summary.repeats(failure), place_of(failure)]
        text = "\n".join([*told, "", story] if exited and not order else told)
        yield _with(case, "failure", failure["message"], text)
    if exited and result.failures:
        return
    for name in hung_tests(result.diagnosis) or [""]:
        case = _case(result, name)
        case.set("time", f"{result.duration_s:.3f}")
        if result.ending == "skipped":
            yield _with(case, "skipped", result.reason)
        elif result.flaky:
            yield _with(case, "flakyFailure", summary.flakiness(result))
        elif result.ok:
            yield case
        else:
            yield _with(case, "failure" if exited else "error", result.cause, story)


def _case(result: Result, name: str | None) -> Element:
    subject = summary.subject(result)
    return Element("testcase", classname=_legal(subject), name=_legal(name or subject))


def _with(case: Element, tag: str, message: str, text: str = "") -> Element:
    SubElement(case, tag, message=_legal(message)).text = _legal(text)
    return case


def _legal(text: str) -> str:
    """XML has no way to spell these two, nor the control characters that `plain` removes."""
    return re.sub("[\ufffe\uffff]", "\ufffd", plain(text))
