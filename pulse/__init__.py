"""Run a command so that it always returns, leaves nothing behind and says why it hung."""

__version__ = "0.1.0"
