"""Progress and pauses: whether a job is getting somewhere.

read      reading (what is new in a file), writes (the job's own files), pause and waits
judge     reported, reports and progress_history (a progress file); meters and output (the rest)
measure   overall (which meter is the job's), pace and findings

`tracker` joins them, for `stall`, `how_far` and the watcher. A job reports with `reporting`.
"""
