"""Scan in, mesh out."""

from .encoding import encode_scan
from .occupancy import occupancy_grid
from .pipeline import mesh_field, reconstruct

__all__ = ["encode_scan", "mesh_field", "occupancy_grid", "reconstruct"]
