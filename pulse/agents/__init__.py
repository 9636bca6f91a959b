"""pulse for coding agents: their hooks, the settings that call those, a skill and an MCP server."""

#: What every run that pulse writes for an agent carries: little output, and no fourth blind try.
TAIL_LINES, STRIKES = 40, "refuse"
RUN_FLAGS = ("--tail", str(TAIL_LINES), "--strikes", STRIKES)
