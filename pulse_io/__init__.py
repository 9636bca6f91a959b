"""Private helpers that pulse and its libraries share. Standard library only."""
