"""What a scan is like before any model reads it: its density, noise, axes and sensor, and what it will cost."""

from .alignment import find_axes
from .costs import Plan, Workload, check_fits, estimate, free_memory
from .order import by_parts, distinct_shuffled
from .patches import Survey
from .sensor import find_sensor

__all__ = [
    "Plan",
    "Survey",
    "Workload",
    "by_parts",
    "check_fits",
    "distinct_shuffled",
    "estimate",
    "find_axes",
    "find_sensor",
    "free_memory",
]
