"""Processes and tmux panes that pulse did not start, on the watcher's ladder.

gather    process and pane (each a `worker`), through tmux; leftovers (what git says)
decide    screen and keyboard (whether typing is safe), then nudges (what is due); all pure
act       typist (the only module that types), escalations (the queue)

`minder` joins the three.
"""
