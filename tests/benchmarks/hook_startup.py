"""What a hook adds to an agent's command. Target: before it, at most 6 times a bare interpreter."""

import json
import statistics
from pathlib import Path

from timing import BARE_PYTHON, PULSE, compare, scratch, seconds

ROUNDS = 40


def event(name, command, **more):
    tool = {"tool_name": "Bash", "tool_input": {"command": command}}
    return json.dumps({"hook_event_name": name, **tool, **more}).encode()


EVENTS = {
    "before git status (OK)": event("PreToolUse", "git status --short | head -n 20"),
    "before pytest (WARN)": event("PreToolUse", "cd api && pytest -x tests/"),
    "before npm run dev (BLOCK)": event("PreToolUse", "npm run dev"),
    "after a success": event("PostToolUse", "ls", tool_response={"stdout": "a\n"}),
}


def measure():
    samples = {name: [] for name in ("python -c pass", *EVENTS)}
    for _ in range(ROUNDS):
        samples["python -c pass"].append(seconds(BARE_PYTHON))
        for name, data in EVENTS.items():
            samples[name].append(seconds([PULSE, "hook", "claude"], input=data, stdin=None))
    compare({name: statistics.median(times) for name, times in samples.items()}, "python -c pass")


with scratch():
    Path("package.json").write_text('{"scripts": {"dev": "vite"}}')
    measure()
    print("\nwith a pulse.toml to read:")
    Path("pulse.toml").write_text('timeout = "5m"\n')
    measure()
