"""`pulse-shell` once a command has lasted, or has failed at length. Until then none of it loads."""
