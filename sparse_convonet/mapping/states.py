"""The three states of a place, with ROS's numbers and greys."""

import numpy as np

FREE, OCCUPIED, UNKNOWN = 0, 100, -1


def greys(states: np.ndarray) -> np.ndarray:
    """As uint8: white, black and grey."""
    return np.select([states == FREE, states == OCCUPIED], [254, 0], 205).astype(np.uint8)
