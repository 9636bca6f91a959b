"""What `pulse run` adds in front of a command. Target: 4 times a bare interpreter; the shell, 2."""

import subprocess

from timing import BARE_PYTHON, PULSE, compare, medians, scratch

with scratch():
    commands = {
        "python -c pass": BARE_PYTHON,
        "timeout 9 true": ["timeout", "9", "true"],
        "pulse-shell -c true": [f"{PULSE}-shell", "-c", "true"],
        "pulse run -- true": [PULSE, "run", "--", "true"],
    }
    compare(medians(commands, rounds=60), "python -c pass")

    print("\nwith a pulse.toml and a STATE.md to read:")
    with open("pulse.toml", "w") as settings:
        settings.write('timeout = "5m"\n')
    subprocess.run([PULSE, "checkpoint", "init", "--goal", "Measure"], capture_output=True)
    compare(medians(commands, rounds=60), "python -c pass")
