"""Follows a run, and tells a pause or healthy silence from a stall. It never signals or retries.

gather    subject (a run's evidence), from tracker (progress), pause and attempts
decide    ladder, a pure function of the values in model
deliver   alerts (words and the alerts file), channels, systemd

`observer` joins the three and `arm` stores what it must remember. `status` only reads.
"""
