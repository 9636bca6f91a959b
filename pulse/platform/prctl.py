"""Linux's prctl. `ctypes` takes four times as long to load as the part of it that is used here."""

import sys

SET_PARENT_DEATH_SIGNAL, SET_CHILD_SUBREAPER = 1, 36


def call(option: int, value: int) -> bool:
    """Whether it was done."""
    if sys.platform != "linux":
        return False
    try:
        native = __import__("_ctypes")
        function = native.dlsym(native.dlopen(None), "prctl")
    except (ImportError, OSError):
        return False
    return bool(native.call_function(function, (option, int(value), 0, 0, 0)) == 0)
