"""One session of a real agent, whose model is a list of shell commands.

It runs in namespaces of its own. The plan comes as JSON on stdin, and stdout gets a JSON list of
what the model was told after each command. A command of None is an attempt to stop.
"""

import json
import os
import socket
import subprocess
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from agents import AGENTS, write


def texts(node):
    if isinstance(node, str):
        yield node
    elif isinstance(node, list):
        for item in node:
            yield from texts(item)
    elif isinstance(node, dict):
        for key in ("text", "content", "parts", "functionResponse", "response", "output", "error"):
            yield from texts(node.get(key))


def news(request):
    """What follows the model's own last words: a tool's result, and any notes beside it."""
    items = request.get("messages") or request.get("input") or request["contents"]
    own = ("assistant", "model", "function_call")
    last = max(
        (at for at, i in enumerate(items) if i.get("role", i.get("type")) in own), default=-1
    )
    return "\n".join(texts(items[last + 1 :]))


def script(agent, commands, heard):
    """Is sent what the model is told, and yields its next call. None ends the turn."""
    yield
    for command in commands:
        if command is None:
            heard.append((yield None))
            continue
        call = agent.call(**command) if isinstance(command, dict) else agent.call(command)
        heard.append("")
        while call:
            heard[-1] += (told := (yield call))
            call = agent.poll(told)
    while True:
        heard.append((yield None))


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if "tokens" in self.path.lower():
            return self.send_error(404)
        # A request without tools is the agent's own, for a title or the like.
        call = self.server.script.send(news(request)) if request.get("tools") else None
        self.send_response_only(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for event in self.server.agent.events(uuid.uuid4().hex, call):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        return None


def main(host, modules, setup, commands, sandbox):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "the network is within reach"
    server, heard = ThreadingHTTPServer(("127.0.0.1", 0), Model), []
    server.agent = AGENTS[host]
    server.script = script(server.agent, commands, heard)
    next(server.script)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    command, variables = server.agent.start(
        modules, f"http://127.0.0.1:{server.server_port}", sandbox
    )
    write("~/.bash_profile", f"export PATH='{os.environ['PATH']}'\n")
    # The setup may move to another folder or change PATH, as a colleague would.
    line = ["bash", "-ec", f'{setup}\nexec "$@"', "setup", *command]
    try:
        subprocess.run(
            line, env=os.environ | variables, stdin=subprocess.DEVNULL, stdout=2, timeout=240
        )
    finally:
        print(json.dumps(heard))


if __name__ == "__main__":
    main(**json.load(sys.stdin))
