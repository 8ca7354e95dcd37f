from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from mesolith.cli._options import Json, Seed
from mesolith.cli._output import show


def compare(
    real: Path,
    generated: Path,
    /,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    seed: Seed = None,
    json: Json = False,
) -> None:
    """Say how real generated stones are, and write a report.

    Parameters
    ----------
    real
        A file of real stones.
    generated
        A file of generated stones.
    output
        The report, an .html file.
    """
    import mesolith
    from mesolith.reports.page import check_output

    if output:
        check_output(output)
    comparison = mesolith.compare(real, generated, rng=seed)
    if output:
        comparison.save(output)
    show(comparison.summary() | {"report": output}, json)
