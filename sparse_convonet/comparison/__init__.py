"""Several methods under one budget, on the same scenes."""

from .protocol import Terms
from .runs import DEFAULT_METHODS, compare

__all__ = ["DEFAULT_METHODS", "Terms", "compare"]
