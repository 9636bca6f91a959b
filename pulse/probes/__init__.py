"""Checks on ports, URLs and logs, and waiting for them to pass."""
