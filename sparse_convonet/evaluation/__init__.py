"""Meshes and models against the truth."""

from .meter import Cost, metered
from .metrics import METRES, Protocol, surface_metrics

__all__ = ["METRES", "Cost", "Protocol", "metered", "surface_metrics"]
