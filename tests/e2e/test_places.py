"""Real hangs in each runtime: the line is named, and asking costs the job nothing."""

import os
import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import psutil
import pytest
from harness import alive, eventually, free_port

from pulse.diagnose import RunContext
from pulse.diagnose.collect import diagnose
from pulse.diagnose.runtimes import python

YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or (os.getuid() and YAMA.exists() and int(YAMA.read_text())),
    reason="needs Linux, and the right to read other processes",
)

#: Each program makes the file `hanging` as it gets to the lines that end in HERE, and expires.
THREADS = """
import signal, threading
signal.alarm(80)
a, b = threading.Lock(), threading.Lock()
both = threading.Barrier(2, lambda: open("hanging", "w").close())
def debit():
    with a:
        both.wait()
        with b: pass  # HERE
def credit():
    with b:
        both.wait()
        with a: pass  # HERE
threading.Thread(target=debit, daemon=True).start()
credit()
"""
TASKS = """
import asyncio, signal
signal.alarm(80)
async def submit(jobs):
    jobs.put_nowait(open("hanging", "w"))
    await jobs.join()  # HERE
asyncio.run(submit(asyncio.Queue()))
"""
CANCELLED = """
import asyncio, signal
signal.alarm(80)
async def pump():
    try:
        await asyncio.sleep(80)
    except asyncio.CancelledError:
        open("hanging", "w")
        await asyncio.sleep(80)  # HERE
async def main():
    asyncio.create_task(pump())
    await asyncio.sleep(0)
asyncio.run(main())
"""
SCRIPT = """
rest() {
  sleep 0
}
work() {
  : >hanging
  sleep 80  # HERE
  sleep 80
}
rest; work
"""
SOURCED = """
rest() {
  : >hanging
  read -rt 80 <>fifo  # HERE
}
"""
LOST = """
import { test } from 'node:test'
import { writeFileSync } from 'node:fs'
setTimeout(process.exit, 80000)
test('waits', async () => {
  writeFileSync('hanging', '')
  await new Promise(() => {})  // HERE
})
"""
AWAIT = """
const fs = require('fs'), waiting = []
setTimeout(process.exit, 80000)
process.on('SIGTERM', () => process.exit(fs.writeFileSync('cleaned', '')))
async function take() {
  fs.writeFileSync('hanging', '')
  await new Promise(resolve => waiting.push(resolve))  // HERE
}
globalThis.kept = waiting, take()
"""
LOOP = """
const end = Date.now() + 80000
require('fs').writeFileSync('hanging', '')
while (Date.now() < end) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500)  // HERE
"""
WORKER = """
const { Worker, isMainThread } = require('worker_threads'), end = Date.now() + 80000
if (isMainThread) new Worker(__filename)
else for (require('fs').writeFileSync('hanging', ''); Date.now() < end;);  // HERE
"""
GO = """package main
import ("os"; "os/signal"; "time")
func main() {
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	time.AfterFunc(80*time.Second, func() { os.Exit(9) })
	os.Create("hanging")
	make(chan int) <- 1 // HERE
}
"""
GO_WITH_HANDLER = """package main
import ("os"; "os/signal"; "syscall"; "time")
func main() {
	time.AfterFunc(80*time.Second, func() { os.Exit(9) })
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	os.Create("hanging")
	<-stop
	os.Create("cleaned")
}
"""
JAVA = """
public class Job {
    public static void main(String[] words) throws Exception {
        new java.io.File("hanging").createNewFile();
        Thread.sleep(80000); // HERE
    }
}
"""
C = """
#include <stdio.h>
#include <unistd.h>
int main(void) {
    fopen("hanging", "w");
    sleep(80); // HERE
    return 0;
}
"""


def write(name, source, *programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"needs {missing}")
    Path(name).write_text(source)
    return {(name, n) for n, line in enumerate(source.split("\n"), 1) if line.endswith("HERE")}


def lines(diagnosis):
    return {(place["file"], place["line"]) for place in (diagnosis or {}).get("places", ())}


def ended(pulse, command, *flags, **options):
    """The limit comes only once it hangs, however slowly it starts."""
    line = f"(until [ -e hanging ]; do echo starting; sleep 0.1; done) & {command}; touch went-on"
    limits = ("--idle", "3", "--grace", "30", *flags)
    return pulse.json("run", *limits, "--", "sh", "-c", line, **options)


@pytest.mark.parametrize(
    ("name", "source", "program"),
    [("job.py", THREADS, "python"), ("job.py", TASKS, "python"), ("job.sh", SCRIPT, "bash")],
    ids=["threads", "asyncio", "bash"],
)
def test_a_live_run_is_placed_unnoticed(pulse, name, source, program):
    wanted = write(name, source, program)
    pulse.spawn("run", "--", program, name)
    eventually(Path("hanging").exists, 60)
    eventually(lambda: wanted <= lines(pulse.json("why").get("diagnosis")), 40)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "source", "build", "command"),
    [
        ("job.js", AWAIT, "node --check job.js", "node job.js"),
        ("job.js", LOOP, "node --check job.js", "node job.js"),
        ("job.js", WORKER, "node --check job.js", "node job.js"),
        ("job.mjs", LOST, "node --check job.mjs", "node --test job.mjs"),
        ("job.go", GO, "go build -o job job.go", "./job"),
        ("Job.java", JAVA, "javac Job.java", "java Job"),
        ("job.c", C, "gcc -g -o job job.c && eu-stack --version", "./job"),
    ],
    ids=["node-await", "node-loop", "node-worker", "node-test", "go", "java", "c"],
)
def test_a_run_that_is_ended_is_placed_and_its_output_stays_its_own(
    pulse, name, source, build, command
):
    wanted = write(name, source, *(step.split()[0] for step in build.split("&&")))
    subprocess.run(build, shell=True, check=True, capture_output=True)
    result = ended(pulse, command)
    assert wanted <= lines(result["diagnosis"]), result["diagnosis"]
    assert name in Path(result["diagnosis"]["dump"]).read_text()
    assert not re.search("Debugger|goroutine|Full thread", Path(result["log"]).read_text())
    assert Path("cleaned").exists() == ("cleaned" in source)


def test_a_bash_function_is_placed_in_the_file_that_it_came_from(pulse):
    wanted = write("lib.sh", SOURCED, "bash")
    write("job.sh", 'mkfifo fifo\nname=lib\n. "./$name.sh"\necho 4\nrest\n')
    pulse.spawn("run", "--", "bash", "job.sh")
    eventually(Path("hanging").exists, 60)
    eventually(lambda: wanted <= lines(pulse.json("why").get("diagnosis")), 40)


def test_both_threads_are_placed_where_py_spy_is_refused_or_missing(project, monkeypatch):
    monkeypatch.setattr(python, "py_spy", lambda: None)
    wanted, context = write("job.py", THREADS), RunContext(cwd=str(project))
    with subprocess.Popen([sys.executable, "job.py"]) as job:
        try:
            eventually(Path("hanging").exists, 60)
            eventually(lambda: wanted <= lines(diagnose(lambda: [job.pid], context, 5)), 40)
        finally:
            job.kill()


@pytest.mark.slow
def test_gdb_gives_the_line_where_there_is_no_eu_stack(project, monkeypatch):
    wanted, which = write("job.c", C, "gcc", "gdb"), shutil.which
    subprocess.run(["gcc", "-g", "-o", "job", "job.c"], check=True)
    monkeypatch.setattr(shutil, "which", lambda name: None if name == "eu-stack" else which(name))
    with subprocess.Popen(["./job"]) as job:
        try:
            eventually(Path("hanging").exists, 60)
            asked = partial(diagnose, lambda: [job.pid], RunContext(cwd=str(project)), 20, ask=True)
            eventually(lambda: wanted <= lines(asked()), 60)
        finally:
            job.kill()


def test_a_task_that_outlives_the_main_one_is_a_leftover(pulse):
    write("job.py", CANCELLED)
    pulse.spawn("run", "--", "python", "job.py")
    eventually(Path("hanging").exists, 60)
    left = "the work has finished, but the task pump"
    eventually(lambda: left in pulse.json("why").get("diagnosis", {}).get("summary", ""), 40)


@pytest.mark.slow
def test_a_go_program_that_may_clean_up_is_not_cut_short(pulse):
    write("job.go", GO_WITH_HANDLER, "go")
    subprocess.run(["go", "build", "-o", "job", "job.go"], check=True)
    assert "QUIT" in ended(pulse, "./job")["diagnosis"]["no_place"]
    assert Path("cleaned").exists()


@pytest.mark.slow
def test_python_is_interrupted_where_its_tasks_cannot_be_read(pulse):
    wanted = write("job.py", TASKS, "ps")
    result = ended(pulse, "python job.py", env=os.environ | {"PULSE_BACKEND": "portable"})
    assert wanted <= lines(result["diagnosis"])
    assert "Traceback" not in Path(result["log"]).read_text()
    assert not Path("went-on").exists()


@pytest.mark.slow
def test_why_asks_node_only_when_told_to_and_closes_the_inspector(pulse):
    wanted = write("job.js", AWAIT, "node")
    pulse.spawn("run", "--", "node", "job.js")
    eventually(Path("hanging").exists, 60)
    eventually(lambda: "--ask" in (pulse.json("why").get("diagnosis", {}).get("no_place") or ""))
    eventually(lambda: wanted <= lines(pulse.json("why", "--ask")["diagnosis"]), 40)
    pid = pulse.json("why")["diagnosis"]["pid"]
    eventually(lambda: not psutil.Process(pid).net_connections("tcp"))
    assert alive(pid)


@pytest.mark.slow
def test_a_go_program_is_placed_although_its_output_goes_to_a_file(pulse):
    wanted = write("job.go", GO, "go")
    subprocess.run(["go", "build", "-o", "job", "job.go"], check=True)
    assert wanted <= lines(ended(pulse, "./job >log 2>&1")["diagnosis"])


@pytest.mark.slow
def test_a_live_program_is_not_asked_where_that_would_fail_its_call(pulse):
    source = """
        #include <sys/epoll.h>
        int main() { struct epoll_event e; return epoll_wait(epoll_create1(0), &e, 1, 80000); }
    """
    write("job.c", source, "gcc", "eu-stack")
    subprocess.run(["gcc", "-g", "-o", "job", "job.c"], check=True)
    run = pulse.spawn("run", "--", "./job")
    eventually(lambda: "epoll" in str(pulse.json("why").get("diagnosis")), 60)
    eventually(lambda: "fail" in str(pulse.json("why", "--ask")["diagnosis"]["no_place"]), 60)
    assert run.poll() is None


@pytest.mark.slow
def test_a_service_that_ends_with_the_test_is_asked_too(pulse):
    port = free_port()
    source = f"""
        require('http').createServer(() => {{
          require('fs').writeFileSync('hanging', '');
          for (const end = Date.now() + 80000; Date.now() < end; );  // HERE
        }}).listen({port}, '127.0.0.1');
        setTimeout(process.exit, 80000);
    """
    wanted = write("api.js", source, "node", "curl")
    client = f"(until [ -e hanging ]; do echo; sleep 0.1; done) & curl -s 127.0.0.1:{port}"
    flags = ("--start", "node api.js", "--port", port, "--idle", "3", "--grace", "30")
    assert wanted <= lines(pulse.json("with", *flags, "--", "sh", "-c", client)["diagnosis"])
