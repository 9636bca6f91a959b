"""Reading what runtimes say, and choosing among the lines."""

import base64
import json
from pathlib import Path

import pytest

from pulse.diagnose import places, sources
from pulse.diagnose.answers import Answer, Frame, Leftover, Stack
from pulse.diagnose.runtimes import go, jvm, source_maps


def own(line, function="f"):
    return Frame("/app/job.py", line, function, own=True)


def chosen(*answers):
    return [(place["pid"], place["line"]) for place in places.places(answers, "/app")]


def test_both_sides_of_a_deadlock_come_before_whoever_waits_for_them():
    library = Frame("/usr/lib/python3.12/threading.py", 1, "join")
    stacks = (
        Stack("main", (library, own(14), own(15)), "result", main=True),
        Stack("beat", (own(3),), "timer"),
        Stack("debit", (own(7),), "lock"),
        Stack("credit", (own(11),), "lock"),
    )
    assert chosen(Answer(1, stacks)) == [(1, 7), (1, 11), (1, 14), (1, 3), (1, 15)]


def test_a_task_comes_before_its_loop_and_a_parent_before_a_childs_second_line():
    loop, task = Stack("main", (own(9),), "io", main=True), Stack("t", (own(4),), task=True)
    parent = Answer(2, (Stack("main", (own(30),)),))
    assert chosen(Answer(1, (loop, task)), parent) == [(1, 4), (2, 30), (1, 9)]


def test_once_the_work_is_done_the_leftover_comes_first():
    answer = Answer(1, (Stack("x", (own(2),)),), (Leftover("timer", "", (own(8),)),), finished=True)
    assert chosen(answer) == [(1, 8), (1, 2)]


def test_a_stack_runs_from_the_library_call_out_to_the_runner():
    inner, wait = (Frame("/usr/lib/python3.12/queue.py", 1, name) for name in ("inner", "get"))
    runner = Frame("/venv/site-packages/_pytest/python.py", 1, "call")
    answer = Answer(1, (Stack("main", (inner, wait, own(5, "test_it"), runner)),))
    assert places.stack_lines(answer, "/app") == ["get (queue.py:1)", "test_it (job.py:5)"]


@pytest.mark.parametrize(
    ("argv", "lines"),
    [
        (["curl", "-s", "http://a/two"], [4]),
        (["/usr/bin/cc", "-c", "main.c", "-o", "main.o"], [5]),
        (["npm exec bundler"], [6]),
        (["curl"], [3, 4]),
        (["sleep", "9"], []),
    ],
)
def test_the_line_that_runs_a_command(argv, lines):
    script = "# curl two\necho curl -s two\ncurl -s $URL/one\ncurl -s $URL/two\n"
    Path("script").write_text(script + "$CC -c main.c\nnpx bundler\n")
    found = sources.lines_that_run(sources.code_in(["script"]), argv)
    assert [(each.line, each.guessed) for each in found] == [(n, len(lines) > 1) for n in lines]


@pytest.mark.parametrize(
    ("start", "is_own"),
    [
        ("#!{bin}/python3\n", False),
        ('#!/bin/sh\n\'\'\'exec\' "{bin}/python3" "$0" "$@"\n', False),
        ("#!/usr/bin/env python3\n", True),
    ],
)
def test_an_environments_launcher_is_not_the_users_code_whatever_its_name(project, start, is_own):
    script = project / "py312" / "bin" / "tool"
    script.parent.mkdir(parents=True)
    script.write_text(start.format(bin=script.parent) + "main()\n")
    assert sources.frame(str(script), 2).own is is_own


def test_goroutines_name_the_test_that_runs_and_not_the_one_that_waits_for_it(project):
    Path("a_test.go").touch()
    dump = f"""SIGQUIT: quit
goroutine 1 gp=0xc0 m=nil [chan receive]:
testing.(*T).Run(0xc0, {{0x1, 0x2}})
\t/go/src/testing/testing.go:10 +0x1
runtime.main()
\t/go/src/runtime/proc.go:2 +0x1

goroutine 7 gp=0xc1 m=nil [sync.Mutex.Lock, 2 minutes]:
sync.(*Mutex).Lock(...)
\t/go/src/sync/mutex.go:3
example.org/app.TestTwice(0xc0?)
\t{project}/a_test.go:12 +0x2
testing.tRunner(0xc0, 0x5)
\t/go/src/testing/testing.go:11 +0x3
created by testing.(*T).Run in goroutine 1
\t/go/src/testing/testing.go:12 +0x4
"""
    answer = go.with_dump(Answer(1), dump, str(project))
    assert answer.test == "TestTwice"
    assert [(s.wait, s.main, s.place.line) for s in answer.stacks] == [("lock", True, 12)]


def test_a_jvm_whose_main_has_returned_names_what_made_the_thread(project):
    Path("Tool.java").write_text("class Tool {\n  Object p = Executors.newCachedThreadPool();\n}")
    dump = """Full thread dump
"pool-1-thread-1" #13 [77] prio=5 waiting on condition
   java.lang.Thread.State: WAITING (parking)
\tat java.util.concurrent.ThreadPoolExecutor.getTask(java.base@21/ThreadPoolExecutor.java:1062)

"DestroyJavaVM" #14 prio=5 waiting on condition
   java.lang.Thread.State: RUNNABLE
"""
    answer = jvm.with_dump(Answer(1), dump, sources.SourceIndex(str(project)))
    assert answer.finished
    assert [(left.name, left.frames[0].line) for left in answer.leftovers] == [
        ("pool-1-thread-1", 2)
    ]


@pytest.mark.parametrize(
    ("line", "column", "written"), [(2, 0, 0), (2, 5, 16), (3, 0, 15), (9, 0, 9)]
)
def test_a_source_map_leads_to_the_line_as_written(project, line, column, written):
    Path("a.ts").touch()
    table = json.dumps({"sources": ["a.ts"], "mappings": ";;AAAA,IAgBA;AADA"})
    url = "data:application/json;base64," + base64.b64encode(table.encode()).decode()
    assert source_maps.original(str(project / "a.js"), url, line, column)[1] == written


@pytest.mark.parametrize(("calls", "guessed"), [(1, [None]), (2, [True, True]), (4, [])])
def test_a_few_calls_that_are_alike_are_each_a_guess(project, calls, guessed):
    Path("job.py").write_text("Thread()\n" + "Timer(9, flush)\n" * calls)
    made = sources.lines_with(["job.py"], "Pool", "Timer", "Thread")
    found = places.places([Answer(1, leftovers=(Leftover("thread", "", made),))], "")
    assert [place.get("guessed") for place in found] == guessed


def test_the_awaits_of_one_function_and_not_of_the_next(project):
    Path("a.js").write_text(
        "it('a', async () => {\n  // await x\n  if (b) {\n    await c()\n  }\n})\nawait d()\n"
    )
    assert [at.line for at in sources.lines_in_block(Frame("a.js", 1), "await")] == [4]


@pytest.mark.parametrize(
    ("code", "lines"),
    [
        ("from lib import Pool\nother.Pool()\npool = Pool(2)\n", [3]),
        ("import lib\nlib.pools.start()\n", [2]),
        ("import lib\n" + "lib.call()\n" * 4, [1]),
        ("import library\nlibrary.call()\n", []),
    ],
)
def test_a_dependency_is_placed_where_it_is_called_or_else_imported(project, code, lines):
    Path("job.py").write_text(code)
    assert [at.line for at in sources.uses_of(["job.py"], r"^(from|import) lib\b")] == lines


def test_a_package_may_be_called_build(project):
    for folder in ("src/app/build", "build"):
        Path(folder).mkdir(parents=True)
        Path(folder, "A.java").touch()
    assert sources.SourceIndex(str(project)).named("A.java") == [
        str(project / "src/app/build/A.java")
    ]


@pytest.mark.parametrize(
    ("line", "wait", "finished"), [(2, "result", False), (4, "timer", True), (8, "result", True)]
)
def test_go_tells_a_timeout_and_a_teardown_by_the_source(project, line, wait, finished):
    Path("a_test.go").write_text(
        "func TestMain(m *testing.M) {\n<-up\nm.Run()\n"
        "select {\ncase <-down:\ncase <-time.After(hour):\n}\n<-gone\n}\n"
    )
    dump = f"goroutine 1 [select]:\napp.TestMain(0x1)\n\t{project}/a_test.go:{line} +0x2\n"
    answer = go.with_dump(Answer(1), dump, str(project))
    assert (answer.stacks[0].wait, answer.finished) == (wait, finished)
