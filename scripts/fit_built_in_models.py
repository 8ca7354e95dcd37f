"""Fit the built-in 2D models on the `train` halves in ../shared/data. Takes under a minute."""

from dataclasses import replace
from pathlib import Path

import mesolith as ml
from mesolith.models.registry import FITTED_FOLDER

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SEED = 0

CRUSHED = {
    "folder": "crushed-stone",
    "view": "silhouette",
    "pixel_size": 0.2,
    "source": "crushed stone photographed at about 0.2 mm a pixel, model-labelled (ImageGrains 2); "
    "github.com/yupengxiang/imagegrains, BSD-3-Clause",
}
GRAVEL = {
    "folder": "river-gravel",
    "view": "silhouette",
    "source": "river gravel, outlined by Segmenteverygrain; Zoltan Sylvester, "
    "github.com/zsylvester/segmenteverygrain, Apache-2.0",
}
SANDSTONE = {
    "folder": "sandstone-section",
    "view": "section",
    "source": "sand grains in a thin section by Prodanovic, Milliken and Mehmani (2019, Digital "
    "Rocks Portal project 244), outlined by Segmenteverygrain; Zoltan Sylvester, "
    "github.com/zsylvester/segmenteverygrain, Apache-2.0",
}


def build(name: str, folder: str, source: str, **options: object) -> None:
    model = ml.fit(DATA / folder / "train.geojson", rng=SEED, **options)
    metadata = {"name": name} | model.metadata | {"source": source}
    replace(model, metadata=metadata).save(FITTED_FOLDER / f"{name}.npz")


if __name__ == "__main__":
    build("crushed", **CRUSHED)
    build("gravel", **GRAVEL)
    build("sandstone", **SANDSTONE)
    build("crushed-ifam", method="ifam", **CRUSHED)
