"""Where every pulse process begins: the console script, `python -m pulse`, and pulse's own."""

import os
import sys

_ROLE = "--pulse-role"


def main() -> None:
    _demote_current_folder()
    module = "pulse.cli.main"
    if sys.argv[1:2] == [_ROLE]:
        module = f"pulse.{sys.argv[2]}"
        del sys.argv[1:3]
    __import__(module)
    sys.modules[module].main()


def _demote_current_folder() -> None:
    # `-m` and PYTHONPATH=. put it first on the path, where a project's own json.py or guard/
    # would shadow ours. Last place still finds pulse when that folder is its checkout.
    try:
        here = os.getcwd()
    except OSError:
        return
    sys.path.sort(key=lambda entry: os.path.abspath(entry) == here)


if __name__ == "__main__":
    # Run by its path, pulse is found as it was by the process that started this one.
    sys.path.append(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    main()
