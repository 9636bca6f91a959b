"""Adds the tests that hung to pytest's own JUnit file, which leaves them out and says "0 errors".

pulse's plugin does that from within, but it is not there if pulse was installed by itself.
"""

import os
import re
from xml.etree import ElementTree

from pulse.base import units
from pulse.runs.result import Result, hung_tests

_NAMED = r"(?:--junit-?xml[= ]|generated xml file: )['\"]?([^\s'\"]+)"
_LARGEST = 16 << 20


def complete(result: Result) -> None:
    """Raises OSError, or a ParseError for a file that pytest did not live to finish."""
    tests = [name for name in hung_tests(result.diagnosis) if ".py::" in name]
    ended = (each["command"] for each in result.reaped)
    texts = (*result.command, *ended, *result.tail, os.environ.get("PYTEST_ADDOPTS", ""))
    named = re.findall(_NAMED, " ".join(texts))
    began = units.epoch(result.started_at or units.utc())
    for path in {os.path.join(result.cwd, name) for name in named} if tests else ():
        is_this_runs = os.path.isfile(path) and os.path.getmtime(path) >= began
        if is_this_runs and os.path.getsize(path) <= _LARGEST:
            _add_errors(path, tests)


def _add_errors(path: str, tests: list[str]) -> None:
    report = ElementTree.parse(path)
    if (suite := next(report.iter("testsuite"), None)) is None:
        return
    reported = {(case.get("classname"), case.get("name")) for case in suite}
    for group, name in sorted({*map(_as_reported, tests)} - reported):
        # pytest has begun a case for it, and has given that no name.
        case = next((each for each in suite.iter("testcase") if not each.get("name")), None)
        case = ElementTree.SubElement(suite, "testcase") if case is None else case
        case.attrib.update(classname=group, name=name)
        words = "still running when the tests were ended"
        ElementTree.SubElement(case, "error", message=words).text = words
        for count in ("tests", "errors"):
            suite.set(count, str(int(suite.get(count, "0")) + 1))
        report.write(path, "utf-8", xml_declaration=True)


def _as_reported(test: str) -> tuple[str, str]:
    """The `classname` and `name` that pytest gives `a/test_b.py::TestC::test_d[e] (setup)`."""
    path, bracket, case = re.sub(r" \((setup|teardown)\)$", "", test).partition("[")
    file, *classes, name = path.split("::")
    return ".".join([file.removesuffix(".py").replace("/", "."), *classes]), name + bracket + case
