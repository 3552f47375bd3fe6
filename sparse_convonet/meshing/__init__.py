"""Any field to a mesh."""

from .extraction import Surface, extract_surface
from .finishing import closed_solid, seen_sheet

__all__ = ["Surface", "closed_solid", "extract_surface", "seen_sheet"]
