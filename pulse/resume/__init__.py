"""Going on after an interruption, and closing the work properly."""
