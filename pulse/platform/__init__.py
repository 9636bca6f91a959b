"""All that differs by system about processes."""
