"""What every shape model can do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from mesolith.errors import MesolithError
from mesolith.seeds import Rng, seeded
from mesolith.shapes.stones import Stones
from mesolith.storage import Archive, PathLike


@dataclass(frozen=True, eq=False, repr=False)
class ShapeModel(ABC):
    """Makes new stones. ``metadata`` says what it was fitted on, with the ``view`` and ``seed``."""

    method: ClassVar[str]
    dimension: ClassVar[int] = 2

    metadata: dict[str, Any]

    @property
    def group_weights(self) -> np.ndarray:
        """Each shape group's share of the stones, by count."""
        return np.ones(1)

    @abstractmethod
    def draw(
        self, groups: np.ndarray, sizes: np.ndarray | None, rng: np.random.Generator
    ) -> Stones:
        """One valid stone, of any scale, for each entry of ``groups`` (counted from 0)."""

    @abstractmethod
    def arrays(self) -> dict[str, np.ndarray]:
        """The fitted parameters, for the model's file."""

    @classmethod
    @abstractmethod
    def from_archive(cls, archive: Archive) -> Self:
        """The inverse of `save`."""

    def sample(self, count: int, *, sizes: ArrayLike | None = None, rng: Rng = None) -> Stones:
        """``count`` new stones about the origin, of size 1 or of ``sizes`` in mm."""
        if count < 1:
            raise MesolithError(f"Cannot sample {count} stones. Ask for 1 or more.")
        generator, seed = seeded(rng)
        wanted = None if sizes is None else np.broadcast_to(np.asarray(sizes, float), count)
        groups = generator.choice(len(self.group_weights), count, p=self.group_weights)
        stones = self.draw(groups, wanted, generator)
        return replace(
            stones.centred().scaled((1 if wanted is None else wanted) / stones.sizes),
            unit="px" if wanted is None else "mm",
            view=self.metadata.get("view", "section"),
            properties={"group": groups + 1},
            metadata={"method": self.method, "seed": seed},
        )

    def summary(self) -> dict[str, Any]:
        return {"method": self.method, "dimension": self.dimension} | self.metadata

    def save(self, path: PathLike) -> None:
        Archive("model", self.arrays(), self.metadata | {"method": self.method}).save(path)
