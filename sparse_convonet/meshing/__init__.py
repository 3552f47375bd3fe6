"""Any field to a mesh."""

from .extraction import extract_surface
from .finishing import closed_solid, seen_sheet
from .surface import Surface
from .whole import whole_surface

__all__ = ["Surface", "closed_solid", "extract_surface", "seen_sheet", "whole_surface"]
