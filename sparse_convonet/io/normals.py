"""The normals of a mesh."""

import numpy as np

from ..geometry import unit

PART = 1 << 12


def area_vectors(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(F, 3) normals that are as long as their faces are large."""
    a, b, c = points[faces.T]
    return np.cross(b - a, c - a) / 2


def vertex_normals(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(V, 3) float32, in which each face counts by its area. Zero where there is none."""
    sums = np.zeros((3, len(points)))
    for start in range(0, len(faces), PART):
        part = faces[start : start + PART]
        for total, values in zip(sums, area_vectors(points, part).T, strict=True):
            np.add.at(total, part.ravel(), values.repeat(3))
    return unit(sums.T).astype(np.float32)
