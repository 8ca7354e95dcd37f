"""How many of the stones in rendered slices are found, and how well, with default options."""

import tempfile
from pathlib import Path

import numpy as np
from harness import DATA
from PIL import Image

from mesolith.api.extract import extract
from mesolith.api.files import read
from mesolith.imaging.render import render_slice
from mesolith.imaging.scoring import best_overlaps
from mesolith.shapes.stones import Stones

SEEDS = range(1000, 1003)
SLICES = {
    "as in the paper": {},
    "real crushed stone": {"shapes": "crushed-stone", "touching": 0.3},
    "real river gravel": {"shapes": "river-gravel", "touching": 0.3},
    "dark stones in light paste": {"stone_colour": (80, 74, 66), "paste_colour": (200, 198, 190)},
    "red paste": {"stone_colour": (150, 150, 145), "paste_colour": (215, 85, 130)},
    "60% of the light lost": {"gradient": 0.6},
    "most stones touch": {"touching": 0.7, "fraction": 0.52},
    "0.2 mm a pixel": {"pixel_size": 0.2, "sizes": (4.75, 19.0), "width": 240},
    "0.07 mm a pixel, blur 2 px": {"pixel_size": 0.07, "blur": 2.0, "width": 100, "height": 100},
    "blur 1.5 px, noise 14": {"blur": 1.5, "noise": 14},
    "blur 2.2 px, noise 22": {"blur": 2.2, "noise": 22},
}


def main(photo: Path) -> None:
    print(f"{'slices':<28} {'stones':>6} {'found':>7} {'IoU':>6} {'false':>6} {'area':>7}")
    for name, settings in SLICES.items():
        if "shapes" in settings:
            settings = settings | {"shapes": read(DATA / settings["shapes"] / "test.geojson")}
        overlaps, false, areas = [], 0, np.zeros(2)
        for seed in SEEDS:
            truth = render_slice(seed, **settings)
            Image.fromarray(truth.pixels).save(photo, quality=92)
            found = extract(photo, pixel_size=truth.pixel_size)
            # A stone within 5% of the sand limit may fairly fall on either side of it.
            overlaps.append(best_overlaps(truth.stones[truth.stones.sizes > 2.1], found))
            false += (
                best_overlaps(found, Stones.concatenate([truth.stones, truth.cut])) < 0.5
            ).sum()
            for side, pair in enumerate(((found, truth.stones), (truth.stones, found))):
                areas[side] += pair[0].amounts[best_overlaps(*pair) > 0.5].sum()
        every = np.concatenate(overlaps)
        print(
            f"{name:<28} {len(every):6} {(every > 0.5).mean():7.1%} "
            f"{every[every > 0.5].mean():6.3f} {false:6} {areas[0] / areas[1] - 1:+7.1%}"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch, "slice.jpg"))
