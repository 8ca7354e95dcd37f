"""An ultrasonic pulse through concrete, in scikit-fem: the scattered wave and the pulse velocity.

python examples/ultrasonic_pulse.py [FOLDER]

Units are mm, µs, GPa and g/cm³, which go together.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import skfem
from scipy.sparse.linalg import splu
from skfem.helpers import ddot, div, dot, sym_grad
from skfem.models.elasticity import lame_parameters

import mesolith as ml

LENGTH, HEIGHT = 80, 40
FREQUENCY, DELAY = 0.35, 3.2
TIMES = np.arange(0, 29, 0.08)
# Young's modulus, Poisson's ratio and density.
MORTAR, AGGREGATE = (25, 0.2, 2.2), (70, 0.2, 2.65)


def pulse(time: np.ndarray) -> np.ndarray:
    """A Ricker wavelet, whose peak is at ``DELAY``."""
    phase = (np.pi * FREQUENCY * (time - DELAY)) ** 2
    return (1 - 2 * phase) * np.exp(-phase)


def onset(signal: np.ndarray) -> float:
    """When the signal first reaches a tenth of its peak, as a pulse velocity meter times it."""
    levels = np.abs(signal) / np.abs(signal).max()
    after = np.argmax(levels > 0.1)
    return np.interp(0.1, levels[after - 1 : after + 1], TIMES[after - 1 : after + 1])


def send_pulse(mesh: ml.Mesh, materials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Press on the left side, in plane strain. ``materials`` has a row for each phase.

    Returns each node's speed, (times, nodes), and the mean velocity of the right side, (times,).
    """
    (block,) = mesh.blocks
    triangles = skfem.MeshTri(mesh.points.T.copy(), block.cells.T.copy())
    basis = skfem.Basis(triangles, skfem.ElementVector(skfem.ElementTriP1()))
    young, poisson, density = materials[block.phase].T[:, :, None]
    lame, shear = lame_parameters(young, poisson)
    stiffness = skfem.BilinearForm(
        lambda u, v, _: 2 * shear * ddot(sym_grad(u), sym_grad(v)) + lame * div(u) * div(v)
    ).assemble(basis)
    mass = skfem.BilinearForm(lambda u, v, _: density * dot(u, v)).assemble(basis)
    sender, receiver = (
        skfem.LinearForm(lambda v, _: v[0] / HEIGHT).assemble(basis.boundary(on_side))
        for on_side in (lambda x: np.isclose(x[0], 0), lambda x: np.isclose(x[0], LENGTH))
    )
    # The long sides slide, so that a plane wave stays plane until it meets a stone.
    sliding = basis.nodal_dofs[1, np.concatenate([mesh.node_sets["ymin"], mesh.node_sets["ymax"]])]
    free = basis.complement_dofs(sliding)
    stiffness, mass = stiffness[free][:, free], mass[free][:, free]

    # The trapezoidal rule is stable however small the elements in the gaps are.
    step = TIMES[1]
    solver = splu(
        (mass + step**2 / 4 * stiffness).tocsc(), "MMD_AT_PLUS_A", options={"SymmetricMode": True}
    )
    displacement, velocity = np.zeros(len(free)), np.zeros(len(free))
    history = np.zeros((len(TIMES), basis.N), np.float32)
    for row, time in enumerate(TIMES[:-1], 1):
        displacement += step / 2 * velocity
        force = pulse(time + step / 2) * sender[free] - stiffness @ displacement
        velocity += step * solver.solve(force)
        displacement += step / 2 * velocity
        history[row, free] = velocity
    return np.hypot(
        history[:, basis.nodal_dofs[0]], history[:, basis.nodal_dofs[1]]
    ), history @ receiver


def main(folder: Path) -> dict[str, float]:
    """The pulse velocity in m/s, in the concrete and in its mortar alone."""
    domain = ml.Box(LENGTH, HEIGHT, edges="sawn")
    specimen = ml.pack("crushed", domain, ml.Grading.fuller(4.75, 16), 0.4, gap=0.4, rng=1)
    mesh = ml.mesh(specimen, element_size=0.6)
    figure, axes = plt.subplots(2, 2, figsize=(11, 6), layout="constrained")
    *snapshots, signals = axes.flat
    found = {}
    for name, stones in (("mortar", MORTAR), ("concrete", AGGREGATE)):
        speeds, signal = send_pulse(mesh, np.array([MORTAR, stones]))
        found[name] = 1000 * LENGTH / (onset(signal) - onset(pulse(TIMES)))
        signals.plot(TIMES, signal * HEIGHT, label=f"{name}: {found[name]:.0f} m/s")
        print(f"Pulse velocity in {name}: {found[name]:.0f} m/s")
    signals.set(xlabel="Time (µs)", ylabel="Far side (mm/s per kPa)")
    signals.legend()
    outlines = specimen.pieces()
    for panel, time in zip(snapshots, (8, 14, 20), strict=True):
        shown = speeds[np.searchsorted(TIMES, time)]
        colours = {"cmap": "magma", "shading": "gouraud", "vmax": 0.6 * speeds.max(axis=1).mean()}
        panel.tripcolor(*mesh.points.T, mesh.blocks[0].cells, shown, **colours)
        for stone in range(len(outlines)):
            panel.fill(*outlines.vertices_of(stone).T, fill=False, color="w", linewidth=0.4)
        panel.set(
            title=f"Particle speed at {time} µs", aspect=1, xlim=(0, LENGTH), ylim=(0, HEIGHT)
        )
        panel.set(xlabel="x (mm)", ylabel="y (mm)")
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / "ultrasonic_pulse.png", dpi=130)
    return found


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "ultrasonic_pulse"))
