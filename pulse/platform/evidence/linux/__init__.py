"""Evidence from /proc. Nothing here attaches to a process, signals it or writes to it."""
