"""The choices that turn a mesh into a solver's deck."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from mesolith import __version__
from mesolith.errors import MesolithError
from mesolith.meshing.mesh import Mesh
from mesolith.physics import Load
from mesolith.physics.loads import Step, check_load, load_step
from mesolith.physics.materials import Material, Materials, Solid
from mesolith.physics.parts import Part
from mesolith.specimens.domain import positive

TONNES_PER_MM3 = 1e-12  # in one kg/m³


@dataclass(frozen=True)
class DeckOptions:
    """What `mesolith.write` takes for an ``.inp`` or ``.k`` file."""

    materials: Materials
    load: Load = "compression"
    axis: str | None = None
    strain: float | None = None
    element_type: str | None = None
    plane: Literal["stress", "strain"] | None = None
    thickness: float | None = None

    def check(self, dimension: int) -> None:
        check_load(self.load, self.axis, self.strain, dimension)
        if dimension == 3 and (self.plane or self.thickness is not None):
            raise MesolithError("A 3D deck has no plane state and no thickness. Leave them out.")
        if self.plane not in (None, "stress", "strain"):
            raise MesolithError(f"The plane state {self.plane!r} is unknown. Use stress or strain.")
        positive(thickness=self.depth)

    @property
    def depth(self) -> float:
        """The thickness of a 2D deck in mm."""
        return 1.0 if self.thickness is None else self.thickness

    def step(self, mesh: Mesh) -> Step | None:
        self.check(mesh.dimension)
        return load_step(mesh, self.load, self.axis, self.strain, self.depth)


def heading(step: Step | None) -> list[str]:
    """ASCII lines that tell the reader of a deck what it is."""
    lines = [f"Mesoscale concrete from mesolith {__version__}, in mm, N, MPa, tonnes and seconds"]
    if step is not None:
        facts = step.summary()
        lines.append(f"Load: {facts['load']} along {facts['axis']}")
        lines += textwrap.wrap(f"Result: {facts['result']}", 76)
    return lines


def stated(materials: Mapping[str, Material]) -> dict[str, Any]:
    """The values written, for a summary."""
    return {
        name: {key: value for key, value in vars(material).items() if key != "plasticity"}
        | ({"plasticity": True} if isinstance(material, Solid) and material.plasticity else {})
        for name, material in materials.items()
    }


def deck_summary(types: list, materials: dict[str, Material], step: Step | None) -> dict[str, Any]:
    return {"element_types": types, "materials": stated(materials)} | (
        step.summary() if step else {}
    )


def materials_of(parts: list[Part]) -> dict[str, Material]:
    return {part.name: part.material for part in parts}
