"""What a scan itself says about the side of the air. Where it says nothing, the compass guesses."""

import numpy as np
from scipy.spatial import KDTree

from ..io.sensor import directions_to_sensor

MAX_CLASHES = 0.04  # the share of neighbours whose directions may oppose each other, as they do across a thin board
SAMPLE, PROBES = 50_000, 3000


def known_sides(points: np.ndarray, directions: np.ndarray | None) -> np.ndarray:
    """(N, 3) unit vectors into the air, zero where unknown, for (N, 3) points in random order."""
    if directions is not None:
        lengths = np.linalg.norm(directions, axis=1, keepdims=True)
        unit = np.divide(directions, lengths, out=np.zeros_like(points), where=np.isfinite(lengths) & (lengths > 0))
        known = np.flatnonzero(unit.any(1))[:SAMPLE]
        if len(known) > 1 and not _are_placeholders(points[known], unit[known]):
            return unit
    to_sensor = directions_to_sensor(points)
    return np.zeros_like(points) if to_sensor is None else to_sensor


def _are_placeholders(points: np.ndarray, directions: np.ndarray) -> bool:
    """One value for a cloud that is not flat, or normals that were estimated and never oriented."""
    if not np.ptp(directions, axis=0).any():
        return bool((points @ directions[0]).std() > 0.1 * points.std(0).max())
    nearest = KDTree(points, balanced_tree=False).query(points[:PROBES], [2])[1][:, 0]
    return bool(np.mean((directions[:PROBES] * directions[nearest]).sum(1) < -0.8) > MAX_CLASHES)
