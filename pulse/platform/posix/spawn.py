"""Start a command in a session of its own, as a shell would have found and run it."""

import errno
import os
import signal

from pulse.platform.model import Launch
from pulse.platform.posix.locale import without_coerced_locale
from pulse_io.hints import NoReturn

# Python ignores the first two for itself, and a shell ignores the others for a background job.
_RESTORED = (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGQUIT)


def spawn(launch: Launch, stdio: tuple[int, int, int], *, in_our_session: bool = False) -> int:
    """Return its pid, or raise the OSError that kept it from starting.

    Call this before starting any thread: the child runs Python code between fork and exec.
    """
    environment = without_coerced_locale(launch.environment)
    failure, report = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            _stand_apart(launch, stdio[2], in_our_session)
            _become(launch, stdio, environment)
        except OSError as error:
            os.write(report, os.fsencode(f"{error.errno}\0{error.strerror}\0{error.filename}"))
        finally:
            os._exit(126)
    os.close(report)
    # A successful exec closes the pipe with nothing in it.
    with open(failure, "rb", buffering=0) as pipe:
        reported = os.fsdecode(pipe.readall())
    if reported:
        os.waitpid(pid, 0)
        number, reason, path = reported.split("\0")
        raise OSError(int(number), reason, path)
    return pid


def _stand_apart(launch: Launch, output: int, in_our_session: bool) -> None:
    if in_our_session:  # As a shell starts a job in the foreground of its terminal.
        os.setpgid(0, 0)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
        os.tcsetpgrp(output, os.getpid())
    elif launch.pty:
        os.login_tty(os.dup(output))
    else:
        os.setsid()


def _become(launch: Launch, stdio: tuple[int, int, int], environment: dict[str, str]) -> NoReturn:
    for target, fd in enumerate(stdio):
        if fd != target:
            os.dup2(fd, target)
    os.chdir(launch.cwd)
    for number in _RESTORED:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    _execute(launch.command, environment)


def _execute(command: list[str], environment: dict[str, str]) -> NoReturn:
    program = command[0]
    folders = [""] if "/" in program else environment.get("PATH", os.defpath).split(os.pathsep)
    problem = OSError(errno.ENOENT, "command not found", program)
    for path in (os.path.join(folder, program) for folder in folders):
        if not os.path.isfile(path) and not (path == program and os.path.isdir(path)):
            continue
        try:
            os.execve(path, command, environment)
        except PermissionError:  # A later folder may have one that can be run.
            what = "is a folder" if os.path.isdir(path) else "is not executable"
            problem = OSError(errno.EACCES, what, path)
        except OSError as error:
            first_line = _first_line(path)
            if error.errno == errno.ENOEXEC and b"\0" not in first_line:
                os.execve("/bin/sh", ["sh", path, *command[1:]], environment)
            if error.errno == errno.ENOENT and first_line.startswith(b"#!"):
                raise OSError(error.errno, _missing_interpreter(first_line), path) from None
            raise
    raise problem


def _first_line(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.readline(200)


def _missing_interpreter(first_line: bytes) -> str:
    if first_line.endswith(b"\r\n"):
        return "has Windows line endings, so its #! line names no interpreter"
    return f"its interpreter was not found: {os.fsdecode(first_line[2:].strip())}"
