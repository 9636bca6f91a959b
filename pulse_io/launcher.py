"""Where every pulse process begins: the console script, `python -m pulse`, and pulse's own.

It lies outside `pulse`, and imports nothing until the path is in order, since a project may have
a pulse.py, a guard/ or a signal.py of its own.
"""

import gc
import os
import sys


def main() -> None:
    home = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    library = os.path.dirname(os.__file__)
    _put_path_in_order(home, library)
    from pulse_io import bytecode

    bytecode.install(home, library)
    module = "pulse.cli.main"
    if sys.argv[1:2] == ["--pulse-role"]:
        module = f"pulse.{sys.argv[2]}"
        del sys.argv[1:3]
    # Loading makes many objects and no garbage. Looking for some would take a tenth of the time.
    gc.set_threshold(30_000)
    __import__(module)
    sys.modules[module].main()


def shell() -> None:
    """The `pulse-shell` console script."""
    sys.argv[1:1] = ["--pulse-role", "cli.shell"]
    main()


def _put_path_in_order(home: str, library: str) -> None:
    """The standard library, then this installation, then other packages, and PYTHONPATH last."""
    # Kept, because `pip install --target` and Nix supply our dependencies that way.
    given = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    try:  # noqa: SIM105 (contextlib could be the project's)
        given = [os.path.abspath(each) for each in given]
    except OSError:  # The current folder is gone, and whatever was relative to it.
        pass
    # First comes the script's folder or, under `-m`, the current one.
    entries = [each for each in sys.path[0 if sys.flags.safe_path else 1 :] if each != home]

    def rank(entry: str) -> int:
        if entry.startswith(library) and "-packages" not in entry:
            return 0
        return 1 if entry == home else 3 if entry in given else 2

    sys.path[:] = sorted([home, *entries], key=rank)


if __name__ == "__main__":
    main()
