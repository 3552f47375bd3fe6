"""Any field to a mesh."""

from .extraction import extract_surface
from .finishing import Finish
from .seams import Seams, welded
from .surface import Surface
from .whole import whole_surface

__all__ = ["Finish", "Seams", "Surface", "extract_surface", "welded", "whole_surface"]
