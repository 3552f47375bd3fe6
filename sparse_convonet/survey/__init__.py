"""What a scan is like before any model reads it: its density, noise, axes and sensor, and what it will cost."""

from .alignment import find_axes
from .costs import Plan, Workload, check_fits, estimate
from .order import by_parts
from .patches import Survey
from .tidying import FINER, tidy

__all__ = ["FINER", "Plan", "Survey", "Workload", "by_parts", "check_fits", "estimate", "find_axes", "tidy"]
