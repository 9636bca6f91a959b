"""Many runs at once, read from their records and judged by the watcher's ladder. No daemon."""
