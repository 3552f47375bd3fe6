"""Finding the points within a sweep's reach."""

import numpy as np

from ..geometry import cell_corners, cell_keys
from .range_image import FAR

BLOCK = FAR / 4  # the side of the cubes by which a sweep finds the points near it


class Cubes:
    """Points by large cubes, so that a sweep costs no more on a long drive than on a short one."""

    def __init__(self, points: np.ndarray) -> None:
        keys = cell_keys((points - points[0]) / BLOCK)
        order = np.argsort(keys, kind="stable")
        blocks, starts = np.unique(keys[order], return_index=True)
        self.centres, self.rows = points[0] + BLOCK * (cell_corners(blocks) + 0.5), np.split(order, starts[1:])

    def near(self, sensor: np.ndarray) -> np.ndarray:
        """The rows of all points within `FAR`, and of some more."""
        reached = np.flatnonzero(np.linalg.norm(self.centres - sensor, axis=1) < FAR + BLOCK)
        return np.concatenate([np.empty(0, int), *(self.rows[block] for block in reached)])
