"""A scan's own axes. On a grid along its walls, a room needs fewer voxels, and looks the same in any pose."""

import numpy as np

from ..io.up import find_up, upright
from .patches import Survey

ROUNDS = 30


def find_axes(points: np.ndarray, survey: Survey) -> np.ndarray:
    """A (3, 3) rotation whose columns are the directions that most surface faces. The last is usually up."""
    normals, areas = survey.normals, survey.areas
    axes = np.linalg.eigh(normals.T * areas @ normals)[1]
    for round in range(ROUNDS):  # climb towards the most area facing along an axis, ever more exactly
        left, _, right = np.linalg.svd(normals.T * areas @ (normals @ axes) ** (3 + 2 * (round // 3)))
        axes = left @ right
    axes *= np.sign(np.linalg.det(axes))
    return axes @ upright(find_up(points @ axes, habits=False)).T
