"""Commands that go on in the background: starting, waiting until ready, stopping."""
