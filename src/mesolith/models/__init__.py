"""Shape models: what is learned from stones, and makes new ones."""

from mesolith.models.base import ShapeModel
from mesolith.models.registry import BUILT_IN, ModelLike, builtin, load_model

__all__ = ["BUILT_IN", "ModelLike", "ShapeModel", "builtin", "load_model"]
