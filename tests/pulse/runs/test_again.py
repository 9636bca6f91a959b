from pulse.runs.spec import Spec


def test_options_go_with_the_one_that_they_depend_on():
    step = Spec(["pytest"], ".", step="test", needs=("src",), idle=5.0)
    assert step.again(step=None) == "pulse run --idle 5 -- pytest"
