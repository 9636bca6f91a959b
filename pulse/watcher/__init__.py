"""Follows a run, and tells a pause or healthy silence from a stall. It never signals or retries.

gather    subject (a run's evidence)
decide    ladder, a pure function of the values in model
deliver   alerts (the words), outbox, channels, queued, systemd

`observer` joins the three, `arming` settles its settings, and `arm` stores what it must remember.
`status` and `watchers` only look on. `alerting` and `ping` serve the flags of `run` and `start`.
"""
