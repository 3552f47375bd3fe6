"""Meshes and models against the truth."""

from .meter import Cost, metered
from .metrics import Protocol, surface_metrics

__all__ = ["Cost", "Protocol", "metered", "surface_metrics"]
