"""Scan in, mesh out."""

from .encoding import encode_scan
from .floor_plan import floor_plan
from .occupancy import occupancy_grid
from .pipeline import mesh_field, reconstruct

__all__ = ["encode_scan", "floor_plan", "mesh_field", "occupancy_grid", "reconstruct"]
