"""Where pulse keeps things. There is no daemon: this folder is the interface."""

import os
import re
from contextlib import suppress

from pulse_io.files import hand_over, read_text, refuse_link, replace_file
from pulse_io.hints import NamedTuple

#: The name of our folders among the user's own. Not `pulse`: that one is PulseAudio's.
APPLICATION = "pulse-runtime-guard"


class Workspace(NamedTuple):
    work: str
    #: The top of the enclosing git work tree, if there is one.
    git_root: str | None = None
    #: The user named this folder, so it may be a link. One that a clone brought may not.
    chosen: bool = False

    @classmethod
    def find(cls, cwd: str | None = None) -> "Workspace":
        here = os.path.abspath(cwd or os.getcwd())
        git_root = _git_root(here)
        if chosen := os.environ.get("PULSE_WORK_DIR"):
            return cls(os.path.abspath(chosen), git_root, chosen=True)
        return cls(work_folder(git_root or here), git_root)

    @classmethod
    def of_own_run(cls) -> "Workspace":
        """That of the run which this process is part of. Outside a run, as `find`."""
        # The job may have changed folder, so its own file shows the way to its workspace.
        work, found, _ = os.environ.get("PULSE_PAUSE", "").rpartition(f"{os.sep}.pulse{os.sep}")
        return cls(work, chosen=True) if found else cls.find()

    @property
    def root(self) -> str:
        """The folder that holds `work/` and `pulse.toml`."""
        return os.path.dirname(self.work)

    @property
    def state_file(self) -> str:
        return os.path.join(self.work, "STATE.md")

    def above(self) -> str | None:
        """Outside git every folder has runs of its own. The nearest one above that has any."""
        folder = self.root
        while not (self.git_root or self.chosen) and folder != os.path.dirname(folder):
            folder = os.path.dirname(folder)
            if any(
                os.path.isdir(os.path.join(folder, name, ".pulse")) for name in ("work", ".work")
            ):
                return folder
        return None

    def log(self, name: str) -> str:
        return os.sep.join((self.work, "logs", f"{name}.log"))

    def private(self, *parts: str) -> str:
        """A path under `work/.pulse`. Nothing is created; see `make`."""
        # Not `os.path.join`, which was a tenth of the time that `ps` takes for a run.
        return os.sep.join((self.work, ".pulse", *parts))

    def make(self, *parts: str) -> str:
        """Create `work/` or a folder in it, such as `make(".pulse", "runs")`, ready for writing.

        Raises OSError if it cannot be made, or if a step on the way is a link.
        """
        if not self.chosen:
            refuse_link(self.work)
        if not os.path.isdir(self.work):
            os.makedirs(self.work, exist_ok=True)
            hand_over(self.work, like=self.root)
        path = self.work
        for part in parts:
            parent, path = path, os.path.join(path, part)
            refuse_link(path)
            with suppress(FileExistsError):
                os.mkdir(path, 0o700)
                hand_over(path, like=parent)
            if parent == self.work and not os.path.lexists(os.path.join(path, ".gitignore")):
                replace_file(os.path.join(path, ".gitignore"), b"*\n", durable=False)
        return path


def work_folder(root: str) -> str:
    """`work`, unless making it would break the project. Then `.work`, which tools pass over."""
    usual, hidden = os.path.join(root, "work"), os.path.join(root, ".work")
    if os.path.exists(os.path.join(usual, ".pulse")):
        return usual
    if os.path.exists(os.path.join(hidden, ".pulse")):
        return hidden
    if os.path.lexists(usual):
        return usual
    return hidden if _setuptools_would_package_it(root) or _is_a_make_target(root) else usual


def _setuptools_would_package_it(root: str) -> bool:
    """With no packages listed and no `src`, setuptools takes every folder for a package."""
    project, setup = _text(root, "pyproject.toml"), _text(root, "setup.cfg", "setup.py")
    if not (project or setup):
        return False
    backend = re.search(r"""(?m)^build-backend\s*=\s*["'](\w+)""", project)
    builds = setup or re.search(r"(?m)^\[project\]", project)
    if not builds or (backend and backend[1] != "setuptools"):
        return False
    listed = re.search(
        r"(?m)\b(packages|py[-_]modules|package[-_]dir)\s*=|^\[tool\.setuptools\.package(s|-dir)",
        project + setup,
    )
    return not listed and not os.path.isdir(os.path.join(root, "src"))


def _is_a_make_target(root: str) -> bool:
    rules = _text(root, "GNUmakefile", "Makefile", "makefile")
    return bool(rules and re.search(r"(?m)^(?:[\w./-]+ +)*work(?: +[\w./-]+)* *:(?!=)", rules))


def _text(root: str, *names: str) -> str:
    found = []
    for name in names:
        with suppress(OSError):
            found.append(read_text(os.path.join(root, name), limit=1 << 20))
    return "\n".join(found)


def _git_root(folder: str) -> str | None:
    # Asking git itself would double our start-up.
    while not _is_repository(os.path.join(folder, ".git")):
        folder, child = os.path.split(folder)
        if not child:
            return None
    return folder


def _is_repository(git: str) -> bool:
    """A worktree's `.git` is a file. Agents' sandboxes leave empty ones of both kinds."""
    return os.path.getsize(git) > 0 if os.path.isfile(git) else os.path.lexists(f"{git}/HEAD")


def is_id(text: str) -> bool:
    """Ids become paths, and the files that they are read from may have come with a clone."""
    return text.isascii() and text.replace("-", "").replace("_", "").isalnum()


def shown(path: str) -> str:
    """A path as short as it can be while it still works from the current folder."""
    try:
        relative = os.path.relpath(path)
    except (OSError, ValueError):  # The current folder is gone, or on another drive.
        return path
    return relative if len(relative) < len(path) else path
