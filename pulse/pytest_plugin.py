"""For `pytest -p pulse.pytest_plugin`."""

pytest_plugins = ["pulse_io.pytest_plugin"]
