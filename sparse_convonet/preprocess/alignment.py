"""How a scan lies. On a grid along its walls, a room needs fewer voxels, and looks the same in any pose."""

from dataclasses import dataclass

import numpy as np

from ..geometry import UpLike, nearest_axis, unit, up_vector, upright
from .cleaning import CleanScan
from .directions import Directions, Sides, given_directions
from .gravity import estimate_up
from .patches import Patches

ROUNDS = 30


@dataclass(frozen=True)
class Alignment:
    up: np.ndarray  # (3,) a unit vector
    axes: np.ndarray  # (3, 3) a rotation whose columns run along the walls. The last is the nearest to up
    directions: Directions | None  # those that the scan comes with

    @property
    def sides(self) -> Sides:
        return "guessed" if self.directions is None else "given"


def align(
    found: CleanScan,
    normals: np.ndarray | None = None,
    sensors: np.ndarray | None = None,
    up: UpLike | None = None,
    flip: bool = False,
) -> Alignment:
    """For a clean scan and what came with it. A stated `up` is believed. `flip` reverses the air's side."""
    axes, directions = find_axes(found.patches), given_directions(found.xyz, found.rows, normals, sensors)
    if up is None:
        centres = found.patches.centres
        to_air = (centres if found.sensor is None else found.sensor) - centres
        if directions is not None:
            to_air = directions(found.rows[: len(centres)])
        up = estimate_up(found.patches, axes, unit(-to_air if flip else to_air))
    vertical = up_vector(up)
    return Alignment(vertical, turned_up(axes, vertical), directions)


def turned_up(axes: np.ndarray, up: np.ndarray) -> np.ndarray:
    """The same (3, 3) columns, reordered so that the last is the nearest to a (3,) direction."""
    return axes @ upright(nearest_axis(up @ axes)).T


def find_axes(patches: Patches) -> np.ndarray:
    """A (3, 3) rotation whose columns are the directions that most surface faces."""
    normals, areas = patches.normals, patches.areas
    axes = np.linalg.eigh(normals.T * areas @ normals)[1]
    for round in range(ROUNDS):  # climb towards the most area facing along an axis, ever more exactly
        cosines = normals @ axes
        left, _, right = np.linalg.svd(normals.T * areas @ (cosines * (cosines**2) ** (1 + round // 3)))
        axes = left @ right
    return axes * np.sign(np.linalg.det(axes))
