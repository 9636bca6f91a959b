"""Progress and pauses: whether a job is getting somewhere."""
