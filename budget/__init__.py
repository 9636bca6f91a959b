"""Measure text before it is read, and show little of it."""
