"""What all 3D models share, and the default one."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from mesolith.models.base import ShapeModel
from mesolith.models.solid.carving import TRAITS, carve
from mesolith.shapes.spheres import DEFAULT_DETAIL, icosphere
from mesolith.shapes.stones import Stones
from mesolith.storage import Archive


@dataclass(frozen=True, eq=False, repr=False)
class SolidModel(ShapeModel):
    """Makes 3D stones of ``vertices`` each."""

    dimension: ClassVar[int] = 3

    vertices: int = field(default=DEFAULT_DETAIL, kw_only=True)

    def at_detail(self, vertices: int) -> Self:
        """The same model, making surfaces of 42, 162, 642, 2562, 10242 or 40962 vertices."""
        icosphere(vertices)
        return replace(self, vertices=vertices)


@dataclass(frozen=True, eq=False, repr=False)
class CarvedModel(SolidModel):
    """A population of (k, len(TRAITS)) ``recipes``, from which stones are carved."""

    method: ClassVar[str] = "carved"

    recipes: np.ndarray

    def draw(
        self, groups: np.ndarray, sizes: np.ndarray | None, rng: np.random.Generator
    ) -> Stones:
        return carve(
            rng.choice(self.recipes, len(groups)), self.vertices, rng, self.metadata.get("degree")
        )

    def arrays(self) -> dict[str, np.ndarray]:
        return {"recipes": self.recipes}

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        recipes = archive.arrays["recipes"]
        if recipes.shape[1:] != (len(TRAITS),) or not np.isfinite(recipes).all():
            raise ValueError("its recipes are damaged")
        return cls(archive.metadata, recipes)
