"""`pulse.progress`: how a job says that it is getting somewhere."""

import os

from pulse_io.files import append_line


def progress(report: str | int, total: int | None = None) -> bool:
    """Report a count, as in `progress(42, 100)`, or any line of a progress file.

    Returns whether it was written. Outside pulse it does nothing, and a file that cannot be
    written is no reason for the job to fail, so it never raises for either.
    """
    try:
        return write(str(report) if total is None else f"{report}/{total}")
    except OSError:
        return False


def write(text: str) -> bool:
    """Append `text` as one line. False outside pulse. Raises OSError."""
    path = os.environ.get("PULSE_PROGRESS")
    if not path or path == os.devnull:
        return False
    append_line(path, " ".join(text.split()))
    return True
