"""Scan in, mesh out."""

from .floor_plan import floor_plan
from .occupancy import occupancy_grid
from .pipeline import encode_scan, mesh_field, reconstruct

__all__ = ["encode_scan", "floor_plan", "mesh_field", "occupancy_grid", "reconstruct"]
