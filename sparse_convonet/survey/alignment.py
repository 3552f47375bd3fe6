"""A scan's own axes. On a grid along its walls, a room needs fewer voxels, and looks the same in any pose."""

import numpy as np

from ..io.up import UPS, Up, bulk, evidence, upright
from .patches import Survey

ROUNDS = 30
HABIT = np.array([0, 3, 3.3])  # log odds for being up, of a direction that runs along the file's own x, y or z


def find_axes(survey: Survey, up: Up | None = None) -> np.ndarray:
    """A (3, 3) rotation whose columns are the directions that most surface faces. The last is up, or nearest `up`."""
    normals, areas = survey.normals, survey.areas
    axes = np.linalg.eigh(normals.T * areas @ normals)[1]
    for round in range(ROUNDS):  # climb towards the most area facing along an axis, ever more exactly
        left, _, right = np.linalg.svd(normals.T * areas @ (normals @ axes) ** (3 + 2 * (round // 3)))
        axes = left @ right
    axes *= np.sign(np.linalg.det(axes))
    turned = {way: axes @ upright(way).T for way in UPS}
    if up:
        return max(turned.values(), key=lambda frame: upright(up)[2] @ frame[:, 2])

    even = np.searchsorted(areas.cumsum(), (np.arange(len(areas)) + 0.5) * areas.mean())
    even = even[bulk(survey.centres[even])]
    centres, normals = survey.centres[even] @ axes, normals[even] @ axes
    odds = {way: evidence(centres, normals, way, -5) + HABIT @ (turned[way][:, 2] > 0.999) for way in UPS}
    return turned[max(UPS, key=odds.__getitem__)]
