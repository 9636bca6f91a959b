"""Standing rules: what to tell a person about their projects, and when.

    keep      places (the user's files), rules_file, projects (the manifest), memory (of ticks)
    decide    model, which is pure
    gather    news, which only reads a project
    say       wording

`tick` joins them.
"""
