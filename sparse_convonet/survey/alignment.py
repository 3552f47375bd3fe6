"""A scan's own axes. On a grid along its walls, a room needs fewer voxels, and looks the same in any pose."""

import numpy as np

from ..io.up import UPS, bulk, evidence, upright
from .patches import Survey

ROUNDS = 30
HABIT = np.array([0, 3, 3.3])  # log odds for being up, of a direction that runs along the file's own x, y or z


def find_axes(survey: Survey) -> np.ndarray:
    """A (3, 3) rotation whose columns are the directions that most surface faces. The last is usually up."""
    normals, areas = survey.normals, survey.areas
    axes = np.linalg.eigh(normals.T * areas @ normals)[1]
    for round in range(ROUNDS):  # climb towards the most area facing along an axis, ever more exactly
        left, _, right = np.linalg.svd(normals.T * areas @ (normals @ axes) ** (3 + 2 * (round // 3)))
        axes = left @ right
    axes *= np.sign(np.linalg.det(axes))

    even = np.searchsorted(areas.cumsum(), (np.arange(len(areas)) + 0.5) * areas.mean())
    even = even[bulk(survey.centres[even])]
    centres, normals = survey.centres[even] @ axes, normals[even] @ axes
    turned = {up: axes @ upright(up).T for up in UPS}
    odds = {up: evidence(centres, normals, up, -5) + HABIT @ (turned[up][:, 2] > 0.999) for up in UPS}
    return turned[max(UPS, key=odds.__getitem__)]
