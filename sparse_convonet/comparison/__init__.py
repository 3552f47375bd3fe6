"""Several methods under one budget, on the same scenes."""

from .contest import DEFAULT_METHODS, Terms, compare

__all__ = ["DEFAULT_METHODS", "Terms", "compare"]
