"""Run one of the user's own tools, within a time limit."""

from pulse_io.files import installed_program


def run_tool(
    name: str, words: list[str], timeout: float, env: dict[str, str] | None = None
) -> tuple[int, bytes, bytes]:
    """Its exit code, stdout and stderr. Raises ChildProcessError, which says why there are none."""
    import subprocess

    if not (program := installed_program(name)):
        raise ChildProcessError(f"{name} is not installed")
    try:
        done = subprocess.run(
            [program, *words], env=env, input=b"", capture_output=True, timeout=timeout
        )
    except subprocess.TimeoutExpired:
        raise ChildProcessError(f"{name} gave no answer within {timeout:.0f}s") from None
    except (OSError, ValueError) as error:
        raise ChildProcessError(f"{name} could not be run: {error}") from None
    return done.returncode, done.stdout, done.stderr
