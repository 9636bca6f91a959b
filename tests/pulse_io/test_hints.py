import runpy
import subprocess
import sys
import typing
from types import SimpleNamespace

import pytest

from pulse.base.shapes import decoder
from pulse_io import hints


def test_a_program_that_imports_us_gets_real_types():
    code = "import guard, typing; print(*typing.get_args(guard.Verdict))"
    assert "BLOCK" in subprocess.check_output([sys.executable, "-c", code], text=True).split()


@pytest.mark.parametrize("in_pulse", [False, True])
def test_a_stand_in_behaves_like_the_real_name(in_pulse, monkeypatch):
    if in_pulse:
        monkeypatch.setitem(sys.modules, "pulse_io.bytecode", sys)
    names = SimpleNamespace(**runpy.run_path(hints.__file__))
    assert (names.Literal is not typing.Literal) == in_pulse
    colours = names.Literal["red", "green"]

    class Light(names.NamedTuple):
        colour: colours
        note: names.Any = None

        @property
        def safe(self):
            return self.colour == "green"

    green = decoder(Light)({"colour": "green"})
    assert (green, green.safe, type(green)) == (("green", None), True, Light)
    assert repr(green._replace(note=1)) == "Light(colour='green', note=1)"
    with pytest.raises(TypeError):
        decoder(Light)({"colour": "blue"})
    with pytest.raises(AttributeError):
        green.other = 1
