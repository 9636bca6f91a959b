"""Choose the lines that explain a failure."""

from collections.abc import Sequence

from budget import signs
from budget.lines import Line
from budget.steps import failed_steps


def choose(lines: Sequence[Line], count: int) -> list[Line]:
    lines = [line for line in lines if line.text]
    step = failed_steps([line.text for line in lines])[0]
    scores = {index: 1 / (step.stop - index) for index in step}
    for index in step:
        if weight := signs.weigh(lines[index].text):
            for near in range(max(index - 1, step.start), min(index + 5, step.stop)):
                scores[near] = max(scores[near], weight / (1 + abs(near - index)))
    return [lines[index] for index in sorted(sorted(scores, key=lambda i: -scores[i])[:count])]
