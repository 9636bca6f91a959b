"""Processes and tmux panes that pulse did not start, on the watcher's ladder.

gather    worker and pane, through tmux; leftovers (what git says)
decide    screen and input_safety (whether typing is safe), then nudges (what is due); all pure
act       send_keys (the only module that types), escalations (the queue)

`worker_watch` joins the three.
"""
