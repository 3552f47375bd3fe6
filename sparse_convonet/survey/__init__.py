"""What a scan is like before any model reads it: its density, noise, axes and sides, and what it will cost."""

from .alignment import find_axes
from .costs import Plan, Workload, check_fits, free_memory
from .order import by_parts, distinct_shuffled
from .patches import Survey
from .sides import find_sides

__all__ = ["Plan", "Survey", "Workload", "by_parts", "check_fits", "distinct_shuffled", "find_axes", "find_sides", "free_memory"]
