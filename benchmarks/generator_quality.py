"""How real, new, valid and steerable the default generator's stones are. About eight minutes.

Name any of realism, small, validity, steering and others to run only those.
"""

import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import shapely
from harness import DATA, SHARED

import mesolith as ml
from mesolith.models.du_sun import grown_polygons
from mesolith.shapes.descriptors import descriptors
from mesolith.shapes.polygons import to_polygons

SETS = {"crushed": "crushed-stone", "gravel": "river-gravel", "sandstone": "sandstone-section"}
SEEDS = (1, 2, 3)
FIGURES = ("auc", "novelty", "novelty_low")


def scored(train: ml.Stones, test: ml.Stones, seed: int) -> list[float]:
    """The acceptance check's figures for a default fit."""
    made = ml.fit(train, rng=seed).sample(len(test), rng=seed)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / f"{name}.geojson" for name in ("test", "made", "train")]
        for path, stones in zip(paths, (test, made, train), strict=True):
            ml.write(path, stones)
        check = [sys.executable, SHARED / "checks/realism.py", *paths[:2], "--train", paths[2]]
        score = json.loads(subprocess.run(check, capture_output=True, check=True).stdout)
    return [score[name] for name in FIGURES]


def report(title: str, scores: list[list[float]]) -> None:
    means = zip(FIGURES, np.mean(scores, axis=0), strict=True)
    figures = "  ".join(f"{name} {value:.3f}" for name, value in means)
    print(f"{title:<44} {figures}  (auc by seed: {[score[0] for score in scores]})", flush=True)


def shuffled(stones: ml.Stones, seed: int) -> ml.Stones:
    return stones[np.random.default_rng(seed).permutation(len(stones))]


def realism(most: int | None = None) -> None:
    for folder in SETS.values():
        train, test = (ml.read(DATA / folder / f"{half}.geojson") for half in ("train", "test"))
        scores = [scored(shuffled(train, seed)[:most], test, seed) for seed in SEEDS]
        report(f"{folder}, {most or len(train)} stones", scores)


def small() -> None:
    realism(100)


def others() -> None:
    """Libraries of other kinds, each split in halves."""
    gravel = ml.read(DATA / "river-gravel/train.geojson")
    libraries = {
        "all of labels-2.tif": ml.extract(DATA / "crushed-stone/labels-2.tif"),
        "all of beach-labels.tif": ml.extract(DATA / "gravel-photos/beach-labels.tif"),
        "gravel stretched 4 times": gravel.transformed(np.diag([4.0, 1.0])),
        "exact convex polygons": grown_polygons(1400, np.random.default_rng(1)),
    }
    for title, stones in libraries.items():
        mixed, half = shuffled(stones, 0), len(stones) // 2
        report(f"{title}, {half} stones", [scored(mixed[:half], mixed[half:], 1)])
    mixed = shuffled(gravel, 0)
    report("gravel, 30 stones", [scored(mixed[:30], mixed[30:630], 1)])


def validity() -> None:
    invalid = 0
    for seed in range(50):
        stones = ml.sample(list(SETS)[seed % len(SETS)], 20_000, rng=seed)
        invalid += np.count_nonzero(~shapely.is_valid(to_polygons(stones)) | (stones.amounts <= 0))
    print(f"invalid outlines in 1,000,000: {invalid}", flush=True)


def steering() -> None:
    worst = 0.0
    for name in SETS:
        usual = descriptors(ml.sample(name, 2000, rng=0))
        for key in ("aspect_ratio", "roundness", "angularity"):
            for wanted in np.percentile(usual[key], [5, 50, 95]):
                stones = ml.sample(name, 200, rng=1, **{key: wanted})
                worst = max(worst, abs(descriptors(stones, [key])[key].mean() / wanted - 1))
    print(f"worst steered mean of 27 requests: {worst:.2%} off", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    jobs = {job.__name__: job for job in (realism, small, validity, steering, others)}
    for chosen in sys.argv[1:] or jobs:
        jobs[chosen]()
