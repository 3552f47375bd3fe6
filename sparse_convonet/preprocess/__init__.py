"""What a scan needs before a model reads it: cleaning, and one estimator each of its scale, gravity and viewpoint."""

from .alignment import align
from .cleaning import FINER, clean
from .order import by_parts
from .patches import Patches

__all__ = ["FINER", "Patches", "align", "by_parts", "clean"]
