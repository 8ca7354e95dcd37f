from .api.compare import compare as compare
from .api.files import read as read
from .api.files import write as write
from .errors import MesolithError as MesolithError
from .errors import MesolithWarning as MesolithWarning
from .models.base import ShapeModel as ShapeModel
from .shapes.stones import Stones as Stones

__version__: str
from .api.extract import extract as extract
from .api.fit import fit as fit
from .api.sample import sample as sample
from .models.registry import load_model as load_model
