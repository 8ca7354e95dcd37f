import pytest
from PIL import Image

from mesolith.imaging.render import render_slice

# Granite in plain grey paste: the crystals differ more from each other than from the paste.
GRANITE = {"stone_colour": (150, 148, 146), "paste_colour": (132, 128, 118), "speckle": 25}


@pytest.fixture(scope="session")
def granite(tmp_path_factory):
    """Draw a slice with low contrast and speckled stones, and return its file and the truth."""

    def drawn(seed, side=80, **options):
        truth = render_slice(seed, width=side, height=side, **GRANITE | options)
        path = tmp_path_factory.mktemp("granite") / f"slice-{seed}.png"
        Image.fromarray(truth.pixels).save(path, compress_level=1)
        return path, truth

    return drawn
