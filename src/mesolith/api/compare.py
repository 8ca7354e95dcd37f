"""How real are the generated stones?"""

from mesolith.api.files import StonesLike, read
from mesolith.reports.comparison import Comparison
from mesolith.seeds import Rng
from mesolith.shapes.stones import Stones


def compare(real: StonesLike, generated: StonesLike, *, rng: Rng = None) -> Comparison:
    """Compare the shapes of two sets of stones, whatever their sizes and orientations.

    The result has a one-sentence ``verdict``, its figures in ``summary()``, and ``save(path)``
    writes the report.
    """
    names = (_name(real, "the first set"), _name(generated, "the second set"))
    return Comparison.of(read(real), read(generated), names, rng)


def _name(source: StonesLike, otherwise: str) -> str:
    return otherwise if isinstance(source, Stones) else str(source)
