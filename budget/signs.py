"""What a line of a log says about a failure."""

import re

WEAK = 2.0
_SIGNS = [
    (
        10.0,
        re.compile(
            r"(?:\berror(?:\[\w+\]| \w+\d)?|Error|Exception|fatal|panic): |^\s*(?:--- )?FAIL"
        ),
    ),
    (3.0, re.compile(r"(?i)\b(?:error|failed|not found|cannot)\b")),
]


def weigh(text: str) -> float:
    return next((weight for weight, pattern in _SIGNS if pattern.search(text)), 0.0)
