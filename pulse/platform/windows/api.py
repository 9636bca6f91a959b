"""The Windows calls that the standard library's `_winapi` lacks, and their structures."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import POINTER, Structure, c_int64, c_size_t, c_void_p
from ctypes.wintypes import BOOL, DWORD, HANDLE, LONG, LPCWSTR, LPWSTR, UINT, WORD
from typing import Any

assert sys.platform == "win32"

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)


def _declare(name: str, result: Any, *arguments: Any, library: ctypes.CDLL = _kernel) -> Any:
    # Without a signature, ctypes would cut handles and addresses down to 32 bits.
    function = getattr(library, name)
    function.restype, function.argtypes = result, arguments
    return function


def checked(result: int | None) -> int:
    """The result of a call that fails by returning zero, or that failure as an OSError."""
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


@contextmanager
def closing(handle: int | None) -> Iterator[int | None]:
    """Close what an `Open...` call returned, if it returned anything."""
    try:
        yield handle
    finally:
        if handle:
            CloseHandle(handle)


def _fields(**types: Any) -> list[tuple[str, Any]]:
    return list(types.items())


class JobLimits(Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION. Here and below, only what is used has a name."""

    class Basic(Structure):
        _fields_ = _fields(
            _times=c_int64 * 2,
            flags=DWORD,
            _sizes=c_size_t * 2,
            _count=DWORD,
            _affinity=c_size_t,
            _classes=DWORD * 2,
        )

    _fields_ = _fields(basic=Basic, _io=c_int64 * 6, _memory=c_size_t * 4)


class JobAccounts(Structure):
    """JOBOBJECT_BASIC_ACCOUNTING_INFORMATION."""

    _fields_ = _fields(user=c_int64, kernel=c_int64, _period=c_int64 * 2, _counts=DWORD * 4)


class MemoryCounters(Structure):
    """PROCESS_MEMORY_COUNTERS."""

    _fields_ = _fields(_head=DWORD * 2, peak=c_size_t, resident=c_size_t, _rest=c_size_t * 6)


class BasicInformation(Structure):
    """PROCESS_BASIC_INFORMATION."""

    _fields_ = _fields(_head=c_size_t * 5, parent=c_size_t)


class StartupInfo(Structure):
    """STARTUPINFOEXW."""

    _fields_ = _fields(
        size=DWORD,
        _names=c_void_p * 3,
        _window=DWORD * 7,
        flags=DWORD,
        _show=WORD * 2,
        _reserved=c_void_p,
        stdio=HANDLE * 3,
        attributes=c_void_p,
    )


class Started(Structure):
    """PROCESS_INFORMATION."""

    _fields_ = _fields(process=HANDLE, thread=HANDLE, pid=DWORD, _thread_id=DWORD)


class Position(Structure):
    """OVERLAPPED, as LockFileEx reads it."""

    _fields_ = _fields(_internal=c_size_t * 2, low=DWORD, high=DWORD, _event=HANDLE)


ConsoleHandler = ctypes.WINFUNCTYPE(BOOL, DWORD)
_OUT, _COUNT, _TIME = c_void_p, POINTER(DWORD), POINTER(c_int64)

CloseHandle = _declare("CloseHandle", BOOL, HANDLE)
CompareObjectHandles = _declare(
    "CompareObjectHandles", BOOL, HANDLE, HANDLE, library=ctypes.WinDLL("kernelbase")
)
CreateFile = _declare("CreateFileW", HANDLE, LPCWSTR, DWORD, DWORD, c_void_p, DWORD, DWORD, HANDLE)
LockFileEx = _declare("LockFileEx", BOOL, HANDLE, DWORD, DWORD, DWORD, DWORD, POINTER(Position))

CreateEvent = _declare("CreateEventW", HANDLE, c_void_p, BOOL, BOOL, LPCWSTR)
OpenEvent = _declare("OpenEventW", HANDLE, DWORD, BOOL, LPCWSTR)
SetEvent = _declare("SetEvent", BOOL, HANDLE)

CreateJobObject = _declare("CreateJobObjectW", HANDLE, c_void_p, LPCWSTR)
OpenJobObject = _declare("OpenJobObjectW", HANDLE, DWORD, BOOL, LPCWSTR)
QueryJob = _declare("QueryInformationJobObject", BOOL, HANDLE, DWORD, _OUT, DWORD, _COUNT)
SetJob = _declare("SetInformationJobObject", BOOL, HANDLE, DWORD, c_void_p, DWORD)
TerminateJobObject = _declare("TerminateJobObject", BOOL, HANDLE, UINT)

CreateProcess = _declare(
    "CreateProcessW",
    BOOL,
    *(LPCWSTR, LPWSTR, c_void_p, c_void_p, BOOL, DWORD, c_void_p, LPCWSTR),
    *(POINTER(StartupInfo), POINTER(Started)),
)
InitializeAttributes = _declare(
    "InitializeProcThreadAttributeList", BOOL, _OUT, DWORD, DWORD, POINTER(c_size_t)
)
UpdateAttribute = _declare(
    "UpdateProcThreadAttribute", BOOL, _OUT, DWORD, c_size_t, c_void_p, c_size_t, _OUT, _OUT
)
DeleteAttributes = _declare("DeleteProcThreadAttributeList", None, c_void_p)

EnumProcesses = _declare("K32EnumProcesses", BOOL, _OUT, DWORD, _COUNT)
GetProcessMemoryInfo = _declare(
    "K32GetProcessMemoryInfo", BOOL, HANDLE, POINTER(MemoryCounters), DWORD
)
GetProcessTimes = _declare("GetProcessTimes", BOOL, HANDLE, _TIME, _TIME, _TIME, _TIME)
OpenProcess = _declare("OpenProcess", HANDLE, DWORD, BOOL, DWORD)
QueryImageName = _declare("QueryFullProcessImageNameW", BOOL, HANDLE, DWORD, LPWSTR, _COUNT)
QueryProcess = _declare(
    "NtQueryInformationProcess",
    LONG,
    *(HANDLE, DWORD, _OUT, DWORD, _COUNT),
    library=ctypes.WinDLL("ntdll"),
)
TerminateProcess = _declare("TerminateProcess", BOOL, HANDLE, UINT)

AttachConsole = _declare("AttachConsole", BOOL, DWORD)
FreeConsole = _declare("FreeConsole", BOOL)
GenerateConsoleCtrlEvent = _declare("GenerateConsoleCtrlEvent", BOOL, DWORD, DWORD)
GetConsoleMode = _declare("GetConsoleMode", BOOL, HANDLE, _COUNT)
GetConsoleOutputCP = _declare("GetConsoleOutputCP", UINT)
GetConsoleProcessList = _declare("GetConsoleProcessList", DWORD, _OUT, DWORD)
SetConsoleCtrlHandler = _declare("SetConsoleCtrlHandler", BOOL, ConsoleHandler, BOOL)
SetConsoleMode = _declare("SetConsoleMode", BOOL, HANDLE, DWORD)
WriteConsole = _declare("WriteConsoleW", BOOL, HANDLE, c_void_p, DWORD, _COUNT, c_void_p)

INVALID_HANDLE = HANDLE(-1).value
#: Windows counts time in steps of 100 ns.
TICKS_PER_S = 10_000_000
