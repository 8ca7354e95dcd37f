"""The IFAM fit, sampling and `compare`, through Python and the command line."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
from harness import DATA, SHARED, command, row, seconds
from sklearn.mixture import GaussianMixture

import mesolith as ml
from mesolith.models.ifam.funfem import search

# Measured on the same kind of machine; R does not install from PyPI.
R_SECONDS = 119
CLUSTERS = range(2, 16)


def fit_of_r() -> None:
    path = SHARED / "reference/funfem-fixtures/aggregate1064/coefs.csv"
    rows = np.loadtxt(path, delimiter=",")
    wall = seconds(lambda: search(rows, CLUSTERS, ["AkjBk"], np.random.default_rng(0)))
    remark = f"{R_SECONDS / wall:.0f} times R's {R_SECONDS} s"
    row("funFEM: 1,064 curves, p = 27, K = 2..15, 50 passes", wall, remark=remark)
    mixtures = [GaussianMixture(k, tol=0, max_iter=50, random_state=0) for k in CLUSTERS]
    wall = seconds(lambda: [mixture.fit(rows) for mixture in mixtures], repeats=1)
    row("  baseline: scikit-learn's GaussianMixture, same K and passes", wall)


def pipeline(folder: Path) -> None:
    small, gravel = DATA / "crushed-stone/train.geojson", DATA / "river-gravel/train.geojson"
    model, large = folder / "model.npz", folder / "large.npz"
    ml.sample("gravel", 10_000, rng=0).save(large)
    for name, library in (("591", small), ("10,000", large)):
        stones = ml.read(library)
        wall = seconds(lambda stones=stones: ml.fit(stones, method="ifam", rng=0), repeats=2)
        row(f"ml.fit, IFAM, {name} stones", wall)
        arguments = ("fit", library, "--method", "ifam", "-o", model)
        row(f"mesolith fit --method ifam, {name} stones", *command(*arguments, repeats=1))

    fitted = ml.load_model(model)
    for count in (100_000, 1_000_000):
        wall = seconds(lambda count=count: fitted.sample(count, rng=0), repeats=2)
        row(f"model.sample, IFAM, {count:,} stones", wall, remark=f"{count / wall:,.0f} a second")
    for suffix in ("npz", "geojson", "csv", "svg", "png"):
        arguments = ("sample", model, "-n", 10_000, "-o", folder / f"new.{suffix}")
        row(f"mesolith sample, 10,000 stones to .{suffix}", *command(*arguments, repeats=1))

    made, report = folder / "new.geojson", folder / "report.html"
    row(
        "mesolith compare, 1,590 and 10,000 stones", *command("compare", gravel, made, "-o", report)
    )
    row(
        "mesolith compare, 10,000 and 10,000 stones", *command("compare", large, made, "-o", report)
    )
    wall = seconds(lambda: ml.compare(large, made, rng=0).save(report), repeats=2)
    row("ml.compare with its report, 10,000 and 10,000 stones", wall)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    row("mesolith --help", *command("--help", repeats=10))
    fit_of_r()
    with tempfile.TemporaryDirectory() as scratch:
        pipeline(Path(scratch))
