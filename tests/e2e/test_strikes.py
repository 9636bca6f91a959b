"""Three strikes, and retrying on purpose."""

from pathlib import Path

from harness import git

NOISY = ("--", "sh", "-c", 'echo "$(date +%T.%N) pid $$: cannot open $(mktemp -u)"; exit 1')


def test_the_third_failure_says_to_stop_and_the_default_still_runs_a_fourth(pulse):
    runs = [pulse("run", *NOISY) for _ in range(4)]
    assert ["shrink the scope" in run.stderr for run in runs] == [False, False, True, True]
    assert runs[3].returncode == 1
    assert pulse.json("strikes")["strikes"][0]["strikes"] == 4
    pulse("strikes", "--clear")
    assert pulse.json("strikes")["strikes"] == []


def test_a_different_error_restarts_the_count_and_success_clears_it(pulse):
    def strikes(error):
        Path("error").write_text(error and f"{Path.cwd()}/{error}.c: no")
        return pulse.json("run", "--", "sh", "-c", "! grep . error")["strikes"]

    assert [strikes(error) for error in ("a", "a", "b", "", "b")] == [1, 2, 1, 0, 1]


def test_refusal_lasts_until_a_file_changes_or_a_way_on_is_chosen(pulse):
    git("init", "-q")
    refusing = ("run", "--strikes", "refuse")
    assert [pulse(*refusing, *NOISY).returncode for _ in range(4)] == [1, 1, 1, 123]
    Path("fix.py").write_text("pass")
    assert [pulse(*refusing, *NOISY).returncode for _ in range(2)] == [1, 123]
    chosen = pulse.json(*refusing, "--choice", "scope", "--ruled-out", "the cache", *NOISY)
    assert (chosen["ending"], chosen["strikes"]) == ("exited", 1)
    assert "the cache" in Path("work/STATE.md").read_text()


def test_an_assumption_pools_commands_and_outlasts_an_edit(pulse):
    git("init", "-q")
    for name in "abc":
        pulse("run", "--assumption", "It is DNS", "--", "cat", name)
    Path("fix.py").write_text("pass")
    fourth = ("run", "--assumption", "it is dns", "--", "true")
    assert pulse.json(*fourth)["ending"] == "refused"
    pulse("strikes", "--choice", "help", "--ruled-out", "DNS")
    assert pulse(*fourth).returncode == 0


def test_a_late_pass_is_flaky_and_each_try_has_a_log(pulse):
    result = pulse.json(
        "run", "--attempts", "5", "--", "sh", "-c", "echo x >>n; [ $(wc -l <n) = 3 ]"
    )
    assert (result["exit_code"], result["flaky"], len(result["earlier_attempts"])) == (0, True, 2)
    assert len(list(Path("work/logs").glob("*.log"))) == 3


def test_all_the_tries_are_one_strike(pulse):
    assert pulse.json("run", "--attempts", "3", "--", "false")["strikes"] == 1
    picky = pulse.json("run", "--attempts", "3", "--retry-on", "timeout", "--", "false")
    assert picky["earlier_attempts"] == []
