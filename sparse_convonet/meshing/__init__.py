"""Any field to a mesh."""

from .extraction import extract_surface
from .finishing import Finish
from .seams import Seams, Weld
from .simplification import simplify
from .surface import Surface
from .untangling import untangled
from .whole import whole_surface

__all__ = ["Finish", "Seams", "Surface", "Weld", "extract_surface", "simplify", "untangled", "whole_surface"]
