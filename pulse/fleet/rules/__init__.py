"""Standing rules: what to tell a person about their projects, and when.

    keep      places (the user's files), book (rules), projects (the manifest), memory (of ticks)
    decide    model, schedule and overlap, which are pure
    gather    news and summary, which only read a project
    say       wording

`tick` joins them.
"""
