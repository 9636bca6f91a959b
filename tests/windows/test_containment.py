"""Nothing that a command starts outlives its run, however the run ends."""

import json
import os
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from harness import PULSE, eventually, python

WAYS = ["plain", "holding-pipes", "detached", "breakaway", "no-environment"]


def started(name):
    """The process that has announced itself by this name. Windows soon reuses a bare pid."""

    def find():
        with suppress(OSError, psutil.Error):
            return psutil.Process(int(Path(f"{name}.pid").read_text()))

    return eventually(find, within=60)


def gone(*processes):
    return eventually(lambda: not any(process.is_running() for process in processes))


def result_of(process):
    return json.loads(process.communicate(timeout=60)[0])


def reaped(result, name):
    return int(Path(f"{name}.pid").read_text()) in [each["pid"] for each in result["reaped"]]


@pytest.mark.parametrize("way", WAYS)
def test_a_child_left_behind_is_ended(pulse, actor, way):
    result = pulse.json("run", "--grace", "1", "--", *actor("leave", way))
    assert (result["ending"], result["exit_code"], result["survivors"]) == ("exited", 0, [])
    assert reaped(result, "child")
    assert not [each for each in psutil.pids() if plays_here(each)]


def plays_here(pid):
    with suppress(OSError, psutil.Error):
        process = psutil.Process(pid)
        return "linger" in process.cmdline() and os.path.samefile(process.cwd(), ".")


@pytest.mark.parametrize("way", ["holding-pipes", "detached"])
def test_a_limit_ends_a_grandchild_whose_parent_has_exited(pulse, actor, way):
    # Output holds the limit off until the tree is complete, however slow the machine is.
    script = (
        "import os, subprocess, sys, time\n"
        f"subprocess.Popen({actor('orphan', way)!r}, stdout=sys.stdout)\n"
        "while not os.path.exists('go'): print('.'); time.sleep(0.05)\n"
        "time.sleep(80)"
    )
    run = pulse.spawn("run", "--json", "--idle", "6", "--grace", "1", "--", *python(script))
    tree = started("root"), started("child")
    Path("go").touch()
    result = result_of(run)
    assert (result["ending"], run.returncode) == ("idle", 125)
    assert reaped(result, "child")
    assert gone(*tree)


def test_a_timeout_is_124(pulse, actor):
    result = pulse.json("run", "--timeout", "1", "--grace", "1", "--", *actor("linger"))
    assert (result["ending"], result["exit_code"], result["survivors"]) == ("timeout", 124, [])
    assert result["pid"] in [each["pid"] for each in result["reaped"]]


def test_a_killed_pulse_takes_the_tree_with_it_and_is_lost(pulse, actor):
    run = pulse.spawn("run", "--", *actor("orphan", "detached"))
    tree = started("root"), started("child")
    run.kill()
    assert gone(*tree)
    assert eventually(lambda: "lost" in pulse("ps").stdout)
    assert pulse("reap").returncode == 0


def test_killing_only_the_launcher_ends_the_tree(actor):
    """pulse.exe merely starts Python, and is what a caller's own timeout kills."""
    with subprocess.Popen(["pulse", "run", "--", *actor("orphan", "detached")]) as launcher:
        tree = started("root"), started("child")
        launcher.kill()
    assert gone(*tree)


def test_the_memory_limit_counts_the_tree(pulse):
    hog = python("import time; kept = b'x' * (200 << 20); time.sleep(80)")
    parent = python(f"import subprocess; subprocess.run({hog!r})")
    result = pulse.json("run", "--max-memory", "150M", "--grace", "0", "--", *parent)
    assert (result["ending"], result["exit_code"]) == ("memory", 122)


@pytest.mark.parametrize("grace", ["0", "1"])
def test_stop_ends_a_tree_that_replaces_its_children(pulse, actor, grace):
    run = pulse.spawn("run", "--json", "--grace", grace, "--", *actor("respawn"))
    tree = started("root"), started("child")
    assert pulse("stop", "last").returncode == 0
    result = result_of(run)
    assert (result["ending"], run.returncode, result["survivors"]) == ("cancelled", 143, [])
    assert gone(*tree)
    assert not [each for each in psutil.pids() if plays_here(each)]


def on_a_console(actor, *command):
    return subprocess.Popen(
        actor("press-ctrl-c", *command),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        creationflags=subprocess.CREATE_NO_WINDOW,
    )


def press():
    os.mkdir("press")
    eventually(lambda: not os.path.exists("press"))


def test_ctrl_c_ends_the_tree(actor):
    run = on_a_console(
        actor, *PULSE, "run", "--json", "--grace", "1", "--", *actor("orphan", "detached")
    )
    tree = started("root"), started("child")
    press()
    result = result_of(run)
    assert (result["ending"], result["signal"], run.returncode) == ("cancelled", "SIGINT", 130)
    assert gone(*tree)


def test_a_second_ctrl_c_cuts_the_grace_period_short(actor):
    # A supervisor that never answers holds up the grace period, also where no break arrives.
    script = (
        "import signal, time\n"
        "from pulse.platform.windows import stopping\n"
        "signal.signal(signal.SIGBREAK, signal.SIG_IGN)\n"
        "with stopping.listening(lambda: open('asked', 'w').close()):\n"
        "    open('ready', 'w').close()\n"
        "    time.sleep(80)"
    )
    run = on_a_console(actor, *PULSE, "run", "--json", "--grace", "70", "--", *python(script))
    eventually(Path("ready").exists, within=60)
    press()
    eventually(Path("asked").exists)
    assert run.poll() is None
    press()
    result = result_of(run)
    assert (result["ending"], result["survivors"]) == ("cancelled", [])
    assert result["duration_s"] < 70


@pytest.mark.usefixtures("real_windows")
@pytest.mark.parametrize("console", [subprocess.CREATE_NO_WINDOW, subprocess.DETACHED_PROCESS])
def test_a_break_comes_first(pulse, actor, console):
    run = pulse.spawn("run", "--json", "--", *actor("tidy"), creationflags=console)
    started("root")
    pulse("stop", "last")
    assert result_of(run)["tail"] == ["tidied"]


@pytest.mark.usefixtures("real_windows")
def test_a_command_that_ignores_the_break_is_terminated(pulse, actor):
    run = pulse.spawn("run", "--json", "--grace", "1", "--", *actor("deaf"))
    root = started("root")
    pulse("stop", "last")
    assert "KILL was needed when the grace period ran out" in result_of(run)["notes"]
    assert gone(root)


def test_a_run_within_a_run_records_its_own_ending(pulse, actor):
    inner = [*PULSE, "run", "--name", "inner", "--grace", "0", "--", *actor("orphan", "detached")]
    run = pulse.spawn("run", "--json", "--name", "outer", "--grace", "30", "--", *inner)
    tree = started("root"), started("child")
    pulse("stop", "outer")
    assert result_of(run)["ending"] == "cancelled"
    assert pulse.json("show", "inner")["ending"] == "cancelled"
    assert gone(*tree)


def test_keep_background_spares_a_child_and_goes_on_logging(pulse, actor):
    result = pulse.json("run", "--keep-background", "--", *actor("speak-later"))
    child = started("child")
    assert child.pid in [each["pid"] for each in result["survivors"]]
    Path("go").touch()
    assert eventually(lambda: b"still heard" in Path(result["log"]).read_bytes())
    assert gone(child)


def test_a_service_and_its_orphan_outlive_the_run_that_started_them(pulse, actor):
    start = ["pulse", "start", "--name", "web", "--grace", "1", "--", *actor("orphan", "detached")]
    script = (
        "import os, subprocess, time\n"
        f"subprocess.run({start!r}, check=True)\n"
        "while not os.path.exists('root.pid'): time.sleep(0.05)"
    )
    result = pulse.json("run", "--timeout", "50", "--", *python(script))
    assert (result["exit_code"], result["reaped"]) == (0, [])
    tree = started("root"), started("child")
    assert pulse.json("show", "web")["ending"] is None
    assert pulse("stop", "web").returncode == 0
    assert gone(*tree)
    assert pulse.json("show", "web")["ending"] == "cancelled"


def test_the_api_ends_the_tree_when_its_caller_is_killed(pulse, actor):
    command = actor("orphan", "detached")
    with subprocess.Popen(python(f"import pulse; pulse.run({command!r}, grace=1)")) as caller:
        tree = started("root"), started("child")
        caller.kill()
    assert gone(*tree)
    assert eventually(lambda: pulse.json("show", "last")["ending"]) in ("cancelled", "lost")


def test_ctrl_c_interrupts_the_api(actor):
    script = f"import pulse; pulse.run({actor('linger')!r}, grace=1)"
    caller = on_a_console(actor, *python(script))
    root = started("root")
    press()
    assert gone(root)
    caller.communicate(timeout=60)
    assert caller.returncode != 0


def test_each_attempt_has_a_job_of_its_own(pulse, actor):
    script = (
        "import os, subprocess, sys\n"
        "if not os.path.exists('child.pid'):\n"
        f"    subprocess.run({actor('leave', 'detached')!r}); sys.exit(1)"
    )
    result = pulse.json("run", "--attempts", "3", "--grace", "0", "--", *python(script))
    assert (result["exit_code"], result["flaky"], result["reaped"]) == (0, True, [])
    assert len(result["earlier_attempts"]) == 1
    assert os.listdir("work/.pulse/live") == []
