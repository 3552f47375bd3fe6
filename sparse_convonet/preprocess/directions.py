"""Whether the directions that a scan comes with tell the side of the air."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from scipy.spatial import KDTree

from ..geometry import unit
from .order import by_parts

MAX_CLASHES = 0.025  # the share of neighbours whose directions may oppose each other without standing back to back
SAMPLE, PROBES = 50_000, 3000

Sides = Literal["given", "guessed"]
Directions = Callable[[np.ndarray], np.ndarray]  # (M,) rows of a scan to (M, 3) vectors into the air, of any length


def given_directions(
    xyz: np.ndarray, rows: np.ndarray, normals: np.ndarray | None, sensors: np.ndarray | None
) -> Directions | None:
    """For (N, 3) cleaned points and rows: their normals if those tell the side, else the ways to their sensors."""
    if normals is not None and _tell_sides(xyz, normals, rows):
        return normals.__getitem__
    if sensors is None or np.isnan(sensors).all():
        return None
    origins = np.broadcast_to(sensors, xyz.shape)
    return lambda part: origins[part] - xyz[part]


def _tell_sides(xyz: np.ndarray, directions: np.ndarray, rows: np.ndarray) -> bool:
    """For (N, 3) points and directions, and their `rows` in random order."""
    known = rows[by_parts(lambda part: unit(part).any(1), directions)[rows]][:SAMPLE]
    return len(known) > 1 and not _are_placeholders(xyz[known], unit(directions[known]))


def _are_placeholders(points: np.ndarray, directions: np.ndarray) -> bool:
    """One value for a cloud that is not flat, or normals that were estimated and never oriented."""
    if not np.ptp(directions, axis=0).any():
        return bool((points @ directions[0]).std() > 0.1 * points.std(0).max())
    nearest = KDTree(points, balanced_tree=False).query(points[:PROBES], [2])[1][:, 0]
    own, theirs, apart = directions[:PROBES], directions[nearest], unit(points[:PROBES] - points[nearest])
    across_a_wall = ((own - theirs) * apart).sum(1) > 0.1
    return bool(np.mean(((own * theirs).sum(1) < -0.9) & ~across_a_wall) > MAX_CLASHES)
