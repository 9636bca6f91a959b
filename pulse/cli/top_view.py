"""The table of `pulse top`: drawn by rich on a terminal, and as plain lines off one."""

import os
import signal
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from rich.cells import cell_len
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from pulse.base import units
from pulse.cli import output
from pulse.fleet.overview import CALM, Overview, RunRow, show_age, show_progress
from pulse_io.text import fitted, one_line

_COLUMNS = ("RUN", "STATE", "PROGRESS", "LEFT", "SILENT", "CPU", "MEM", "PORTS", "STRIKES")
_LAST = "LAST LINE"
_NUMBERS = ("LEFT", "SILENT", "CPU", "MEM", "STRIKES")
#: In a narrow terminal empty columns go, and then these, so that what is left is never cut.
_DISPENSABLE = ("PORTS", "STRIKES", "MEM", "CPU", "SILENT", "LEFT", "PROGRESS")
_STYLES = {"running": "", "healthy": "green", "paused": "cyan", "unknown": "yellow"}
_BAR, _LAST_LINE_ROOM = 8, 32
_MOST_PORTS = 2


def lines(overview: Overview) -> list[str]:
    if not overview.rows:
        return [_headline(overview)]
    cells = [[*_cells(row, "#-").values(), one_line(row.last_line, 60)] for row in overview.rows]
    return [_headline(overview), *fitted(output.table([(*_COLUMNS, _LAST), *cells]), size=6500)]


def draw(overview: Overview) -> None:
    console = Console()
    console.print(_screen(overview, console, height=None))


def keep_drawing(overview: Overview, look: Callable[[], Overview], every: float) -> None:
    # An orderly end gives the terminal its screen and its cursor back.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    console = Console()
    with (
        suppress(KeyboardInterrupt),
        Live(console=console, screen=True, auto_refresh=False) as live,
    ):
        while True:
            # rich would believe $LINES, and one that is stale scrolls the table off the screen.
            if all(size := os.get_terminal_size(1)):
                console.size = size
            live.update(_screen(overview, console, console.height), refresh=True)
            time.sleep(every)
            overview = look()


def _screen(overview: Overview, console: Console, height: int | None) -> Group:
    # Everything is a Text, in which rich looks for no markup, emoji codes or things to highlight.
    notes = [Text(one_line(problem, 400), "yellow") for problem in overview.problems[:2]]
    rows, (counts, _, step) = overview.rows, _headline(overview).partition("; next: ")
    notes += [Text(f"next: {step}", "bold")] if step else []  # Apart, so that it is never cut.
    if height and len(rows) > height - len(notes) - 2:
        rows = rows[: max(height - len(notes) - 3, 1)]
        notes.insert(0, Text(f"and {len(overview.rows) - len(rows):,} more: pulse top --once"))
    for line in (headline := Text(counts, "bold"), *notes):
        line.truncate(console.width, overflow="ellipsis")
    return Group(headline, *([_table(rows, console)] if rows else []), *notes)


def _table(rows: list[RunRow], console: Console) -> Table:
    blocks = "█░" if console.encoding.startswith("utf") else "#-"
    cells = [_cells(row, blocks) for row in rows]
    widths = {name: max(len(name), *(cell_len(each[name]) for each in cells)) for name in _COLUMNS}
    room = max(len(_LAST), min(max(len(row.last_line) for row in rows), _LAST_LINE_ROOM))
    empty = [name for name in _DISPENSABLE if all(each[name] == "-" for each in cells)]
    for name in dict.fromkeys((*empty, *_DISPENSABLE)):
        if sum(widths.values()) + len(widths) + room > console.width:
            del widths[name]
    table = Table(box=None, padding=(0, 1, 0, 0), pad_edge=False, expand=True)
    for name in widths:
        table.add_column(name, justify="right" if name in _NUMBERS else "left", no_wrap=True)
    table.add_column(_LAST, no_wrap=True, ratio=1)
    for row, each in zip(rows, cells, strict=True):
        styles = {"STATE": _STYLES.get(row.state, "bold red")}
        texts = [Text(each[name], styles.get(name, "")) for name in widths]
        table.add_row(*texts, Text(row.last_line, "dim"))
    return table


def _headline(overview: Overview) -> str:
    states = Counter(row.state for row in overview.rows)
    if not states:
        return "no live runs; `pulse ps` lists the last that ended"
    counts = ", ".join(f"{count:,} {state}" for state, count in states.items())
    if alive := sum(watcher.alive for watcher in overview.watchers):
        counts += f"; {units.show_count(alive, 'watcher')}"
    first = overview.rows[0]
    if first.state in CALM:
        return counts
    steps = {"lost": "reap {}", "failed": "show {}", "unwatched": "watch {}"}
    step = steps.get(first.state, "why {}") if first.command else "queue"
    return f"{counts}; next: pulse {step.format(first.run)}"


def _cells(row: RunRow, blocks: str) -> dict[str, str]:
    ports = ",".join(map(str, row.ports[:_MOST_PORTS])) + "+" * (len(row.ports) > _MOST_PORTS)
    cells = (
        row.run,
        row.state,
        _progress(row, blocks),
        show_age(row.left_s),
        show_age(row.silence_s),
        "-" if row.cpu_percent is None else f"{row.cpu_percent:.0f}%",
        _memory(row.memory_bytes),
        ports,
        str(row.strikes or ""),
    )
    return {name: cell or "-" for name, cell in zip(_COLUMNS, cells, strict=True)}


def _progress(row: RunRow, blocks: str) -> str:
    if row.done is None or not row.total or row.done > row.total:
        return show_progress(row.done, row.total)
    share = row.done / row.total
    bar = (blocks[0] * int(share * _BAR)).ljust(_BAR, blocks[1])
    return f"{bar} {int(row.done * 100 // row.total)}%"


def _memory(size: int | None) -> str:
    """As `--max-memory` takes it."""
    if size is None:
        return "-"
    return f"{size / 2**30:.1f}G" if size >= 1000 << 20 else f"{size / 2**20:.0f}M"
