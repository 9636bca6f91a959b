"""Windows 10 and later: Job Objects, consoles and overlapped pipes.

Each module begins by asserting the platform, which tells mypy to pass over it elsewhere.
`mypy --platform win32` checks them.
"""
