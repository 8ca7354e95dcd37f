"""How objects show themselves in a notebook."""

from abc import ABC, abstractmethod
from importlib import import_module
from typing import Any


class Shown(ABC):
    """Shows a picture and its summary in Jupyter."""

    @abstractmethod
    def summary(self) -> dict[str, Any]: ...

    def _repr_html_(self) -> str:
        # Imported by name: the reports build on the types that they show.
        return import_module("mesolith.reports.notebook").as_html(self)
