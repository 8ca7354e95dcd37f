"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

Output = Annotated[
    Path, Parameter(name=["--output", "-o"], help="The file to write; its suffix picks the format.")
]
Seed = Annotated[
    int | None, Parameter(help="Repeats a result. Without it, one is drawn, shown and stored.")
]
PixelSize = Annotated[float | None, Parameter(help="Millimetres per pixel, where none is stored.")]
View = Annotated[
    Literal["section", "silhouette"] | None,
    Parameter(help="Saw cuts and CT slices, or loose stones. Sections, if none is stored."),
]
Json = Annotated[bool, Parameter(help="Print the summary as JSON.", show_default=False)]
