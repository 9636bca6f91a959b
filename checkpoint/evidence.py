"""Gather evidence for a done item, and check later that it still holds."""

import os
import re
import stat
from collections.abc import Iterable
from typing import Literal, NamedTuple

from checkpoint.items import Evidence, Item
from pulse_io import git
from pulse_io.files import StrPath, open_regular

HASH_LIMIT = 2 * 1024**3

Status = Literal["holds", "broken", "unverifiable"]
_Outcome = tuple[Status, str]


class Finding(NamedTuple):
    item: Item
    #: None for an item that carries no evidence, and so is unverifiable.
    evidence: Evidence | None
    status: Status
    reason: str


def file_evidence(path: StrPath, *, root: StrPath) -> Evidence:
    """A file or folder as it is now, named relative to `root`. Raises OSError if it is missing."""
    found = os.stat(path)
    hashed = stat.S_ISREG(found.st_mode) and found.st_size <= HASH_LIMIT
    return Evidence("file", relative(path, root), _sha256(path)[:16] if hashed else None)


def commit_evidence(revision: str, *, repository: StrPath) -> Evidence:
    """The commit that `revision` names now. Raises ValueError if it names none."""
    try:
        commit = _resolve(revision, os.fspath(repository))
    except git.GitFailed as error:
        raise ValueError(str(error)) from None
    if not commit:
        raise ValueError(f"{revision!r} is not a commit; see `git log --oneline`")
    return Evidence("commit", commit[:12])


def relative(path: StrPath, root: StrPath) -> str:
    """A path as STATE.md spells it: from `root` if it lies inside, so that the project can move."""
    whole = os.path.abspath(path)
    inside = os.path.join(os.path.abspath(root), "")
    if os.path.join(whole, "").startswith(inside):
        return whole[len(inside) :].replace(os.sep, "/") or "."
    return whole


def verify(
    done: Iterable[Item], *, root: StrPath, repository: StrPath | None = None
) -> list[Finding]:
    """One finding for each piece of evidence, and one for each item that has none."""
    outcomes: dict[Evidence, _Outcome] = {}
    findings = []
    for item in done:
        if not item.evidence:
            findings.append(Finding(item, None, "unverifiable", "no evidence was recorded"))
        for evidence in item.evidence:
            if evidence not in outcomes:
                outcomes[evidence] = _check(evidence, root, repository or root)
            findings.append(Finding(item, evidence, *outcomes[evidence]))
    return findings


def _check(evidence: Evidence, root: StrPath, repository: StrPath) -> _Outcome:
    try:
        if evidence.kind == "file":
            return _check_file(os.path.join(root, evidence.value), evidence.sha256)
        if evidence.kind == "commit":
            return _check_commit(evidence.value, os.fspath(repository))
        return _check_port(evidence.value)
    except (FileNotFoundError, NotADirectoryError):
        return "broken", "is missing"
    except OSError as error:
        return "unverifiable", error.strerror or str(error)
    except (git.GitFailed, ValueError) as error:
        return "unverifiable", str(error)


def _check_file(path: str, sha256: str | None) -> _Outcome:
    # Merely looking at `\\host\share` makes Windows log in to that host.
    if os.name == "nt" and path.replace("/", "\\").startswith("\\\\"):
        return "unverifiable", "is on a network share"
    found = os.stat(path)
    if stat.S_ISDIR(found.st_mode) and not sha256:
        with os.scandir(path) as entries:
            return ("holds", "exists") if any(entries) else ("broken", "is an empty folder")
    if not stat.S_ISREG(found.st_mode):
        return ("broken", "is no longer a file") if sha256 else ("holds", "exists")
    if not sha256:
        return ("holds", "exists") if found.st_size else ("broken", "is empty")
    if found.st_size > HASH_LIMIT:
        return "unverifiable", "is too large to compare"
    if _sha256(path).startswith(sha256):
        return "holds", "is unchanged"
    return "broken", "has changed" if found.st_size else "is empty"


def _sha256(path: StrPath) -> str:
    import hashlib

    digest = hashlib.sha256()
    with open(open_regular(path), "rb") as file:
        # No further than its size: a log may be growing, and some files in /proc never end.
        left = os.fstat(file.fileno()).st_size
        while left and (chunk := file.read(min(left, 1 << 20))):
            digest.update(chunk)
            left -= len(chunk)
    return digest.hexdigest()


def _check_commit(revision: str, repository: str) -> _Outcome:
    commit = _resolve(revision, repository)
    if not commit:
        if git.ask(repository, "rev-parse", "--is-shallow-repository").strip() == "true":
            return "unverifiable", "is not in this shallow clone"
        return "broken", "is not in the repository"
    if not git.ask(repository, "rev-list", "-1", "--ignore-missing", commit, "--not", "HEAD"):
        return "holds", "is in the current history"
    # An amended or reset commit lingers as an object for weeks, so existing proves nothing.
    refs = ("refs/heads", "refs/remotes", "refs/tags")
    query = ("for-each-ref", "--count=1", "--format=%(refname:short)", "--contains", commit, *refs)
    if holder := git.ask(repository, *query).strip():
        return "holds", f"is on {holder}, which is not checked out"
    return "broken", "is on no branch any more"


def _resolve(revision: str, repository: str) -> str:
    if revision.startswith(("-", "^")):
        return ""
    return git.ask(repository, "rev-parse", "-q", "--verify", f"{revision}^{{commit}}").strip()


def _check_port(port: str) -> _Outcome:
    import socket

    if not re.fullmatch("[0-9]{1,5}", port) or not 0 < int(port) < 65536:
        return "unverifiable", "is not a port number"
    errors = []
    for host in ("127.0.0.1", "::1"):
        try:
            # Windows takes two seconds to report a refusal.
            socket.create_connection((host, int(port)), timeout=3).close()
        except OSError as error:
            errors.append(error)
        else:
            return "holds", "accepts connections"
    if isinstance(errors[0], ConnectionRefusedError):
        return "broken", "has no listener on this machine's loopback"
    raise errors[0]
