"""STATE.md: a goal, what is done, what comes next, what blocks it, and the paths that matter.

    with checkpoint.edit("work/STATE.md", lock="work/.pulse/state.lock") as state:
        proof = checkpoint.file_evidence("dist/app", root=".")
        state.put("done", checkpoint.Item("Build the app", evidence=(proof,)))

Importing this and reading a file is cheap. Locks, hashes, sockets and git load when first used.
"""

from checkpoint.evidence import Finding, commit_evidence, file_evidence, verify
from checkpoint.items import Evidence, Item, Key
from checkpoint.outline import Section
from checkpoint.state import State
from checkpoint.store import edit, read

__all__ = [
    "Evidence",
    "Finding",
    "Item",
    "Key",
    "Section",
    "State",
    "commit_evidence",
    "edit",
    "file_evidence",
    "read",
    "verify",
]
