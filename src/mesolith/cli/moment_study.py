from pathlib import Path

from mesolith.cli._options import Json, Output, PixelSize
from mesolith.cli._output import show


def moment_study(
    stones: Path,
    /,
    *,
    output: Output,
    network: Path | None = None,
    count: int = 500,
    pixel_size: PixelSize = None,
    json: Json = False,
) -> None:
    """Rebuild stones from their moments at 0.25 to 2 times their areas, and report the errors.

    Parameters
    ----------
    stones
        A file of 2D stones.
    network
        A file from train, in place of the default decoder.
    count
        The most stones to use.
    """
    from mesolith.api.moment_study import moment_study
    from mesolith.reports.page import check_output

    check_output(output)
    study = moment_study(stones, network=network, count=count, pixel_size=pixel_size)
    study.save(output)
    show(study.summary() | {"report": output}, json)
