"""Run a command so that it always returns, leaves nothing behind and says why it hung."""

__version__ = "0.1.0"
__all__ = ["PulseError", "Result", "UsageError", "probe", "progress", "run", "service", "wait_port"]

# Every pulse process imports this module, so each name loads only when it is first used.
# Even `typing` waits: until `__main__` has run, a project's own typing.py could shadow it.
TYPE_CHECKING = False
_HOMES = {
    "PulseError": "errors",
    "Result": "executor.result",
    "UsageError": "errors",
    "probe": "ready.api",
    "progress": "watcher.api",
    "run": "api",
    "service": "ready.api",
    "wait_port": "ready.api",
}

if TYPE_CHECKING:
    from pulse.api import run
    from pulse.errors import PulseError, UsageError
    from pulse.executor.result import Result
    from pulse.ready.api import probe, service, wait_port
    from pulse.watcher.api import progress
else:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'pulse' has no attribute {name!r}")
        return getattr(__import__(f"pulse.{_HOMES[name]}", fromlist=[name]), name)
