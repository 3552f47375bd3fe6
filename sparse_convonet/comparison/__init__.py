"""Several methods under one budget, on the same scenes."""

from .contest import DEFAULT_METHODS, compare
from .terms import Terms

__all__ = ["DEFAULT_METHODS", "Terms", "compare"]
