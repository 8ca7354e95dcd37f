"""The default generator's fit, sampling and steering, through Python and the command line."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from harness import DATA, command, row, seconds
from sklearn.mixture import GaussianMixture

import mesolith as ml
from mesolith.shapes.radial import radii


def fits(folder: Path) -> None:
    gravel = ml.read(DATA / "river-gravel/train.geojson")
    libraries = (gravel[:100], gravel[:1000], ml.sample("crushed", 100_000, rng=0))
    for stones in libraries:
        stones.save(path := folder / "stones.npz")
        timing = command("fit", path, "-o", folder / "model.npz", repeats=1)
        row(f"mesolith fit, {len(stones):,} stones", *timing)
    row("ml.fit, 1,000 stones", seconds(partial(ml.fit, gravel[:1000], rng=0), repeats=1))

    harmonics = np.fft.rfft(np.log(radii(gravel[:1000], 128)[0]))[:, 1:18].copy().view(float)
    mixture = GaussianMixture(8, random_state=0)
    wall = seconds(partial(mixture.fit, harmonics), repeats=1)
    row("  baseline: a Gaussian mixture on 17 harmonics (AUC about 0.9)", wall)


def samples(folder: Path) -> None:
    jobs = [
        ("crushed", 400, {}),
        ("crushed", 100_000, {}),
        ("crushed", 10_000, {"groups": [1]}),
        ("crushed", 10_000, {"aspect_ratio": 1.8}),
        ("crushed", 1000, {"aspect_ratio": 1.8, "angularity": 0.45}),
        ("crushed-ifam", 100_000, {}),
        ("polygon", 100_000, {}),
    ]
    for name, count, options in jobs:
        ml.sample(name, 1, **options)
        job = partial(ml.sample, name, count, rng=0, **options)
        wall = seconds(job, repeats=1 if options else 2)
        title = f"ml.sample, {name}, {count:,} stones {' '.join(options)}"
        row(title, wall, remark=f"{count / wall:,.0f} a second")
    for count, suffix in ((10, "geojson"), (10_000, "geojson"), (100_000, "npz")):
        arguments = ("sample", "crushed", "-n", count, "-o", folder / f"new.{suffix}")
        row(f"mesolith sample, {count:,} stones to .{suffix}", *command(*arguments, repeats=1))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        samples(Path(scratch))
        fits(Path(scratch))
