"""Meshes and models against the truth."""

from .meter import metered
from .metrics import Protocol, surface_metrics

__all__ = ["Protocol", "metered", "surface_metrics"]
