from pathlib import Path

from mesolith.cli._options import Json, Output, PixelSize, Seed
from mesolith.cli._output import show


def train(
    stones: Path,
    /,
    *,
    output: Output,
    width: float = 1.0,
    resolution: int = 512,
    frame: float | None = None,
    epochs: int = 96,
    batch_size: int = 20,
    held_out: float = 0.1,
    many_scales: bool = False,
    resume: bool = False,
    pixel_size: PixelSize = None,
    seed: Seed = None,
    json: Json = False,
) -> None:
    """Train the network of Das et al. (2025), for reconstruct --network. Needs the torch extra.

    Parameters
    ----------
    stones
        A file of 2D stones.
    width
        The share of the paper's features and channels. 0.25 suits a laptop.
    resolution
        Pixels along a picture's side: 512, 256, 128 or 64, which suits a laptop.
    frame
        The length of that side: 50 mm, or with no scale the length that holds 98% of the stones.
    epochs
        Passes over the stones.
    batch_size
        Stones per step.
    held_out
        The share of the stones that is scored but not trained on.
    many_scales
        Train on each stone at 0.25 to 2 times its area.
    resume
        Go on from the checkpoint beside the output.
    """
    from mesolith.api.train import train

    facts = train(
        stones, output, width=width, resolution=resolution, frame=frame, epochs=epochs,
        batch_size=batch_size, held_out=held_out, many_scales=many_scales, resume=resume,
        pixel_size=pixel_size, rng=seed,
    )  # fmt: skip
    last = {name: facts[name][-1] for name in ("training_loss", "held_out_loss")}
    show(facts | last | {"output": output}, json)
