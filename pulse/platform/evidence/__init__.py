"""What live processes are waiting on, read without disturbing them.

`model` has the terms, and `reader` the functions. Linux shows nearly everything; other systems
show much less.
"""
