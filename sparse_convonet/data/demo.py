"""The room that the demo reconstructs."""

import numpy as np

from .rooms import Room, generate_room
from .scanners import Scan, handheld


def demo_scan(seed: int = 0) -> tuple[Room, Scan]:
    """A furnished room, and a hand-held scan of it with about a centimetre of noise."""
    rng = np.random.default_rng(seed)
    room = generate_room(rng)
    return room, handheld(rng, room, 1_000_000)
