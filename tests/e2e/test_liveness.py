from harness import free_port, python


def test_a_server_that_stops_answering_is_ended_as_stalled(pulse):
    port = free_port()
    # Two probes, so that one has surely been counted as a success before the port closes.
    listen = f"import socket, time; s = socket.create_server(('127.0.0.1', {port}))"
    command = python(f"{listen}; s.accept(); s.accept(); s.close(); time.sleep(60)")
    found = pulse.json("run", "--live-port", port, "--live-every", "0.1", "--", *command)
    assert (found["ending"], found["exit_code"]) == ("stalled", 125)
    assert found["diagnosis"]["summary"]


def test_a_server_that_has_never_answered_is_left_to_its_other_limits(pulse):
    url = f"http://ann:s3cret@127.0.0.1:{free_port()}/"
    limits = ["--live-url", url, "--live-every", "0.1", "--timeout", "1.5"]
    found = pulse.json("run", *limits, "--", *python("import time; time.sleep(60)"))
    assert found["ending"] == "timeout"
    assert "s3cret" not in str(found)
