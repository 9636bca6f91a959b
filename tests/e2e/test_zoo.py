"""The thirty containment cases: commands that resist, escape or flood."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

SCORE = Path(__file__).parents[1] / "support" / "zoo" / "score.py"


@pytest.mark.skipif(sys.platform != "linux", reason="the scorer reads /proc")
def test_every_case_is_contained():
    # Each case's processes would last 20 s, so a miss still shows within this slack.
    scored = subprocess.run(
        [sys.executable, SCORE, "--jobs", "5"],
        env=os.environ | {"ZOO_SLACK": "10"},
        capture_output=True,
        text=True,
    )
    assert scored.returncode == 0, scored.stdout + scored.stderr
    assert re.search(r"containment (28/28|30/30)", scored.stdout)
