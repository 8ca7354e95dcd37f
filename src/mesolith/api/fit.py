"""From a library of stones to a shape model."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Literal

from mesolith.api.files import StonesLike, read
from mesolith.errors import MesolithError
from mesolith.models.base import ShapeModel
from mesolith.seeds import Rng
from mesolith.shapes.stones import Stones, View

Method = Literal["subdivision", "ifam"]


def fit(
    stones: StonesLike,
    *,
    method: Method = "subdivision",
    groups: int | Sequence[int] | None = None,
    basis_size: int | Sequence[int] | None = None,
    covariance: str | Sequence[str] | None = None,
    pixel_size: float | None = None,
    view: View | None = None,
    rng: Rng = None,
) -> ShapeModel:
    """Learn the shapes of a library of stones. Nothing needs tuning.

    Parameters
    ----------
    stones : `Stones`, or a file of them
    method : "subdivision", or "ifam" for the paper's Gaussian mixture, whose stones are rougher
    groups : how many shape groups (clusters) to form. IFAM takes several, and BIC chooses.
    basis_size : IFAM's number of Fourier functions, or several for GCV to choose from
    covariance : one of funFEM's 12 models for IFAM, or several for BIC to choose from
    pixel_size : mm per unit of coordinate, for stones with no known scale
    view : "section" or "silhouette", in place of the one that the stones record
    """
    library = read(stones, pixel_size=pixel_size, view=view)
    try:
        model = _fit(library, method, _several(groups), _several(basis_size), covariance, rng)
    except MesolithError as error:
        if isinstance(stones, Stones):
            raise
        raise MesolithError(f"{stones}: {error}") from error
    source = {} if isinstance(stones, Stones) else {"source": Path(stones).name}
    return replace(model, metadata=source | model.metadata)


def _fit(
    library: Stones,
    method: str,
    groups: Sequence[int] | None,
    basis_sizes: Sequence[int] | None,
    covariance: str | Sequence[str] | None,
    rng: Rng,
) -> ShapeModel:
    if method == "ifam":
        from mesolith.models.ifam.fitting import fit_ifam

        return fit_ifam(
            library, basis_sizes=basis_sizes, clusters=groups, covariance=covariance, rng=rng
        )
    if method != "subdivision":
        raise MesolithError(f"The method {method!r} is unknown. Use subdivision or ifam.")
    if basis_sizes is not None or covariance is not None:
        raise MesolithError("A basis size and a covariance model belong to the method ifam.")
    if groups is not None and len(groups) != 1:
        raise MesolithError("Only the method ifam chooses among numbers of groups. Give one.")
    from mesolith.models.generator.fitting import fit_subdivision

    return fit_subdivision(library, groups=groups[0] if groups else None, rng=rng)


def _several(choice: int | Sequence[int] | None) -> Sequence[int] | None:
    return [choice] if isinstance(choice, Integral) else choice
