"""What a scan is like before any model reads it: its density, noise, axes, up and sensor, and what it will cost."""

from .alignment import align
from .costs import Plan, Workload, check_fits, estimate
from .order import by_parts
from .patches import Survey
from .tidying import FINER, tidy

__all__ = ["FINER", "Plan", "Survey", "Workload", "align", "by_parts", "check_fits", "estimate", "tidy"]
