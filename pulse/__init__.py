"""Tell a slow job from a stuck one, and name the line where it hangs."""

__all__ = [
    "PulseError",
    "Result",
    "UsageError",
    "probe",
    "progress",
    "run",
    "service",
    "start",
    "stop",
    "wait",
    "wait_port",
]

# Every pulse process imports this module, so each name loads only when it is first used.
# Even `typing` waits: until the launcher has run, a project's own typing.py could shadow it.
TYPE_CHECKING = False
#: Of those that are not in `api`.
_HOMES = {
    "PulseError": "base.errors",
    "Result": "runs.result",
    "UsageError": "base.errors",
    "progress": "tracking.reporting",
}

if TYPE_CHECKING:
    from pulse.api import probe, run, service, start, stop, wait, wait_port
    from pulse.base.errors import PulseError, UsageError
    from pulse.runs.result import Result
    from pulse.tracking.reporting import progress

    __version__: str
else:

    def __getattr__(name):
        if name == "__version__":
            return __import__("pulse.base.installation", fromlist=["VERSION"]).VERSION
        if name not in __all__:
            raise AttributeError(f"module 'pulse' has no attribute {name!r}")
        return getattr(__import__(f"pulse.{_HOMES.get(name, 'api')}", fromlist=[name]), name)
