"""Scan in, mesh out."""

from .pipeline import reconstruct

__all__ = ["reconstruct"]
