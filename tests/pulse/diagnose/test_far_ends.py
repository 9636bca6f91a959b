"""A connection is followed to the process at its other end."""

import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest
from harness import eventually, python

from pulse.diagnose import RunContext
from pulse.diagnose.collect import diagnose

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the evidence comes from /proc")
CLIENT = """
import signal, socket, sys
signal.alarm(60)
links = [socket.create_connection(("127.0.0.1", int(sys.argv[1]))) for _ in "ab"]
links[1].send(b"?"), links[1].recv(1)
"""


@pytest.fixture
def start():
    with ExitStack() as stack:

        def begin(words, **options):
            child = stack.enter_context(subprocess.Popen(words, stdin=subprocess.PIPE, **options))
            stack.callback(child.kill)
            return child

        yield begin


def summary_with(words, client):
    found = diagnose(lambda: [client.pid], RunContext(), within=0.6)
    return words in found["summary"] and found


def test_a_lock_in_postgres_is_read_from_the_titles_of_its_sessions(start):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        client = start([*python(CLIENT), str(server.getsockname()[1])])
        with server.accept()[0] as first, server.accept()[0] as second:
            for link, state in ((first, "idle in transaction"), (second, "DROP TABLE waiting")):
                title = f"postgres: ann shop 127.0.0.1({link.getpeername()[1]}) {state}"
                start([title], executable="/bin/sh")
            found = eventually(lambda: summary_with("its own session", client))
    assert found["cause"] == "lock"
    assert "DROP TABLE in database shop" in found["summary"]


def test_a_server_on_this_machine_is_named_before_it_has_even_accepted(start):
    with socket.create_server(("127.0.0.1", 0)) as server:
        holder = start(["cat"], pass_fds=[server.fileno()])
        client = start([*python(CLIENT), str(server.getsockname()[1])])
    found = eventually(lambda: summary_with(f"which is cat (pid {holder.pid})", client))
    assert found["advice"] == f"pulse why --pid {holder.pid}"
