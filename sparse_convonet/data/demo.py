"""The room that the demo reconstructs."""

import numpy as np

from .scenes.rooms import generate_room
from .sensors.fused import handheld
from .sensors.scan import Scan


def demo_scan() -> Scan:
    """A hand-held scan of a furnished room, with about a centimetre of noise."""
    rng = np.random.default_rng(0)
    return handheld(rng, generate_room(rng), 1_000_000)
