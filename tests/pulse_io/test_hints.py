import typing

import pytest

from pulse.base.shapes import decoder
from pulse_io import hints


@pytest.mark.parametrize("names", [typing, hints])
def test_a_stand_in_behaves_like_the_real_name(names):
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
