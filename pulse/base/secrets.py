"""Take tokens and passwords out of text that is about to leave the machine."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from pulse_io.text import HIDDEN, one_line, plain, start_of

URL_PARAMETER = r"(?i)([?&;#][\w.-]{0,40}(?:pass|pwd|token|secret|key|sig|auth)[\w.-]{0,40}=)"
_NAME = r"pass(?:word|wd|phrase)|pwd|token|secret|credentials?|(?:api|access|private)[_-]?key"
_VALUE = r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s"'&]+)"""
#: What each pattern's group matches is kept, and the rest is hidden.
_CERTAIN = (
    r"(?i)(://[^\s/:@]{0,200}:)[^\s/]{1,500}(?=@)",
    r"(hooks\.slack\.com/|/api/webhooks/|hc-ping\.com/|/ping/(?=[\w-]{22}))\S+",
    r"""((?<!\S)--(?:ping|webhook|notify)[ =]['"]?\w+://)[^\s'"]+""",
    r"()\b(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|sk-|[sr]k_live_|hf_|npm_|pypi-)[\w-]{16,}",
    r"()\b(?:A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}|eyJ[\w-]{8,}\.[\w.-]{8,})",
    r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)(?:[\s\w+/=]|\\n)+",
)
_LIKELY = (
    r"(?i)(://)[^\s/:@]{1,500}(?=@)",
    r"(?i)(\b(?:bearer|authorization\W{1,4}(?:basic|token)) )[\w.~+/=-]{6,}",
    rf"""(?i)((?:{_NAME})(?:[_-]\w{{1,20}})?\\?["']?(?: ?= ?|: ?)){_VALUE}""",
    rf"(?i)((?:[_?&](?:key|pass|sig|signature|auth))=){_VALUE}",
    rf"(?i)((?<!\S)--?[\w-]{{0,30}}(?:{_NAME}) ){_VALUE}",
    rf"((?<!\S)-(?:(?:\w{{0,4}}store|key)pass |pass(?:in|out)? (?=pass:))){_VALUE}",
    rf"(?i)(_(?:auth_?token|secret_access_key) ){_VALUE}",
    rf"(\b(?:login [^;&|\n]{{0,200}}?(?<= )-p|redis-cli [^;&|\n]{{0,200}}?(?<= )-a) ){_VALUE}",
    rf"((?<!\S)(?:-u|--user) [^\s:]{{1,100}}:|\bsshpass -p ?|\bmysql\w* .{{0,200}}?-p){_VALUE}",
)
_SHORTEST_SECRET = 6


def masked(value: Any, known: Iterable[str] = (), *, guess: bool = True) -> Any:
    """A JSON value without what looks like a secret, is `known` to be one, or is set as one.

    Mask text before cutting it short. For a person's own words, in which `token: refresh it`
    holds no secret, turn `guess` off.
    """
    secret_name = re.compile(rf"(?i)(?:{_NAME}|_key|_pass|_pat)$")
    from_environment = (text for name, text in os.environ.items() if secret_name.search(name))
    folders = (os.environ.get("PWD"), os.environ.get("OLDPWD"))
    lines = {line.strip() for text in (*known, *from_environment) for line in text.splitlines()}
    secrets = [line for line in lines if len(line) >= _SHORTEST_SECRET and line not in folders]
    return _walk(value, secrets, _CERTAIN + _LIKELY if guess else _CERTAIN)


def masked_words(words: Sequence[str]) -> list[str]:
    """A command's words. Mask them before quoting, which would spell a secret another way."""
    each: list[str] = masked(words)
    # Then together, for `--token X`. A secret ends with its word, not at a space or quote in it.
    unbroken = [re.sub(r"""[\s'"&]""", "_", word) for word in each]
    together = masked(" ".join(unbroken)).split(" ")
    return [
        word if after == before else after
        for word, before, after in zip(each, unbroken, together, strict=False)
    ]


def shared_line(text: str, width: int = 200) -> str:
    """`text` as one line of at most `width` characters that others may read."""
    return one_line(masked(start_of(plain(text), width + 4000)), width)


def without(text: str, secrets: Iterable[str]) -> str:
    """Hide exactly these, however short they are."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return text


def _walk(value: Any, secrets: list[str], patterns: tuple[str, ...]) -> Any:
    if isinstance(value, dict):
        return {key: _walk(each, secrets, patterns) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_walk(each, secrets, patterns) for each in value]
    if isinstance(value, str):
        value = without(value, [*secrets, *_cut_short(value, secrets)])
        for pattern in patterns:
            value = re.sub(pattern, rf"\1{HIDDEN}", value)
    return value


def _cut_short(text: str, secrets: list[str]) -> Iterator[str]:
    """The pieces of secrets that a process which did not know them left around a `...`."""
    for before, after in pairwise(text.split("...")):
        for secret in secrets:
            at = before.rfind(secret[:_SHORTEST_SECRET])
            if at >= 0 and secret.startswith(start := before[at:].rstrip()):
                yield start
            at = secret.find(after[:_SHORTEST_SECRET]) if after[_SHORTEST_SECRET - 1 :] else -1
            if at > 0:  # It may have been cut short a second time.
                yield os.path.commonprefix([secret[at:], after])  # noqa: RUF071
