"""`python -m pulse`."""

import os
import sys

if __name__ == "__main__":
    # `-m` puts the current folder first on the path, where a project's own json.py or guard/
    # would shadow ours. Last place still finds pulse when that folder is its checkout.
    if not sys.flags.safe_path and os.path.abspath(sys.path[0]) == os.getcwd():
        sys.path.append(sys.path.pop(0))

    from pulse.cli.main import main

    main()
