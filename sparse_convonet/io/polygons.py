"""Polygons as triangles."""

from array import array
from collections.abc import Sequence

import numpy as np

from ..budget import reserve


class Polygons:
    """Collects polygons of any size, one by one."""

    def __init__(self) -> None:
        self._corners = array("q")

    def add(self, corners: Sequence[int]) -> None:
        before = len(self._corners)
        for index in range(1, len(corners) - 1):
            self._corners.extend((corners[0], corners[index], corners[index + 1]))
        if before >> 20 != len(self._corners) >> 20:
            reserve(8 << 20, "reading it")

    def triangles(self) -> np.ndarray:
        """(F, 3) fans."""
        return np.frombuffer(self._corners, np.int64).reshape(-1, 3)


def fans(polygons: np.ndarray) -> np.ndarray:
    """(P * (K - 2), 3) triangles of (P, K) polygons."""
    seconds = np.arange(1, polygons.shape[1] - 1)
    reserve(3 * (8 + polygons.itemsize) * len(polygons) * len(seconds), "reading it")
    corners = np.stack([0 * seconds, seconds, seconds + 1], axis=1)
    return polygons[:, corners].astype(np.int64, order="C").reshape(-1, 3)
