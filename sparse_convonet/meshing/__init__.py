"""Any field to a mesh."""

from .closed_surface import closed_surface
from .extraction import extract_surface
from .finishing import Finish
from .implicit import seen_facing
from .simplification import simplify
from .solids import sound_shells
from .surface import Surface
from .untangling import fitted, untangled

__all__ = [
    "Finish",
    "Surface",
    "closed_surface",
    "extract_surface",
    "fitted",
    "seen_facing",
    "simplify",
    "sound_shells",
    "untangled",
]
