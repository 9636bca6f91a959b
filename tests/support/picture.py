"""Run this to draw docs/hang.svg again: a real pytest that deadlocks, as a terminal shows it."""

import io
import os
import subprocess
import sys
import tempfile
import termios
from contextlib import suppress
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

PICTURE = Path(__file__).parents[2] / "docs" / "hang.svg"
COMMAND = "pulse run --stuck 2 -- pytest -q"
COLUMNS = 114
FILES = {
    "bank.py": """\
import threading
import time


class Account:
    def __init__(self):
        self.lock, self.balance = threading.Lock(), 100

    def pay(self, other, amount):
        with self.lock:
            time.sleep(0.1)
            with other.lock:
                self.balance -= amount
                other.balance += amount
""",
    "test_bank.py": """\
from threading import Thread

from bank import Account


def test_payment():
    Account().pay(Account(), 10)


def test_refund():
    ada, bob = Account(), Account()
    Thread(target=bob.pay, args=(ada, 5), name="refund", daemon=True).start()
    ada.pay(bob, 10)
""",
}
#: rich's own template fetches a font, which a README's picture may not do.
TEMPLATE = """\
<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg" xml:space="preserve">
<style>
.{unique_id}-matrix {{ font: {char_height}px/{line_height}px Menlo, Consolas, monospace; }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})">
{backgrounds}<g class="{unique_id}-matrix">{matrix}</g>
</g>
</svg>
"""


def on_a_terminal(folder):
    master, terminal = os.openpty()
    termios.tcsetwinsize(master, (40, COLUMNS))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
    env = {"PATH": path, "HOME": str(folder.parent), "TERM": "xterm", "PY_COLORS": "1"}
    env |= {"COLUMNS": str(COLUMNS)}
    shown = b""
    with subprocess.Popen(COMMAND.split(), cwd=folder, env=env, stdout=terminal, stderr=terminal):
        os.close(terminal)
        with suppress(OSError):  # How a terminal says that its last user has left.
            while chunk := os.read(master, 4096):
                shown += chunk
    return shown.decode().replace("\r\n", "\n").replace(f"{folder}/", "")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as top:
        (project := Path(top).resolve() / "bank").mkdir()
        for name, text in FILES.items():
            (project / name).write_text(text)
        output = on_a_terminal(project)
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    console.print(Text(f"$ {COMMAND}", "bold"), Text.from_ansi(output.rstrip()), sep="\n")
    print(console.export_text(clear=False))
    drawn = console.export_svg(title="", theme=MONOKAI, code_format=TEMPLATE, unique_id="hang")
    PICTURE.write_text(drawn, encoding="utf-8")
