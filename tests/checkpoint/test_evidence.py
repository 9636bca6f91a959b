import shutil
import socket
from pathlib import Path

import pytest
from harness import git

import checkpoint
from checkpoint import Evidence, Item, State


def status(evidence):
    (finding,) = checkpoint.verify([Item("x", evidence=(evidence,))], root=".")
    return finding.status


def test_a_file_holds_while_its_content_does():
    file = Path("app")
    file.write_text("whole")
    evidence = checkpoint.file_evidence(file.absolute(), root=".")
    assert (evidence.value, status(evidence)) == ("app", "holds")
    file.write_text("other")
    assert (status(evidence), status(Evidence("file", "app"))) == ("broken", "holds")
    file.write_text("")
    assert status(Evidence("file", "app")) == "broken"
    file.unlink()
    assert status(evidence) == "broken"


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_commit_holds_while_a_branch_has_it():
    assert status(Evidence("commit", "abc1234")) == "unverifiable"
    git("init", "-b", "main")
    git("commit", "--allow-empty", "-m", "one")
    git("switch", "-c", "side")
    git("commit", "--allow-empty", "-m", "two")
    evidence = checkpoint.commit_evidence("HEAD", repository=".")
    assert status(evidence) == "holds"
    git("switch", "main")
    assert status(evidence) == "holds"
    git("branch", "-D", "side")
    assert status(evidence) == status(Evidence("commit", "--all")) == "broken"
    git("switch", "--orphan", "unborn")
    assert status(evidence) == "broken"
    with pytest.raises(ValueError, match="not a commit"):
        checkpoint.commit_evidence("absent", repository=".")


def test_a_port_holds_while_something_listens():
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        evidence = Evidence("port", str(server.getsockname()[1]))
        assert status(evidence) == "broken"
        server.listen()
        assert status(evidence) == "holds"
    assert status(Evidence("port", "http")) == "unverifiable"


def test_evidence_can_be_typed_by_a_person():
    (item,) = State(b"# Done\n- Built (File: dist/my app) twice (commit: abc1234)").items("done")
    evidence = (Evidence("file", "dist/my app"), Evidence("commit", "abc1234"))
    assert item == Item("Built twice", None, evidence)
