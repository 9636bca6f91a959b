"""Runs a command under the limits declared for it, and keeps its record."""
