from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from mesolith.cli._options import Json
from mesolith.cli._output import show


def demo(
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"])] = Path("mesolith-demo"),
    json: Json = False,
) -> None:
    """Go from a rendered picture to a solver's deck, with no data.

    Parameters
    ----------
    output
        The folder for the pictures, the report and the deck.
    """
    import mesolith

    show(mesolith.demo(output), json)
