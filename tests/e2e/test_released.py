"""What has been released keeps working, and the reference tells the truth about it."""

import json
import os
import re
import shutil
import typing
from pathlib import Path

import pytest
import reference
import surface

from pulse.agents import said_once
from pulse.base import settings, stored
from pulse.base.workspace import Workspace
from pulse.fleet.rules import memory
from pulse.fleet.rules.places import Places
from pulse.fleet.workers import worker_watch
from pulse.runs import attempts, lookup, records
from pulse.runs.result import LIMIT_CODES, Ending, Result

TOP = Path(__file__).parents[2]
#: The samples of whole projects. A later folder may hold only the formats that it changed.
RELEASES = sorted(path.parent for path in TOP.glob("tests/fixtures/formats/*/copy.txt"))


def test_the_public_surface_is_what_was_pinned(pulse):
    pinned, now = set(surface.PINNED.read_text().splitlines()), surface.current(pulse)
    assert pinned - now == set(), "this has been released, and must keep working"
    assert now - pinned == set(), "if this is meant to be public, run tests/support/surface.py"


def test_the_reference_lists_the_commands_as_they_are_declared():
    page = reference.PAGE.read_text(encoding="utf-8")
    assert page == reference.rendered(), "run tests/support/reference.py"


def test_the_reference_has_every_setting_key_ending_code_and_format():
    page = reference.PAGE.read_text(encoding="utf-8").partition(reference.HEADING)[0]
    quoted = set(re.findall(r"`([^`\n]+)`", page))
    tables = [f"[{table}]" for table in settings.TABLES]
    assert {*settings.KEYS, *tables, *Result(), *typing.get_args(Ending)} <= quoted
    for ending, code in LIMIT_CODES.items():
        assert re.search(rf"(?m)^\| {code} \|.*`{ending}`", page)
    names = {
        path.name
        for path in RELEASES[-1].rglob("*.json*")
        if not re.search(r"[0-9a-f]{8}", path.name)
    }
    assert {name for name in names if name not in page} == set()


@pytest.mark.parametrize(
    "page", sorted([*TOP.glob("*.md"), *TOP.glob("docs/*.md")]), ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        text = (page.parent / path if path else page).read_text("utf-8")
        headings = re.findall(r"(?m)^#+ (.*)", text)
        slugs = {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}
        assert not anchor or anchor in slugs, (path, anchor)


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_what_a_release_stored_opens_whole(pulse, release, project):
    shutil.copytree(release, project, dirs_exist_ok=True)
    runs = pulse.json("ps", "--all")
    assert (len(runs["runs"]), runs["problems"]) == (len(os.listdir("work/.pulse/runs")), [])
    assert pulse.json("show", "slow")["diagnosis"]["cause"] == "sleeping"
    assert pulse.json("show", "broken")["error_line"] == "a.c:1:1: error: no"
    assert pulse("logs", "broken").stdout.endswith("error: no\n")

    state = pulse.json("checkpoint", "show")
    assert (state["goal"], len(state["done"]), len(state["blockers"])) == ("Ship it", 2, 1)
    assert pulse.json("checkpoint", "verify")["holds"] == 2
    assert pulse.json("resume")["problems"] == []
    assert [each["strikes"] for each in pulse.json("strikes")["strikes"]] == [1, 3]

    queue = json.loads(Path("work/.pulse/queue/queue.json").read_text())["items"]
    (question,) = (item["ref"] for item in queue if item["kind"] == "question")
    assert pulse.json("queue", "show", question)["answer"] == "Yes"
    rules = ("--rules", "config/rules.json")
    assert pulse.json("rules", "list", *rules)["rules"][0]["action"]["prompt"] == "Summarize"
    assert pulse.json("rules", "project", "list", *rules)["projects"][0]["project"] == "sample"

    workspace = Workspace.find()
    assert said_once.news(workspace, "session", ["told", "new"]) == ["new"]
    assert len(attempts.made(lookup.find(workspace, "slow"))) == 1
    assert pulse.json("queue")["problems"] == []
    (nudges,) = Path("work/.pulse/workers").glob("*/nudges.json")
    assert len(worker_watch.nudges_file(str(nudges.parent)).read().sent) == 1
    places = Places.find("config/rules.json")
    shutil.copytree("state", places.state(""), dirs_exist_ok=True)
    assert list(memory.ticks(places).read().ledgers) == ["morning", "failures"]
    assert list(memory.starts(places)) == ["morning"]


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_releases_arm_record_still_governs_its_watcher(pulse, release):
    (sample,) = release.glob("work/.pulse/runs/web-*/arm.json")
    run = records.Run(
        Workspace.find(), pulse.json("start", "--timeout", "60", "--", "sleep", "60")["run"]
    )
    try:
        # A copy is never trusted, so it is made out to a run of our own.
        arm = json.loads(sample.read_text()) | {"run": run.id, "seal": stored.make_seal(run.folder)}
        Path(run.file("arm.json")).write_text(json.dumps(arm))
        assert pulse("watch", run.id, "--once").returncode in (0, 3)
        kept = json.loads(Path(run.file("arm.json")).read_text())
        assert kept["settings"]["threshold"] == 0.2
        assert kept["alerts"] >= arm["alerts"] == 1
    finally:
        pulse("stop", run.id)
