"""Any field to a mesh."""

from .extraction import extract_surface
from .finishing import Finish
from .implicit import seen_facing
from .seams import Seams, Weld
from .simplification import simplify
from .solids import sound_shells
from .surface import Surface
from .untangling import fitted, untangled
from .whole import whole_surface

__all__ = [
    "Finish",
    "Seams",
    "Surface",
    "Weld",
    "extract_surface",
    "fitted",
    "seen_facing",
    "simplify",
    "sound_shells",
    "untangled",
    "whole_surface",
]
