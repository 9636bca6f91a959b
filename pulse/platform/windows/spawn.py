"""Start a command that is in its job from its first instruction."""

import _winapi
import ctypes
import errno
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from ctypes.wintypes import HANDLE

from pulse.platform.model import Launch
from pulse.platform.windows import api, console, jobs, programs

assert sys.platform == "win32"

_UNICODE_ENVIRONMENT, _HAS_ATTRIBUTES = 0x400, 0x80000
_HANDLE_LIST, _JOB_LIST = 0x20002, 0x2000D
_NOT_A_PROGRAM = (191, 192, 193, 216)


def create(launch: Launch, stdio: tuple[int, int, int], job: jobs.JobObject) -> tuple[int, int]:
    """Return its pid and a handle to it, or raise the OSError that kept it from starting."""
    found = programs.invocation(launch.command, launch.cwd, launch.environment)
    environment = launch.environment
    if console.is_console(1):
        # Writing to our pipe, Python would die of a character that the console could have shown.
        environment = {"PYTHONIOENCODING": "utf-8"} | environment
    # A group of its own can be sent a break that spares us and our caller.
    flags = _winapi.CREATE_NEW_PROCESS_GROUP | _UNICODE_ENVIRONMENT | _HAS_ATTRIBUTES
    if not console.attached():
        flags |= _winapi.CREATE_NO_WINDOW  # It would open a window of its own.
    for handle in stdio:
        os.set_handle_inheritable(handle, True)
    started = api.Started()
    # Only these are inherited: a stray copy of our caller's pipe would keep it waiting.
    with _attributes({_HANDLE_LIST: list(set(stdio)), _JOB_LIST: [job.handle]}) as attributes:
        startup = api.StartupInfo(
            size=ctypes.sizeof(api.StartupInfo),
            flags=_winapi.STARTF_USESTDHANDLES,
            stdio=stdio,
            attributes=attributes,
        )
        line, block = ctypes.create_unicode_buffer(found.line), _block(environment)
        if not api.CreateProcess(
            found.program, line, None, None, True, flags, block, launch.cwd, startup, started
        ):
            raise _refusal(ctypes.get_last_error(), launch.command[0])
    api.CloseHandle(started.thread)
    return started.pid, started.process


@contextmanager
def _attributes(handles: Mapping[int, list[int]]) -> Iterator[int]:
    size = ctypes.c_size_t()
    api.InitializeAttributes(None, len(handles), 0, size)
    attributes = ctypes.create_string_buffer(size.value)
    api.checked(api.InitializeAttributes(attributes, len(handles), 0, size))
    # Windows keeps only their addresses, so these must live as long as the list does.
    arrays = {key: (HANDLE * len(values))(*values) for key, values in handles.items()}
    try:
        for key, array in arrays.items():
            length = ctypes.sizeof(array)
            api.checked(api.UpdateAttribute(attributes, 0, key, array, length, None, None))
        yield ctypes.addressof(attributes)
    finally:
        api.DeleteAttributes(attributes)


def _block(environment: Mapping[str, str]) -> bytes:
    entries = (f"{name}={environment[name]}\0" for name in sorted(environment, key=str.upper))
    return ("".join(entries) + "\0").encode("utf-16-le", "surrogatepass")


def _refusal(code: int, program: str) -> OSError:
    if code in _NOT_A_PROGRAM:
        return OSError(errno.ENOEXEC, "is not a Windows program; name its interpreter", program)
    error = ctypes.WinError(code)
    return OSError(error.errno, error.strerror, program)
