"""STATE.md and its evidence."""
