"""Any field to a mesh."""

from .extraction import extract_surface
from .finishing import Finish
from .implicit import seen_facing
from .seams import Seams, Weld
from .surface import Surface
from .whole import whole_surface

__all__ = ["Finish", "Seams", "Surface", "Weld", "extract_surface", "seen_facing", "whole_surface"]
