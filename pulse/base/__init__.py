"""What every other layer stands on: errors, units, settings, stored files, git and secrets."""
