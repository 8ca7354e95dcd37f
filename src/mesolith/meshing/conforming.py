"""From a specimen to a mesh whose faces follow its stones, in 2D or 3D."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from mesolith.errors import MesolithError
from mesolith.meshing import nodes
from mesolith.meshing.cells import cell_amounts
from mesolith.meshing.interfaces import with_cohesive
from mesolith.meshing.mesh import Block, Mesh, Phase
from mesolith.meshing.scene import Scene
from mesolith.specimens.domain import positive
from mesolith.specimens.specimen import Specimen

MAX_ELEMENTS = 20_000_000


@dataclass(frozen=True)
class Recipe:
    """The checked arguments of `mesolith.mesh`."""

    element_size_mm: float
    itz_mm: float = 0.0
    cohesive: str | None = None
    order: int = 1
    pores: str = "holes"

    def __post_init__(self) -> None:
        positive(element_size=self.element_size_mm)
        if self.itz_mm != 0:
            positive(ITZ_thickness=self.itz_mm)
        choices: dict[str, tuple[Any, ...]] = {
            "cohesive": (None, "stones", "all"),
            "order": (1, 2),
            "pores": ("holes", "phase"),
        }
        for name, allowed in choices.items():
            if (value := getattr(self, name)) not in allowed:
                words = " or ".join(str(choice) for choice in allowed if choice)
                raise MesolithError(f"{name}={value!r} is unknown. Use {words}.")
        if self.cohesive and self.itz_mm:
            raise MesolithError(
                "The ITZ is either a layer of real thickness or cohesive elements. Ask for one."
            )
        if self.cohesive and self.order == 2:
            raise MesolithError(
                "Cohesive elements are linear (COH2D4, COH3D6) and cannot join quadratic solids. "
                "Use order 1, or an ITZ of real thickness."
            )


def conforming_mesh(specimen: Specimen, recipe: Recipe) -> Mesh:
    """Triangles or tetrahedra, with whatever the recipe adds to them."""
    scene = Scene.of(specimen.domain, specimen.stones, specimen.pores)
    if specimen.dimension == 2:
        from mesolith.meshing.triangles import triangulate as fill
    else:
        from mesolith.meshing.tetrahedra import tetrahedralise as fill
    points, blocks = fill(scene, recipe.element_size_mm, recipe.itz_mm, MAX_ELEMENTS)
    voids = 0.0
    if recipe.pores == "holes":
        pores = blocks[0][blocks[0].phase == Phase.PORE]
        voids = float(cell_amounts(points, pores.cells, pores.shape).sum())
        blocks = [block[block.phase != Phase.PORE] for block in blocks]
    if recipe.cohesive:
        points, blocks = with_cohesive(points, blocks[0], everywhere=recipe.cohesive == "all")
    points, blocks = nodes.compacted(points, blocks)
    if recipe.order == 2:
        points, blocks = nodes.quadratic(points, blocks)
    return replace(_assembled(specimen, scene, recipe, points, blocks), voids=voids)


def _assembled(
    specimen: Specimen, scene: Scene, recipe: Recipe, points: np.ndarray, blocks: list[Block]
) -> Mesh:
    sets = nodes.side_sets(points) | {"surface": nodes.on_boundary(scene, points, blocks)}
    periodic = nodes.periodic_pairs(scene, points, blocks, sets)
    if periodic is None:
        raise MesolithError(
            "The nodes on two periodic sides could not be made to match. "
            "Try a slightly different element size."
        )
    names = specimen.stones.properties.get("source", np.full(len(specimen.stones), "aggregate"))
    sources, of_stone = np.unique(names, return_inverse=True)
    facts = {name: value for name, value in asdict(recipe).items() if value}
    return Mesh(
        points,
        tuple(blocks),
        sets,
        periodic,
        tuple(map(str, sources)) or ("aggregate",),
        of_stone.astype(np.int32),
        facts | {"domain": str(specimen.domain), "seed": specimen.seed},
        specimen.domain,
    )
