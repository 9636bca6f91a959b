"""Commands that are hard to contain. Each leaves its pid in NAME.pid, and expires by itself."""

import ctypes
import msvcrt
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

LIFE_S = 80
DETACHED = subprocess.DETACHED_PROCESS | subprocess.CREATE_NEW_PROCESS_GROUP
NOWHERE = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
WAYS = {
    "plain": NOWHERE,
    "holding-pipes": {"stdout": sys.stdout, "stderr": sys.stderr},
    "detached": NOWHERE | {"creationflags": DETACHED},
    "breakaway": NOWHERE | {"creationflags": DETACHED | subprocess.CREATE_BREAKAWAY_FROM_JOB},
    "no-environment": NOWHERE | {"env": {"SYSTEMROOT": os.environ["SYSTEMROOT"]}},
}


def announce(name):
    Path(f"{name}.draft").write_text(str(os.getpid()))
    os.replace(f"{name}.draft", f"{name}.pid")


def wait_for(name):
    deadline = time.monotonic() + LIFE_S
    while not os.path.exists(name) and time.monotonic() < deadline:
        time.sleep(0.02)


def play(*words, **options):
    return subprocess.Popen([sys.executable, __file__, *words], **options)


def linger(name="root"):
    announce(name)
    time.sleep(LIFE_S)


def leave(way):
    """Start a child in one of the `WAYS`, and exit."""
    try:
        play("linger", "child", **WAYS[way])
    except PermissionError:  # The job does not allow breaking away.
        play("linger", "child", **WAYS["detached"])
    wait_for("child.pid")


def orphan(way):
    """Stay, with a grandchild whose parent has exited."""
    play("leave", way, **WAYS["holding-pipes"]).wait()
    linger()


def respawn():
    """Replace a child as soon as it is ended."""
    announce("root")
    deadline = time.monotonic() + LIFE_S
    while time.monotonic() < deadline:
        play("linger", "child", **NOWHERE).wait()


def speak_later():
    """Leave a child that writes to our pipes once the file `go` exists."""
    play("speak", **WAYS["holding-pipes"])
    wait_for("child.pid")


def speak():
    announce("child")
    wait_for("go")
    print("still heard", flush=True)


def tidy():
    """Clean up on a break."""
    signal.signal(signal.SIGBREAK, lambda *_: sys.exit("tidied"))
    announce("root")
    wait_for("never")


def deaf():
    signal.signal(signal.SIGBREAK, signal.SIG_IGN)
    linger()


def press_ctrl_c(*command):
    """Run the command on our console. Press Ctrl+C when the file `press` appears, each time."""
    kernel = ctypes.WinDLL("kernel32")
    kernel.SetConsoleCtrlHandler(None, False)  # Our own parent may have turned Ctrl+C off.
    signal.signal(signal.SIGINT, lambda *_: None)
    child = subprocess.Popen(command, **WAYS["holding-pipes"])
    while child.poll() is None:
        with suppress(OSError):
            os.rmdir("press")
            kernel.GenerateConsoleCtrlEvent(signal.CTRL_C_EVENT, 0)
        time.sleep(0.02)
    sys.exit(min(child.returncode, 255))


def show_screen(*command):
    """Run the command with our console as its output, and print what is then on the screen."""
    screen = os.open("CONOUT$", os.O_RDWR)
    subprocess.run(command, stdout=screen, stderr=screen)
    text, handle = ctypes.create_unicode_buffer(800), msvcrt.get_osfhandle(screen)
    ctypes.WinDLL("kernel32").ReadConsoleOutputCharacterW(
        ctypes.c_void_p(handle), text, len(text) - 1, 0, ctypes.byref(ctypes.c_ulong())
    )
    sys.stdout.buffer.write(text.value.encode())


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")](*sys.argv[2:])
